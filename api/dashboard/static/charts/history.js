// The history panels that the fleet's pages and a worker's page share. `filter` narrows what they ask for.

import { percent, share } from "../format.js";
import { panel } from "../panel.js";
import { RESOURCES } from "../parts.js";
import { stepsOf } from "./frame.js";
import { linesOf, seriesChart } from "./series.js";

const POINTS = 300;

function historyPanel(view, heading, { path, filter, format, lines, height }) {
  const draw = seriesChart(view, heading.title, { height });
  return panel(view, { ...heading, isHistory: true }, async () => {
    const history = await view.api.get(path, { ...view.range.query, step: view.range.step(POINTS), ...filter });
    const steps = stepsOf(history);
    return draw({ ...linesOf(steps, steps.align(history.series[0]), lines), format });
  });
}

export function utilizationPanel(view, filter, { width, height } = {}) {
  const lines = [
    ["Load", "used", (point) => point.utilization_percent, { filled: true }],
    ["Allocated", "total", (point) => share(point.allocated_gpu_hours, point.gpu_hours), { dashed: true }],
    ["Idle but allocated", "wasted", (point) => share(point.idle_allocated_gpu_hours, point.gpu_hours)],
  ];
  const heading = { title: "GPU utilization", note: "Mean measured load, and shares of all GPUs with readings", width };
  return historyPanel(view, heading, { path: "gpu/utilization", filter, format: percent, lines, height });
}

export function capacityPanel(view, filter, resource, { width, tools } = {}) {
  const lines = [
    ["Total", "total", (point) => point[resource].total, { dashed: true }],
    ["Allocated", "series-2", (point) => point[resource].allocated],
    ["Used", "used", (point) => point[resource].used],
    ["Available", "series-3", (point) => point[resource].available, { filled: true }],
  ];
  const { label, format } = RESOURCES[resource];
  return historyPanel(
    view,
    { title: "Capacity over time", note: label, width, tools },
    { path: "capacity/history", filter, format, lines },
  );
}
