import { pageLink } from "../address.js";
import { heatMap } from "../charts/heatmap.js";
import { capacityPanel, utilizationPanel } from "../charts/history.js";
import { h } from "../dom.js";
import { bytes, celsius, moment, number, percent, text, watts } from "../format.js";
import { panel } from "../panel.js";
import {
  RESOURCES,
  amountColumns,
  badge,
  chosen,
  facts,
  link,
  meter,
  nothing,
  resourceChoice,
  table,
} from "../parts.js";
import { findingsTable } from "./findings.js";
import { jobsTable } from "./jobs.js";
import { countsNow } from "./workers.js";

export function worker(view) {
  const { api, state } = view;
  const { pool, name } = state;
  if (!pool || !name) return { title: "Worker", content: nothing("This address needs a pool and a name.") };
  const filter = { pool, worker: name };
  const entries = async () => (await api.get("workers", { pool, name })).items;
  const drawMap = heatMap(view, { rowHeight: 18 });
  const resource = chosen(state.resource, RESOURCES);

  async function latest() {
    const found = await entries();
    return found.length
      ? found.map(report)
      : nothing("No source reports the capacity of a worker of this name in this pool.");
  }
  async function findings() {
    const { items, next_cursor: more } = await api.get("findings", { pool, limit: 1000 });
    const own = items.filter((finding) => finding.name === name);
    if (more)
      return [
        own.length > 0 && findingsTable(own),
        nothing("Only the first 1,000 of this pool's findings were searched."),
      ];
    return own.length ? findingsTable(own) : nothing("Nothing needs attention.");
  }
  const jobs = async () => jobsTable((await api.get("jobs", { ...filter, limit: 10 })).items);

  return {
    title: name,
    parent: "workers",
    hasRange: true,
    content: [
      panel(view, { title: "Latest report" }, latest),
      panel(view, { title: "Findings" }, findings),
      panel(view, { title: "GPU heat map", isHistory: true }, async () =>
        drawMap([(await entries())[0] ?? { pool, name }]),
      ),
      utilizationPanel(view, filter, { width: 3 }),
      capacityPanel(view, filter, resource, { width: 3, tools: resourceChoice(resource) }),
      panel(view, { title: "Latest jobs", tools: link(pageLink("jobs", { worker: name }), "All its jobs") }, jobs),
    ],
  };
}

function report(entry) {
  const labels = Object.entries(entry.labels).map(([key, value]) => h("code", null, `${key}=${value}`));
  const resources = [
    ["Resource", (key) => RESOURCES[key].label],
    ...amountColumns((key) => ({ amounts: entry[key], format: RESOURCES[key].format })),
  ];
  return [
    facts([
      ["State", badge(entry.state)],
      ["Pool", link(pageLink(null, { pool: entry.pool }), entry.pool)],
      ["Source", entry.source],
      ...(entry.kind === "manager" ? [["Connected workers", number(entry.workers)]] : []),
      ["Reported", moment(entry.observed_at)],
      ["Labels", labels.length ? labels : "none"],
    ]),
    !countsNow(entry) && h("p.warning", null, `This worker is ${entry.state}: its last figures, below, count nowhere.`),
    h(
      countsNow(entry) ? "div" : "div.faded",
      null,
      table("Resources", resources, Object.keys(RESOURCES)),
      entry.devices.length > 0 && table("GPUs", DEVICE_COLUMNS, entry.devices),
    ),
  ];
}

const DEVICE_COLUMNS = [
  ["GPU", (device) => device.key, "name"],
  ["Model", (device) => text(device.model), "name spare"],
  ["Load", (device) => percent(device.utilization_percent), "number"],
  ["Memory", (device) => bytes(device.memory_bytes.total), "number"],
  ["Allocated", (device) => (device.allocated ? "All" : bytes(device.memory_bytes.allocated)), "number"],
  ["Used", (device) => bytes(device.memory_bytes.used), "number"],
  ["Temperature", (device) => celsius(device.temperature_celsius), "number"],
  ["Power", (device) => watts(device.power_watts), "number"],
  ["Load", (device) => meter({ load: device.utilization_percent }), "bar"],
];
