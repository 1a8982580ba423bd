"""Slots and steps: where each point of a history answer begins and ends."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count, pairwise

from msgspec import Struct

from models.errors import ParameterError, TooManyPointsError
from models.limits import POINTS_PER_REPLY
from models.units import format_duration, format_time, parse_duration

SLOT = timedelta(minutes=5)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
ORIGIN = datetime(2000, 1, 3, tzinfo=UTC)

_MONTH = timedelta(days=30)
_MONTHS = re.compile(r"([1-9][0-9]{0,2})mo")
_USUAL_POINTS = 400


def floor(time: datetime, unit: timedelta) -> datetime:
    return time - (time - ORIGIN) % unit


def ceil(time: datetime, unit: timedelta) -> datetime:
    return time + (ORIGIN - time) % unit


class StepSize(Struct, frozen=True):
    """A fixed length, a number of calendar months, or, with neither, the whole range."""

    length: timedelta | None = None
    months: int | None = None

    @classmethod
    def parse(cls, text: str) -> "StepSize":
        if text == "all":
            return cls()
        if months := _MONTHS.fullmatch(text):
            return cls(months=int(months[1]))
        try:
            length = parse_duration(text)
        except ValueError:
            length = timedelta()
        if not length or length % SLOT:
            raise ValueError("is not a multiple of 5m (such as 15m, 1h, 1d or 1w), 1mo or all")
        return cls(length)

    @property
    def rough_length(self) -> timedelta | None:
        return self.months * _MONTH if self.months else self.length

    def __str__(self) -> str:
        return f"{self.months}mo" if self.months else format_duration(self.length) if self.length else "all"


_USUAL_STEPS = [
    StepSize.parse(text) for text in ("5m", "15m", "30m", "1h", "3h", "6h", "12h", "1d", "1w", "1mo", "12mo")
]


class Timeline(Struct, frozen=True):
    """The edges of consecutive steps, in UTC."""

    edges: list[datetime]
    step_seconds: int | None

    @classmethod
    def plan(cls, start: datetime, end: datetime, step: StepSize | None, zone: tzinfo, unit: timedelta) -> "Timeline":
        """Cover a range with steps. `unit` is the finest step that the route has."""
        if start >= end:
            raise ParameterError(f"start ({format_time(start)}) must be before end ({format_time(end)})")
        step = step or _step_for(end - start, _USUAL_POINTS, unit)
        if step.length and step.length % unit:
            raise ParameterError(f"step must be a multiple of {format_duration(unit)} on this route, not {step}")
        if step.rough_length is None:
            ends = (_cover(time, time, StepSize(unit), zone) for time in (start, end))
            edges = [next(ends)[0], next(ends)[-1]]
        elif (end - start) / step.rough_length > POINTS_PER_REPLY:
            raise too_many_points(end - start, 1, unit)
        else:
            edges = _cover(start, end, step, zone)
        lengths = {later - earlier for earlier, later in pairwise(edges)}
        return cls(edges, int(lengths.pop().total_seconds()) if len(lengths) == 1 and not step.months else None)

    @property
    def start(self) -> datetime:
        return self.edges[0]

    @property
    def end(self) -> datetime:
        return self.edges[-1]

    def whole_hours(self, end: datetime) -> tuple[datetime, datetime]:
        """The range before `end` in which no step begins in mid-hour, so that hourly sums will do. May be empty."""
        first, last = ceil(self.start, HOUR), floor(min(end, self.end), HOUR)
        if first >= last or any(edge.minute for edge in self.edges[1:-1]):
            return self.start, self.start
        return first, last


def too_many_points(span: timedelta, series: int, unit: timedelta) -> TooManyPointsError:
    advice = "filter, or group by less"
    if series <= POINTS_PER_REPLY:
        # Rounding the ends outward may add a step at each.
        points = POINTS_PER_REPLY // series - 2
        advice = f"use step={_step_for(span, points, unit) if points > 0 else 'all'}, or a shorter range"
    return TooManyPointsError(f"the reply would pass the limit of {POINTS_PER_REPLY} points: {advice}")


def _step_for(span: timedelta, points: int, unit: timedelta) -> StepSize:
    fitting = (step for step in _USUAL_STEPS if (length := step.rough_length) and unit <= length >= span / points)
    return next(fitting, StepSize())


def _cover(start: datetime, end: datetime, step: StepSize, zone: tzinfo) -> list[datetime]:
    """The edges from the last one at or before `start` to the first one at or after `end`."""
    if step.length and (zone is UTC or step.length < HOUR):
        first = floor(start, step.length)
        return [first + index * step.length for index in range((ceil(end, step.length) - first) // step.length + 1)]
    found: set[datetime] = set()
    margin = 3 * HOUR  # No change of clocks reorders edges that lie further apart.
    for wall in _wall_clock_edges((start - margin).astimezone(zone).replace(tzinfo=UTC), step):
        edge = wall.replace(tzinfo=zone).astimezone(UTC)
        found.add(edge)
        if step.length == HOUR:
            # The hour that a clock repeats is two steps.
            found.add(max(edge, wall.replace(tzinfo=zone, fold=1).astimezone(UTC)))
        if edge >= end + margin:
            break
    first = max(edge for edge in found if edge <= start)
    last = min(edge for edge in found if edge >= end)
    return sorted(edge for edge in found if first <= edge <= last)


def _wall_clock_edges(wall: datetime, step: StepSize) -> Iterator[datetime]:
    """Edges as a local clock shows them, from the last one at or before `wall`."""
    if step.length:
        first = floor(wall, step.length)
        yield from (first + index * step.length for index in count())
    elif step.months:
        month = (wall.year - ORIGIN.year) * 12 + wall.month - 1
        for index in count(month - month % step.months, step.months):
            yield datetime(ORIGIN.year + index // 12, index % 12 + 1, 1, tzinfo=UTC)
