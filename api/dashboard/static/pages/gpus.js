import { skipped } from "../address.js";
import { heatMap } from "../charts/heatmap.js";
import { panel } from "../panel.js";
import { nothing, pager, textFilters } from "../parts.js";
import { MEASURING_SOURCES } from "../sources.js";

const WORKERS_PER_REQUEST = 100;
const MOST_REQUESTS = 20;
const WORKERS_PER_PAGE = 12;
const GPUS_PER_PAGE = 64;

export function gpus(view) {
  const { state } = view;
  const draw = heatMap(view);
  const heading = {
    title: "GPU heat map",
    isHistory: true,
    note: "Mean load of each GPU",
    tools: textFilters([
      ["Worker", "name"],
      ["Label=value", "label"],
    ]),
  };
  async function load() {
    const { workers, next } = await gpuWorkers(view, state);
    const none = next
      ? "None of these workers measures GPU load; later ones may."
      : "No worker here measures GPU load.";
    return [workers.length ? await draw(workers) : nothing(none), pager(state, next)];
  }
  return { title: "GPUs", hasRange: true, content: panel(view, heading, load) };
}

/** One that has no readings now may have had them earlier. */
const mayHaveReadings = (worker) =>
  worker.devices.length > 0 ||
  MEASURING_SOURCES.includes(worker.source) ||
  (worker.state === "stale" && worker.kind === "host" && worker.gpus.total > 0);

/** A page of workers with GPUs, and the place of the next. The API has no such filter, so its pages are sifted. */
export async function gpuWorkers({ api, state: { pool } }, place) {
  let { cursor } = place;
  let skip = skipped(place);
  const workers = [];
  let devices = 0;
  for (let requests = 0; requests < MOST_REQUESTS; requests++) {
    const page = await api.get("workers", {
      pool,
      name: place.name,
      label: place.label,
      cursor,
      limit: WORKERS_PER_REQUEST,
    });
    for (const [index, worker] of page.items.entries()) {
      if (index < skip || !mayHaveReadings(worker)) continue;
      if (workers.length === WORKERS_PER_PAGE || devices >= GPUS_PER_PAGE)
        return { workers, next: { cursor, skip: index } };
      workers.push(worker);
      devices += worker.devices.length;
    }
    [cursor, skip] = [page.next_cursor, 0];
    if (!cursor) break;
  }
  return { workers, next: cursor && { cursor } };
}
