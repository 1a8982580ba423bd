import { pageLink } from "../address.js";
import { stepsOf } from "../charts/frame.js";
import { seriesChart } from "../charts/series.js";
import { h } from "../dom.js";
import { number, percent, share, span, sumKnown } from "../format.js";
import { panel } from "../panel.js";
import { chosen, link, meter, muted, nothing, pageOf, segments, table, tile } from "../parts.js";

const MEASURES = { core_hours: "Core-hours", gpu_hours: "GPU-hours", jobs: "Jobs" };
const CHARTED_PROJECTS = 6;
const ROWS_PER_PAGE = 20;

export function usage(view) {
  const measure = chosen(view.state.measure, MEASURES);
  const draw = seriesChart(view, `${MEASURES[measure]} by project`, { stacked: true, height: 240 });
  const tools = segments("Measure", MEASURES, measure, (key) => ({ measure: key }));
  return {
    title: "Usage",
    hasRange: true,
    content: [
      panel(view, {}, () => tiles(view)),
      panel(view, { title: `${MEASURES[measure]} over time`, note: "Finished attempts, by project", tools }, async () =>
        draw(await overTime(view, measure)),
      ),
      panel(view, { title: "By project" }, () => ranking(view, "project", measure)),
      panel(view, { title: "By user" }, () => ranking(view, "user", measure)),
    ],
  };
}

const ask = ({ api, state, range }, path, parameters) =>
  api.get(path, { ...range.query, pool: state.pool, ...parameters });

/** Usage widens a range to whole hours, so each row carries the ends that it really covers. */
async function totalsBy(view, path, key, ends) {
  const { start, end, series } = await ask(view, path, { step: "all", group_by: key, ...ends });
  return series.map((one) => ({ name: one.key[key], ends: { start, end }, ...one.points[0] }));
}

const covered = ({ ends }) => `In whole hours: ${span(Date.parse(ends.start), Date.parse(ends.end))}`;

const ranked = async (view, key, measure) =>
  (await totalsBy(view, "usage", key)).sort((a, b) => b[measure] - a[measure]);

async function tiles(view) {
  const [all] = await totalsBy(view, "usage");
  if (!all) return null;
  const figures = h(
    "div.tiles",
    null,
    tile("Core-hours", number(all.core_hours), `unfinished: ${number(all.unfinished_core_hours)} more`),
    tile("GPU-hours", number(all.gpu_hours), `unfinished: ${number(all.unfinished_gpu_hours)} more`),
    tile("Finished jobs", number(all.jobs), `${number(all.failed_jobs)} failed`),
    tile("Wasted core-hours", number(all.wasted_core_hours), "spent on jobs that failed"),
    tile("CPU efficiency", percent(all.cpu_efficiency_percent), "of jobs that report CPU time"),
  );
  return [figures, h("p", null, muted(covered(all)))];
}

async function overTime(view, measure) {
  const step = view.range.step(60, 60);
  const projects = (await ranked(view, "project", measure)).filter((one) => one[measure] > 0);
  const top = projects
    .map(({ name }) => name)
    .filter((name) => name != null)
    .slice(0, CHARTED_PROJECTS);
  const [whole, parts] = await Promise.all([
    ask(view, "usage", { step }),
    top.length ? ask(view, "usage", { step, group_by: "project", project: top }) : { series: [] },
  ]);
  const steps = stepsOf(whole);
  const valuesOf = (one) => steps.align(one).map((point) => point?.[measure] ?? null);
  const series = top.map((name, index) => ({
    label: name,
    color: `series-${index + 1}`,
    values: valuesOf(parts.series.find(({ key }) => key.project === name)),
  }));
  if (projects.length > top.length) {
    const rest = (total, index) =>
      total == null ? null : Math.max(total - sumKnown(series.map(({ values }) => values[index])), 0);
    series.push({ label: "Other or no project", color: "total", values: valuesOf(whole.series[0]).map(rest) });
  }
  return { steps, series, format: number, partial: steps.align(whole.series[0]).findIndex((point) => point?.partial) };
}

async function ranking(view, key, measure) {
  const all = await ranked(view, key, measure);
  if (!all.length) return nothing("No job ran in this range.");
  const held = await totalsBy(view, "gpu/utilization", key, all[0].ends);
  // Readings under null belong to GPUs that no job held, not to the jobs without a name.
  const readings = new Map(
    held.filter((one) => one.name != null && one.measured_gpu_hours).map((one) => [one.name, one]),
  );
  const [rows, pager] = pageOf(view.state, all, ROWS_PER_PAGE, key);
  const columns = [
    [
      key === "user" ? "User" : "Project",
      ({ name }) => (name == null ? muted(`no ${key}`) : link(pageLink("jobs", { [key]: name }), name)),
      "name",
    ],
    [`${MEASURES[measure]}, compared`, (row) => meter({ load: share(row[measure], all[0][measure]) }), "bar"],
    ["Core-hours", (row) => number(row.core_hours), "number"],
    ["GPU-hours", (row) => number(row.gpu_hours), "number"],
    ["Unfinished core-hours", (row) => number(row.unfinished_core_hours), "number spare"],
    ["Jobs", (row) => number(row.jobs), "number"],
    ["Failed", (row) => number(row.failed_jobs), "number"],
    ["CPU efficiency", (row) => percent(row.cpu_efficiency_percent), "number"],
    ["GPU load", (row) => percent(readings.get(row.name)?.utilization_percent), "number"],
    ["Idle GPU-hours", (row) => number(readings.get(row.name)?.idle_allocated_gpu_hours), "number"],
  ];
  return [table(`Usage by ${key}`, columns, rows), pager];
}
