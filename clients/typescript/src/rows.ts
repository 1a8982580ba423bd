type Row = Record<string, unknown>;

/** A flat row per point of a history: the series' key, `time`, and values named as in CSV. */
export function rows(history: { series: { key: object; points: object[] }[] }): Row[] {
  return history.series.flatMap(({ key, points }) => points.map((point) => ({ ...key, ...flatten(point, "") })));
}

function flatten(values: object, prefix: string): Row {
  const entries = Object.entries(values).flatMap(([key, value]): [string, unknown][] =>
    value !== null && typeof value === "object"
      ? Object.entries(flatten(value, `${prefix}${key}.`))
      : [[prefix + key, value]],
  );
  return Object.fromEntries(entries);
}
