import { pageLink } from "../address.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { panel } from "../panel.js";
import {
  badge,
  chosen,
  cursorPager,
  link,
  muted,
  nothing,
  segments,
  selectFilter,
  table,
  workerLink,
} from "../parts.js";

export const KINDS = {
  gpu_missing: { label: "GPU missing", tone: "bad", showsOnMap: true },
  worker_failing: { label: "Worker failing", tone: "bad" },
  idle_allocated_gpu: { label: "Idle allocated GPU", tone: "warn", showsOnMap: true },
  worker_stale: { label: "Worker silent", tone: "warn", showsOnMap: true },
  queue_starved: { label: "Queue starved", tone: "warn" },
  worker_doubled: { label: "Counted twice", tone: "warn" },
};
const WINDOWS = { "1h": "1h", "6h": "6h", "24h": "24h" };

const kindBadge = (kind) => badge(KINDS[kind]?.label ?? kind, KINDS[kind]?.tone ?? "warn");

export function findings(view) {
  const { api, state } = view;
  const length = chosen(state.window, WINDOWS);
  const tools = h(
    "div.filters",
    null,
    selectFilter("Kind", "kind", Object.keys(KINDS), "All kinds", (kind) => KINDS[kind]?.label ?? kind),
    segments("Window", WINDOWS, length, (key) => ({ window: key })),
  );
  async function load() {
    const page = await api.get("findings", {
      pool: state.pool,
      kind: state.kind,
      window: length,
      cursor: state.cursor,
      limit: 50,
    });
    return [
      page.items.length ? findingsTable(page.items) : nothing("Nothing needs attention."),
      cursorPager(state, page),
    ];
  }
  const heading = {
    title: "What needs attention",
    note: `Load, queues and failures are judged over the last ${length.replace("h", " h")}`,
    tools,
  };
  return { title: "Findings", content: panel(view, heading, load) };
}

export function findingsTable(items) {
  const columns = [
    ["Kind", ({ kind }) => kindBadge(kind)],
    [
      "Where",
      ({ kind, pool, name }) => [kind === "queue_starved" ? name : workerLink(pool, name), h("small", null, pool)],
      "name",
    ],
    ["Finding", ({ message }) => message, "prose"],
    ["Held by", ({ project, user }) => [project, user && h("small", null, user)], "name"],
  ];
  return h("div.stacking", null, table("Findings", columns, items));
}

/** Each kind is asked for by itself, so that thousands of one cannot hide another. */
export const loadFindings = ({ api, state }, kind) => api.get("findings", { pool: state.pool, kind, limit: 100 });

export async function findingsSummary(view) {
  const pages = await Promise.all(Object.keys(KINDS).map((kind) => loadFindings(view, kind)));
  const entry = ({ items, next_cursor: more }) => {
    const [{ kind }] = items;
    const names = [...new Set(items.map(({ name }) => name))].slice(0, 5).join(", ");
    return h(
      "li",
      null,
      link(
        pageLink("findings", { kind }),
        kindBadge(kind),
        muted(names),
        h("b", null, number(items.length), more && "+"),
      ),
    );
  };
  const found = pages.filter(({ items }) => items.length);
  return found.length ? h("ul.summary", null, found.map(entry)) : nothing("Nothing needs attention.");
}
