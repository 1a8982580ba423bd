import { h } from "../dom.js";
import { moment } from "../format.js";
import { panel } from "../panel.js";
import {
  RESOURCES,
  badge,
  cursorPager,
  muted,
  nothing,
  selectFilter,
  table,
  textFilters,
  workerLink,
} from "../parts.js";
import { WORKER_SOURCES } from "../sources.js";

export const countsNow = (worker) => worker.state === "ready" || worker.state === "unavailable";

export function workers(view) {
  const { api, state } = view;
  const tools = h(
    "div.filters",
    null,
    selectFilter("State", "state", ["ready", "unavailable", "offline", "stale"], "All states"),
    selectFilter("Source", "source", WORKER_SOURCES, "All sources"),
    textFilters([
      ["Name", "name"],
      ["Label=value", "label"],
    ]),
  );
  async function load() {
    const { pool, source, name, label, cursor } = state;
    const page = await api.get("workers", { pool, source, name, label, cursor, state: state.state, limit: 50 });
    return [
      page.items.length ? table("Workers", COLUMNS, page.items) : nothing("No worker matches."),
      cursorPager(state, page),
    ];
  }
  return {
    title: "Workers",
    content: panel(view, { title: "Latest reports", note: "Available of total", tools }, load),
  };
}

function availableColumn(resource) {
  const { label, format } = RESOURCES[resource];
  function cell(worker) {
    const { available, total } = worker[resource];
    if (!countsNow(worker)) return muted("not counted");
    return total == null ? format(available) : [format(available), muted(` of ${format(total)}`)];
  }
  return [label, cell, "number"];
}

const COLUMNS = [
  [
    "Worker",
    (worker) => [workerLink(worker.pool, worker.name), h("small", null, `${worker.pool} · ${worker.source}`)],
    "name",
  ],
  ["State", (worker) => badge(worker.state)],
  ...["gpus", "cores", "memory_bytes"].map(availableColumn),
  ["GPU model", (worker) => [...new Set(worker.devices.map(({ model }) => model))].filter(Boolean).join(", "), "name"],
  ["Reported", (worker) => moment(worker.observed_at)],
];
