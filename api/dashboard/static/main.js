// Shows the page that the address names, inside the frame that all pages share.

import { RANGES, current, go, pageLink, rangeOf } from "./address.js";
import { Api, token } from "./api.js";
import { fill, h } from "./dom.js";
import { duration } from "./format.js";
import { isEmpty, tokenForm, welcome } from "./pages/entry.js";
import { findings } from "./pages/findings.js";
import { fit } from "./pages/fit.js";
import { gpus } from "./pages/gpus.js";
import { job } from "./pages/job.js";
import { jobs } from "./pages/jobs.js";
import { overview } from "./pages/overview.js";
import { usage } from "./pages/usage.js";
import { worker } from "./pages/worker.js";
import { workers } from "./pages/workers.js";
import { repeat } from "./panel.js";
import { chosen, link, segments, selectFilter } from "./parts.js";
import { followTheme } from "./theme.js";

const PAGES = { overview, gpus, workers, jobs, usage, findings, fit, worker, job };
const MENU = {
  overview: "Overview",
  gpus: "GPUs",
  workers: "Workers",
  jobs: "Jobs",
  usage: "Usage",
  findings: "Findings",
  fit: "Will it fit?",
};
const NOTABLE_LAG_SECONDS = 120;

const [main, menu, notices, footer, forget] = ["main", "nav", "#notices", "footer", "#forget"].map((one) =>
  document.querySelector(one),
);
let leaving = new AbortController();
let watching = new AbortController();
/** What the server last said of itself: its `status`, its `pools`, and whether it `isEmpty`. */
let known = null;
let shownPage = null;

function leave() {
  leaving.abort();
  leaving = new AbortController();
  forget.hidden = !token.get();
}

function askForToken() {
  const wasRefused = Boolean(token.get());
  token.forget();
  known = shownPage = null;
  watching.abort();
  leave();
  [menu, notices, footer].forEach((element) => fill(element));
  document.title = "Fleetgauge";
  fill(main, tokenForm(wasRefused, watchServer));
  main.querySelector("input").focus();
}

function open() {
  leave();
  render(new Api(leaving.signal, askForToken));
}

/** Follows what all pages depend on, and opens the page once that is known. */
function watchServer() {
  watching.abort();
  watching = new AbortController();
  const api = new Api(watching.signal, askForToken);
  repeat(api.signal, async () => {
    try {
      const before = known;
      known = await describeServer(api);
      showNotices();
      if (before?.isEmpty !== known.isEmpty) open();
      else if (String(before.pools) !== String(known.pools))
        main.querySelector("#filter-pool:not(:focus)")?.replaceWith(poolFilter());
    } catch (error) {
      if (!api.signal.aborted) showNotices(error);
    }
  });
}

async function describeServer(api) {
  // First and alone, so that a refused token costs one request.
  const status = await api.get("status");
  const { groups } = await api.get("capacity", { group_by: "pool" });
  // A pool that only sends job reports has no capacity.
  const { series } = await api
    .get("usage", { start: "now-7d", step: "all", group_by: "pool" })
    .catch(() => ({ series: [] }));
  const pools = [...new Set([...groups, ...series].map(({ key }) => key.pool))].sort();
  const empty = !pools.length && (await isEmpty(api));
  api.signal.throwIfAborted();
  return { status, pools, isEmpty: empty };
}

function showNotices(error) {
  const { demo, aggregate_lag_seconds: lag, version, engine } = known?.status ?? {};
  const lines = [
    demo && h("p.demo", null, h("b", null, "Demo: "), "all of this data is simulated."),
    error && h("p.warning", null, `Cannot get current data: ${error.message}. Trying again.`),
    !error &&
      lag > NOTABLE_LAG_SECONDS &&
      h("p.warning", null, `History is behind: some reports of the last ${duration(lag)} are not counted yet.`),
  ].filter(Boolean);
  // A screen reader announces each change.
  if (notices.textContent !== lines.map((line) => line.textContent).join("")) fill(notices, lines);
  if (known)
    fill(
      footer,
      `Fleetgauge ${version} on ${engine} · Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`,
    );
}

const poolFilter = () => selectFilter("Pool", "pool", known.pools, "All pools");

function rangeChoice(range) {
  const labels = Object.fromEntries(Object.keys(RANGES).map((name) => [name, name]));
  const choice = segments("Range", labels, range.name, (name) => ({ range: name, start: null, end: null }));
  return [!range.name && h("span.muted", null, range.label), choice];
}

function render(api) {
  if (known.isEmpty) {
    fill(menu);
    fill(main, welcome());
    return;
  }
  const state = current();
  const name = chosen(state.page, PAGES);
  const range = rangeOf(state);
  const { title, content, hasRange, parent } = PAGES[name]({ api, state, range });
  const focused = document.activeElement?.id;

  const entry = ([page, label]) =>
    h(
      "a",
      { href: pageLink(page === "overview" ? null : page), "aria-current": page === (parent ?? name) && "page" },
      label,
    );
  fill(menu, Object.entries(MENU).map(entry));
  document.title = `${title} · Fleetgauge${known.status.demo ? " demo" : ""}`;
  const heading = h(
    "div",
    null,
    parent && h("p.parent", null, link(pageLink(parent), MENU[parent])),
    h("h1", null, title),
  );
  const controls = h("div.filters", null, !parent && poolFilter(), hasRange && rangeChoice(range));
  // The page would otherwise shrink while its panels load, and lose its scroll position.
  main.style.minHeight = focused && name === shownPage ? `${scrollY + innerHeight - main.offsetTop}px` : "";
  fill(main, h("div.heading", null, heading, controls), h("div.grid", null, content));

  const control = focused && focused !== main.id && name === shownPage && document.getElementById(focused);
  if (control) control.focus({ preventScroll: true });
  else if (shownPage) main.focus({ preventScroll: true });
  if (!control && shownPage) scrollTo(0, 0);
  shownPage = name;
}

document.addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (href === `#${main.id}`) {
    event.preventDefault();
    main.focus();
  } else if (href?.startsWith("?") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(href);
  }
});
forget.addEventListener("click", () => {
  token.forget();
  location.reload();
});
for (const type of ["popstate", "addresschange"]) addEventListener(type, () => known && open());
followTheme(document.querySelector("#theme"));
if ("needsToken" in document.body.dataset && !token.get()) askForToken();
else watchServer();
