import { changedLink, pageLink } from "../address.js";
import { heatMap } from "../charts/heatmap.js";
import { capacityPanel, utilizationPanel } from "../charts/history.js";
import { h } from "../dom.js";
import { count, number, percent, share, sumKnown } from "../format.js";
import { panel } from "../panel.js";
import {
  RESOURCES,
  amountColumns,
  chosen,
  link,
  meter,
  muted,
  nothing,
  pageOf,
  resourceChoice,
  table,
  tile,
} from "../parts.js";
import { KINDS, findingsSummary, loadFindings } from "./findings.js";
import { gpuWorkers } from "./gpus.js";

const POOLS_PER_PAGE = 8;
const MAPPED_WORKERS = 6;
const QUEUES = 8;

export function overview(view) {
  const { state } = view;
  const filter = { pool: state.pool };
  const resource = chosen(state.resource, RESOURCES);
  const drawMap = heatMap(view, { rowHeight: 7, columns: 100, mostRows: 32 });
  return {
    title: "Overview",
    content: [
      panel(view, {}, () => tiles(view)),
      utilizationPanel(view, filter, { width: 3, height: 262 }),
      panel(
        view,
        {
          title: "GPU heat map",
          isHistory: true,
          note: "A few workers, those with findings first",
          width: 3,
          tools: link(pageLink("gpus"), "All GPUs"),
        },
        async () => drawMap(await workersToMap(view)),
      ),
      panel(view, { title: "Capacity by pool", note: "Now", width: 4, tools: resourceChoice(resource) }, () =>
        pools(view, resource),
      ),
      panel(view, { title: "Findings", note: "Now", width: 2, tools: link(pageLink("findings"), "All findings") }, () =>
        findingsSummary(view),
      ),
      capacityPanel(view, filter, resource, { width: 3 }),
      panel(view, { title: "Queues", note: "Now", width: 3 }, () => queues(view)),
    ],
    hasRange: true,
  };
}

async function tiles({ api, state: { pool }, range }) {
  const [{ groups }, history] = await Promise.all([
    api.get("capacity", { pool }),
    api.get("gpu/utilization", { ...range.query, step: "all", pool }),
  ]);
  const [fleet] = groups;
  const use = history.series[0]?.points[0];
  const available = (label, { available: free, total }) =>
    tile(
      label,
      number(free),
      meter({ free: share(free, total) }),
      total == null ? "No live worker reports any" : `of ${number(total)}, now`,
    );
  const wasted = use?.measured_gpu_hours ? use.idle_allocated_gpu_hours : null;
  const wastedShare = share(wasted, use?.measured_gpu_hours);
  const entries = sumKnown([fleet.workers, fleet.stale_workers, fleet.offline_workers]);
  return h(
    "div.tiles",
    null,
    available("GPUs available", fleet.gpus),
    available("Cores available", fleet.cores),
    tile(
      "GPU load",
      percent(use?.utilization_percent),
      meter({ load: use?.utilization_percent }),
      `mean, ${range.label}`,
    ),
    tile("Idle but allocated", number(wasted), meter({ wasted: wastedShare }), `GPU-hours, ${range.label}`),
    tile(
      "Workers",
      number(fleet.workers),
      meter({ free: share(fleet.workers, entries) }),
      `${number(fleet.stale_workers)} stale, ${number(fleet.offline_workers)} offline`,
    ),
  );
}

async function workersToMap(view) {
  const kinds = Object.keys(KINDS).filter((kind) => KINDS[kind].showsOnMap);
  const [{ workers }, ...found] = await Promise.all([
    gpuWorkers(view, {}),
    ...kinds.map((kind) => loadFindings(view, kind)),
  ]);
  const candidates = [...found.flatMap(({ items }) => distinct(items).slice(0, 2)), ...workers];
  return distinct(candidates).slice(0, MAPPED_WORKERS);
}

const distinct = (workers) => [...new Map(workers.map((one) => [JSON.stringify([one.pool, one.name]), one])).values()];

async function pools({ api, state }, resource) {
  const { groups } = await api.get("capacity", { pool: state.pool, group_by: "pool" });
  if (!groups.length) return nothing("No worker has reported.");
  const [rows, pager] = pageOf(state, groups, POOLS_PER_PAGE);
  const workers = (group) => [
    group.stale_workers > 0 && muted(`${number(group.stale_workers)} stale · `),
    link(pageLink("workers", group.key), number(group.workers)),
  ];
  const columns = [
    ["Pool", ({ key }) => link(changedLink(key), key.pool), "name"],
    ["Workers", workers, "number spare"],
    ...amountColumns((group) => ({ amounts: group[resource], format: RESOURCES[resource].format })),
  ];
  return [table("Capacity by pool", columns, rows), pager];
}

async function queues({ api, state }) {
  const { items, next_cursor: more } = await api.get("queues", { pool: state.pool, limit: 200 });
  if (!items.length) return nothing("No queue is reporting.");
  const columns = [
    [
      "Queue",
      (queue) => [queue.name, h("small", null, [queue.pool, queue.attributes.project].filter(Boolean).join(" · "))],
      "name",
    ],
    ["Waiting", (queue) => number(queue.tasks_waiting), "number"],
    ["Running", (queue) => number(queue.tasks_running), "number"],
    ["Workers", (queue) => number(queue.workers), "number"],
  ];
  const longest = items.toSorted((a, b) => b.tasks_waiting - a.tasks_waiting).slice(0, QUEUES);
  return [
    table("Queues", columns, longest),
    items.length > QUEUES &&
      h("p.pager", null, muted(`The longest of ${more ? "the first " : ""}${count(items.length, "queue")}`)),
  ];
}
