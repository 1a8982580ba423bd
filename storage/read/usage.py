"""Usage: finished and long-lost attempts from their aggregates, plus the few that are still open.

A UTC day that lies whole within one step is read from the daily aggregates, and any other from the level below.
Likewise, only an hour in which a step begins is taken apart into its quarters.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from models.history import Question, UsageHistory, UsagePoint, UsageSeries
from models.timeline import DAY, HOUR, Timeline, floor
from storage.db import statements
from storage.db.database import Connection
from storage.db.statements import Arguments, all_of
from storage.read.points import Statement, heading, series

_SQL = statements.beside(__file__)
_COLUMNS = {key: key for key in ("pool", "source", "project", "outcome", "exit_code")} | {"user": "user_name"}
_PER_QUARTER = ("attempts", "jobs", "wall_seconds", "core_seconds", "gpu_seconds", "cpu_seconds", "cpu_core_seconds")
_QUARTERS = ", ".join(
    f"(time + interval '{15 * quarter} minutes', {', '.join(f'{name}_{quarter}' for name in _PER_QUARTER)})"
    for quarter in range(4)
)
_WHOLE_HOUR = ", ".join(
    " + ".join(parts) if name in ("attempts", "jobs") else f"sum_known({', '.join(parts)})"
    for name, parts in ((name, [f"{name}_{quarter}" for quarter in range(4)]) for name in _PER_QUARTER)
)
_MOST_BROKEN_DAYS = 64
_MOST_BROKEN_HOURS = 400


async def usage_history(connection: Connection, question: Question, stale_after: timedelta) -> UsageHistory:
    # Booking moves time between tables with no report behind it, so a lagging aggregate must not show.
    pending = await connection.fetch(_SQL["pending_lost_days"], question.timeline.start - DAY, question.timeline.end)
    statement = usage_statement(question, stale_after, [day for (day,) in pending])
    found = await series(connection, question, statement, UsagePoint, HOUR)
    return UsageHistory(*heading(question), [UsageSeries(*one) for one in found])


def usage_statement(question: Question, stale_after: timedelta, pending_days: Iterable[datetime] = ()) -> Statement:
    arguments = Arguments()
    timeline = question.timeline
    times = {"start": timeline.start, "end": timeline.end, "fresh_since": question.now - stale_after}
    broken = {day for edge in timeline.edges if (day := floor(edge, DAY)) != edge}
    whole_days, broken_days = _share_out(timeline, broken, arguments)
    whole_lost_days, broken_lost_days = _share_out(timeline, {*broken, *pending_days}, arguments)
    whole_hours, broken_hours = _share_out_hours(timeline, arguments)
    sql = _SQL["usage"].format(
        keys="".join(f"{_COLUMNS[key]}, " for key in question.group_by),
        edges=f"{arguments.add(timeline.edges)}::timestamptz[]",
        conditions=all_of(arguments.among({_COLUMNS[key]: values for key, values in question.filters.items()})),
        quarters=_QUARTERS,
        per_quarter=", ".join(_PER_QUARTER),
        whole_hour=_WHOLE_HOUR,
        whole_hours=whole_hours,
        broken_hours=broken_hours,
        whole_days=whole_days,
        broken_days=broken_days,
        whole_lost_days=whole_lost_days,
        broken_lost_days=broken_lost_days,
        **{name: f"{arguments.add(time)}::timestamptz" for name, time in times.items()},
    )
    return Statement(sql.removesuffix(";"), arguments.values)


def _share_out(timeline: Timeline, broken: Collection[datetime], arguments: Arguments) -> tuple[str, str]:
    """Conditions on `time` for the timeline's days that are read whole, and for the others."""

    def between(start: datetime, end: datetime) -> str:
        return f"time >= {arguments.add(start)} AND time < {arguments.add(end)}"

    covered = between(floor(timeline.start, DAY), timeline.end)
    if len(broken) > _MOST_BROKEN_DAYS:
        return "false", covered
    if not broken:
        return covered, "false"
    any_broken = " OR ".join(between(day, day + DAY) for day in sorted(broken))
    return f"{covered} AND time <> ALL({arguments.add(list(broken))})", f"{covered} AND ({any_broken})"


def _share_out_hours(timeline: Timeline, arguments: Arguments) -> tuple[str, str]:
    broken = [floor(edge, HOUR) for edge in timeline.edges if edge.minute]
    if not broken:
        return "true", "false"
    if len(broken) > _MOST_BROKEN_HOURS:
        return "false", "true"
    return f"time <> ALL({(hours := arguments.add(broken))})", f"time = ANY({hours})"
