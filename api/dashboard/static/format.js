// Each of these gives "unknown" for null, and never a zero in its place.

export const UNKNOWN = "unknown";
export const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86400e3];

const ifKnown = (format) => (value) => (value == null ? UNKNOWN : format(value));
const dates = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format;
const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });

export const number = ifKnown((value) => (Math.abs(value) >= 100 ? whole : fine).format(value));
export const percent = ifKnown((value) => `${value > 0 && value < 1 ? "<1" : whole.format(value)}%`);
export const celsius = ifKnown((value) => `${whole.format(value)} °C`);
export const watts = ifKnown((value) => `${whole.format(value)} W`);
export const text = ifKnown(String);
export const words = (name) => name.replaceAll("_", " ");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function byteUnit(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return { size: 1024 ** power, name: units[power] };
}

export const bytes = ifKnown((value) => `${number(value / byteUnit(value).size)} ${byteUnit(value).name}`);

export const duration = ifKnown((value) => {
  const seconds = Math.round(value);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
});

export const clock = dates({ hour: "2-digit", minute: "2-digit" });
export const exactClock = dates({ timeStyle: "medium" });
export const day = dates({ month: "short", day: "numeric" });
const withYear = dates({ year: "numeric", month: "short", day: "numeric" });

export const moment = ifKnown((value) => {
  const time = new Date(value);
  return `${(time.getFullYear() === new Date().getFullYear() ? day : withYear)(time)}, ${clock(time)}`;
});

export const span = (start, end) => `${moment(start)} – ${day(start) === day(end) ? clock(end) : moment(end)}`;

/** The sum of the known values, or null if there are none. */
export function sumKnown(values) {
  const known = values.filter((value) => value != null);
  return known.length ? known.reduce((sum, value) => sum + value) : null;
}

export const share = (part, total) => (part == null || !total ? null : (100 * part) / total);
