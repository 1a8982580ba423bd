// The small things that pages are made of.

import { changedLink, current, go, pageLink, skipped } from "./address.js";
import { h } from "./dom.js";
import { UNKNOWN, bytes, number, share, words } from "./format.js";

export const RESOURCES = {
  gpus: { label: "GPUs", format: number },
  cores: { label: "Cores", format: number },
  memory_bytes: { label: "Memory", format: bytes },
  gpu_memory_bytes: { label: "GPU memory", format: bytes },
  disk_bytes: { label: "Disk", format: bytes },
};
const TONES = {
  ready: "good",
  succeeded: "good",
  running: "info",
  unavailable: "warn",
  preempted: "warn",
  stale: "warn",
  offline: "plain",
};

export const link = (href, ...children) => h("a", { href }, children);
export const workerLink = (pool, name) => link(pageLink("worker", { pool, name }), name);
export const badge = (label, tone = TONES[label] ?? "bad") => h(`span.badge.${tone}`, null, words(label));
export const muted = (...children) => h("span.muted", null, children);
export const nothing = (...children) => h("p.nothing", null, children);
const shown = (value) => (value === UNKNOWN ? h("span.unknown", null, value) : value);

/** The key that the address names, if it is one of the choices, else the first of them. */
export const chosen = (value, choices) => (Object.hasOwn(choices, value) ? value : Object.keys(choices)[0]);

/** Each column is its heading, a function from a row to its cell, and perhaps a class. */
export function table(label, columns, rows) {
  const head = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, shown(cell(row))));
  const body = rows.map((row) => h("tr", null, cells(row)));
  return h(
    "div.scroller",
    { tabindex: 0, role: "group", "aria-label": label },
    h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)),
  );
}

/** Bars drawn over one another, each a length from 0 to 100 or null. */
export function meter(lengths) {
  const bars = Object.entries(lengths).filter(([, length]) => length != null);
  return h(
    `span.meter${bars.length ? "" : ".hatched"}`,
    { "aria-hidden": "true" },
    bars.map(([kind, length]) => h(`i.${kind}`, { style: `width: ${Math.min(length, 100)}%` })),
  );
}

const resourceMeter = ({ total, allocated, used }) =>
  meter({ allocated: share(allocated, total), used: share(used, total) });

/** The four amounts of a resource. `of` gives a row's amounts and their format. */
export function amountColumns(of) {
  const column = (heading) => [heading, (row) => of(row).format(of(row).amounts[heading.toLowerCase()]), "number"];
  const key = legend([
    ["Allocated", "allocated"],
    ["Used", "used"],
  ]);
  return [
    ...["Total", "Allocated", "Used", "Available"].map(column),
    [key, (row) => resourceMeter(of(row).amounts), "bar"],
  ];
}

/** Each entry is a label and a colour's name. */
export function legend(entries) {
  const swatch = (color) =>
    h(color === "gap" ? "i.hatched" : "i", color === "gap" ? null : { style: `background: var(--${color})` });
  return h(
    "span.legend",
    null,
    entries.map(([label, color]) => h("span", null, swatch(color), label)),
  );
}

export function tile(label, value, ...details) {
  return h(
    "div.card.tile",
    null,
    h("h2", null, label),
    h("p.value", null, shown(value)),
    h("div.detail", null, details),
  );
}

export function facts(entries) {
  return h(
    "dl.facts",
    null,
    entries.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, shown(value)))),
  );
}

/** Links that look like one control. `changes` says what choosing a key does to the address. */
export function segments(label, labels, selected, changes) {
  const choice = ([key, text]) =>
    h(
      "a",
      { href: changedLink(changes(key)), id: `${label}-${key}`, "aria-current": key === selected && "true" },
      text,
    );
  return h("div.segments", { role: "group", "aria-label": label }, Object.entries(labels).map(choice));
}

export function resourceChoice(selected) {
  const labels = Object.fromEntries(Object.entries(RESOURCES).map(([key, { label }]) => [key, label]));
  return segments("Resource", labels, selected, (resource) => ({ resource }));
}

export function selectFilter(label, name, values, all, labelOf = String) {
  const selected = current()[name];
  const option = (value) => h("option", { value, selected: value === selected }, labelOf(value));
  return h(
    "select",
    { id: `filter-${name}`, "aria-label": label, onchange: (event) => go(changedLink({ [name]: event.target.value })) },
    h("option", { value: "" }, all),
    [...new Set(selected ? [...values, selected] : values)].map(option),
  );
}

/** Text fields, each a label and a parameter, that filter when submitted. */
export function textFilters(fields) {
  function onsubmit(event) {
    event.preventDefault();
    go(changedLink(Object.fromEntries(new FormData(event.target))));
  }
  const input = ([label, name]) =>
    h("input", {
      type: "search",
      id: `filter-${name}`,
      name,
      value: current()[name],
      placeholder: label,
      "aria-label": label,
    });
  return h("form.filters", { onsubmit }, fields.map(input), h("button", { id: "filter" }, "Filter"));
}

/** `next` is the change of address that gives the next page, if there is one. */
export function pager(state, next, summary) {
  const isFirst = !state.cursor && !skipped(state);
  if (isFirst && !next) return null;
  return h(
    "div.pager",
    null,
    muted(summary),
    !isFirst && h("a.button", { href: changedLink({}) }, "First page"),
    next && h("a.button", { href: changedLink(next) }, "Next page"),
  );
}

export const cursorPager = (state, page) => pager(state, page.next_cursor && { cursor: page.next_cursor });

/** One page of rows that are all at hand, and its pager. Of several lists, only the one last paged moves. */
export function pageOf(address, rows, size, list) {
  const state = address.list === list ? address : {};
  const skip = skipped(state) < rows.length ? skipped(state) : 0;
  const end = Math.min(skip + size, rows.length);
  const summary = `${skip + 1}–${end} of ${number(rows.length)}`;
  return [rows.slice(skip, end), rows.length > size && pager(state, end < rows.length && { skip: end, list }, summary)];
}
