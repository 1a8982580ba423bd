// The URL's query is the dashboard's whole state: the page, the range, the filters and the place in a list.

import { queryString } from "./api.js";
import { DAY, HOUR, MINUTE, span } from "./format.js";

export const RANGES = { "1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY };
const STEP_MINUTES = [5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 10080, 40320, 524160];

export const current = () => Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));

/** Another page, with the same range and pool. */
export function pageLink(page, parameters) {
  const { range, start, end, pool } = current();
  return `?${queryString({ page, range, start, end, pool, ...parameters })}`;
}

/** This page with something changed, and its list back at the beginning unless the change says otherwise. */
export const changedLink = (changes) => `?${queryString({ ...current(), cursor: null, skip: null, list: null, ...changes })}`;

export function go(link) {
  history.pushState(null, "", link);
  dispatchEvent(new Event("addresschange"));
}

export const skipped = (state) => Math.max(Number.parseInt(state.skip) || 0, 0);

/** The range that an address asks for: `start` and `end`, else `range`, else a day. */
export function rangeOf(state) {
  const [from, to] = [Date.parse(state.start), Date.parse(state.end)];
  const isFixed = from < to;
  const name = isFixed ? null : Object.hasOwn(RANGES, state.range) ? state.range : "24h";
  const length = isFixed ? to - from : RANGES[name];
  return {
    name,
    label: isFixed ? span(from, to) : `last ${name.replace("h", " h").replace("d", " days")}`,
    query: isFixed
      ? { start: new Date(from).toISOString(), end: new Date(to).toISOString() }
      : { start: `now-${name}` },
    /** The finest step that gives no more than so many points. */
    step(points, leastMinutes = 5) {
      const fits = (minutes) => minutes >= leastMinutes && length / (minutes * MINUTE) <= points;
      return `${STEP_MINUTES.find(fits) ?? STEP_MINUTES.at(-1)}m`;
    },
  };
}
