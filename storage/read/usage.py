"""Usage: finished attempts from their hourly aggregate, plus the few that are still open."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from models.history import Question, UsageHistory, UsagePoint, UsageSeries
from models.timeline import HOUR, floor
from storage.db.database import Connection
from storage.db.statements import Arguments, all_of
from storage.read.history import Statement, heading, series

_COLUMNS = {key: key for key in ("pool", "source", "project", "outcome", "exit_code")} | {"user": "user_name"}
_PER_QUARTER = ("attempts", "jobs", "wall_seconds", "core_seconds", "gpu_seconds", "cpu_seconds", "cpu_core_seconds")
_QUARTERS = ", ".join(
    f"(time + interval '{15 * quarter} minutes', {', '.join(f'{name}_{quarter}' for name in _PER_QUARTER)})"
    for quarter in range(4)
)

# An amount is 0 if no attempt of its kind is in the step, and null if none of them knows it.
_STATEMENT = """
SELECT {keys} step,
    coalesce(sum(jobs), 0)::bigint, coalesce(sum(jobs) FILTER (WHERE failed), 0)::bigint,
    sum(wall_seconds) / 3600, sum(core_seconds) / 3600, sum(gpu_seconds) / 3600,
    CASE WHEN bool_or(failed) THEN sum(core_seconds) FILTER (WHERE failed) / 3600 ELSE 0 END,
    100 * sum(cpu_seconds) / nullif(sum(cpu_core_seconds), 0),
    CASE WHEN bool_or(open) THEN sum(open_core_seconds) / 3600 ELSE 0 END,
    CASE WHEN bool_or(open) THEN sum(open_gpu_seconds) / 3600 ELSE 0 END
FROM (
    SELECT {keys} width_bucket(begins, {edges}) AS step, jobs, outcome <> 'succeeded' AS failed,
        wall_seconds, core_seconds, gpu_seconds, cpu_seconds, cpu_core_seconds,
        false AS open, NULL::float8 AS open_core_seconds, NULL::float8 AS open_gpu_seconds
    FROM usage_hours, LATERAL (VALUES {quarters}) quarter (begins, {per_quarter})
    WHERE time >= {first_hour} AND time < {end} AND begins >= {start} AND begins < {end} AND attempts > 0
      AND {conditions}
    UNION ALL
    SELECT {keys} step, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, seconds * cores, seconds * gpus
    FROM (
        SELECT pool, source, project, user_name, exit_code, cores, gpus,
            CASE WHEN observed_at < {fresh_since} THEN 'lost' ELSE 'running' END AS outcome,
            greatest(lower(stretch), filed_at, {start}) AS since, least(upper(stretch) - longest_gap(), {end}) AS until
        FROM distinct_attempts,
            unnest(coalesce(reach, reach_of(first_observed_at, observed_at)) + reach_of(filed_at, filed_at)) stretch
        WHERE outcome IS NULL AND filed_at < least(observed_at, {end}) AND observed_at > {start}
    ) open,
    generate_series(width_bucket(since, {edges}), width_bucket(until, {edges})) step,
    date_part('epoch', least(until, ({edges})[step + 1]) - greatest(since, ({edges})[step])) seconds
    WHERE seconds > 0 AND {conditions}
) rows
GROUP BY {keys} step"""


async def usage_history(connection: Connection, question: Question, stale_after: timedelta) -> UsageHistory:
    def point(time: datetime, partial: bool, values: Sequence[Any]) -> UsagePoint:
        return UsagePoint(time, partial, *values)

    found = await series(connection, question, usage_statement(question, stale_after), point, HOUR)
    return UsageHistory(*heading(question), [UsageSeries(*one) for one in found])


def usage_statement(question: Question, stale_after: timedelta) -> Statement:
    arguments = Arguments()
    timeline = question.timeline
    times = {
        "start": timeline.start,
        "end": timeline.end,
        "first_hour": floor(timeline.start, HOUR),
        "fresh_since": question.now - stale_after,
    }
    sql = _STATEMENT.format(
        keys="".join(f"{_COLUMNS[key]}, " for key in question.group_by),
        edges=f"{arguments.add(timeline.edges)}::timestamptz[]",
        conditions=all_of(arguments.among({_COLUMNS[key]: values for key, values in question.filters.items()})),
        quarters=_QUARTERS,
        per_quarter=", ".join(_PER_QUARTER),
        **{name: f"{arguments.add(time)}::timestamptz" for name, time in times.items()},
    )
    return Statement(sql, arguments.values)
