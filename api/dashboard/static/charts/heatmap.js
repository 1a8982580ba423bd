// GPUs by time, for a few workers.

import { h } from "../dom.js";
import { celsius, percent, span } from "../format.js";
import { legend, nothing, workerLink } from "../parts.js";
import { Frame, color, loadPlotly, readoutLine, stepsOf } from "./frame.js";

const MOST_CELLS = 30_000;
const IDLE_PERCENT = 5;
const AXIS_HEIGHT = 24;
const LEAST_WORKER_HEIGHT = 18;
const STATES = {
  busy: ["Load 5–100%", "heat"],
  idle: ["Idle", "idle"],
  wasted: ["Idle but allocated", "wasted"],
  missing: ["Missing", "missing"],
  unknown: ["No reading", "gap"],
};
const byNumber = new Intl.Collator(undefined, { numeric: true }).compare;

/** Gives a function that loads and draws the map of some workers, each with a `pool`, a `name` and perhaps `devices`. */
export function heatMap(view, { rowHeight = 14, columns = 170, mostRows = Infinity } = {}) {
  const frame = new Frame(view, "Heat map of GPUs by time");
  return async (workers) => {
    const [{ steps, groups: all }] = await Promise.all([load(view, workers, columns), loadPlotly()]);
    const groups = all.filter(
      (_, index) => !index || all.slice(0, index + 1).flatMap(({ rows }) => rows).length <= mostRows,
    );
    if (!groups.length) return nothing("No GPU load was measured in this range.");
    // A blank row parts the workers, and pads one that has too few GPUs for its name.
    const least = Math.ceil(LEAST_WORKER_HEIGHT / rowHeight);
    const blocks = groups.map(({ rows }) => [...rows, ...Array(Math.max(least - rows.length, 1)).fill(null)]);
    const rows = blocks.flat();
    const xs = steps.times.map((time) => time + steps.length / 2);
    const range = [steps.times[0], steps.times.at(-1) + steps.length];
    const chart = frame.show({
      height: rows.length * rowHeight + AXIS_HEIGHT,
      margin: { l: 0, r: 0, t: 0, b: AXIS_HEIGHT },
      range,
      xs,
      rows: rows.length,
      canZoom: true,
      figure: () => figure(rows, [...steps.times, range[1]]),
      describe: (column, row) => describe(rows[row] ?? rows.slice(0, row).findLast(Boolean), steps, column),
    });
    const height = (count) => ({ style: `height: ${count * rowHeight}px` });
    const names = groups.map(({ pool, name, rows: own }, index) =>
      h(
        "div.names",
        height(blocks[index].length),
        h(
          "div",
          { title: `${name} in ${pool}` },
          workerLink(pool, name),
          blocks[index].length * rowHeight > 34 && h("small", null, pool),
        ),
        rowHeight >= 12 &&
          h(
            "div.keys",
            null,
            own.map(({ device }) => h("span", height(1), device)),
          ),
      ),
    );
    const backdrop = groups.map(({ rows: own }, index) =>
      h("div", height(blocks[index].length), h("div.hatched", height(own.length))),
    );
    return [
      h(
        "div.heatmap",
        null,
        h("div", null, names),
        h(
          "div.cells",
          { style: `--row: ${rowHeight}px; --axis: ${AXIS_HEIGHT}px` },
          h("div.backdrop", null, backdrop),
          chart,
        ),
      ),
      legend(Object.values(STATES)),
    ];
  };
}

async function load({ api, range }, workers, columns) {
  const devices = workers.reduce((sum, worker) => sum + (worker.devices?.length || 8), 0);
  const step = range.step(Math.min(innerWidth < 700 ? 50 : columns, MOST_CELLS / devices));
  const pools = [...Map.groupBy(workers, (worker) => worker.pool)];
  const ask = ([pool, own]) =>
    api.get("gpu/utilization", {
      ...range.query,
      step,
      pool,
      worker: own.map(({ name }) => name),
      group_by: "pool,worker,device",
    });
  const replies = await Promise.all(pools.map(ask));
  if (!replies.length) return { groups: [] };
  const steps = stepsOf(replies[0]);
  const series = Map.groupBy(
    replies.flatMap((reply) => reply.series),
    ({ key }) => JSON.stringify([key.pool, key.worker]),
  );
  const groups = [...new Set(workers.map(({ pool, name }) => JSON.stringify([pool, name])))]
    .filter((identity) => series.has(identity))
    .map((identity) => groupOf(series.get(identity), steps));
  return { steps, groups };
}

function groupOf(series, steps) {
  const rows = series
    .map((one) => ({ ...one.key, points: steps.align(one) }))
    .sort((a, b) => byNumber(a.device, b.device));
  const isHeard = steps.times.map((_, column) => rows.some(({ points }) => points[column]));
  for (const row of rows) {
    const first = row.points.findIndex(Boolean);
    row.states = row.points.map((point, column) => stateOf(point, column > first && isHeard[column]));
  }
  return { pool: rows[0].pool, name: rows[0].worker, rows };
}

/** A GPU is expected if it was seen earlier, and others of its worker still report. */
function stateOf(point, isExpected) {
  if (!point) return isExpected ? "missing" : "unknown";
  if (point.utilization_percent == null) return "unknown";
  if (point.utilization_percent >= IDLE_PERCENT) return "busy";
  return point.idle_allocated_gpu_hours * 2 >= point.measured_gpu_hours ? "wasted" : "idle";
}

function figure(rows, edges) {
  const layer = (state, low, high = low) => ({
    type: "heatmap",
    name: state,
    x: edges,
    z: rows.map((row) =>
      edges
        .slice(1)
        .map((_, column) => (row?.states[column] === state ? (row.points[column]?.utilization_percent ?? 0) : null)),
    ),
    zmin: IDLE_PERCENT,
    zmax: 100,
    colorscale: [
      [0, color(low)],
      [1, color(high)],
    ],
    showscale: false,
  });
  return {
    traces: [
      layer("busy", "heat-low", "heat-high"),
      ...["idle", "wasted", "missing"].map((state) => layer(state, state)),
    ],
    layout: { yaxis: { visible: false, fixedrange: true, range: [rows.length - 0.5, -0.5] } },
  };
}

function describe({ worker, device, points, states }, { times, length }, column) {
  const point = points[column];
  return [
    h("h3", null, `${worker} · ${device}`),
    h("p", null, span(times[column], times[column] + length)),
    states[column] !== "busy" && h("p", null, legend([STATES[states[column]]])),
    point && [
      readoutLine("Load", percent(point.utilization_percent)),
      readoutLine("Memory used", percent(point.memory_used_percent)),
      readoutLine("Hottest", celsius(point.max_temperature_celsius)),
    ],
  ];
}
