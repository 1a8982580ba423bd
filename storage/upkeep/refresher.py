"""Keeps the aggregates current: recomputes, bottom-up, the slots that commits have logged as pending.

An entry is deleted only after its slot is recomputed, so a refresh that dies is simply done again. Locks are
taken per hour, so every server process may refresh, and a backfill holds up nothing current.
"""

import asyncio
import time
from bisect import bisect_left
from datetime import UTC, datetime, timedelta

from models.limits import EARLIEST_TIME, LATEST_TIME
from models.timeline import HOUR, ORIGIN, SLOT, ceil, floor
from storage.db import engines, statements
from storage.db.database import PLAN_AFRESH, Connection
from storage.db.engines import Engine
from storage.db.locks import Lock, lock, try_lock
from storage.db.pools import ConnectionPool

PLANNER_SETTINGS = {"work_mem": "128MB", "jit": "off", "enable_sort": "off"}
"""New rows have no statistics yet, so the planner would sort them, on disk, where hashing is twice as quick."""

_PLAN_FOR_AGGREGATION = "; ".join([PLAN_AFRESH, *(f"SET LOCAL {k} = '{v}'" for k, v in PLANNER_SETTINGS.items())])
_SQL = statements.beside(__file__)
_EVERY_ID = 2**63 - 1
_SOONEST_SECONDS = 2
_REST_PER_WORK = 20
_FEW_ENTRIES = 20
_LOOK_AGAIN_SECONDS = 10
_CHEAP_SECONDS = 0.25


class Refresher:
    def __init__(self, connections: ConnectionPool, interval: timedelta) -> None:
        self._connections = connections
        self._longest_wait = interval.total_seconds()
        self._wait = min(_SOONEST_SECONDS, self._longest_wait)
        self._one_barrier = asyncio.Lock()

    async def refresh_recent(self) -> None:
        """Refresh the last hour or two if that is due: soon in a small fleet, after the interval in a busy one."""
        began = time.monotonic()
        if await self._refresh(_recent_since(), LATEST_TIME, self._wait):
            rest = (time.monotonic() - began) * _REST_PER_WORK
            self._wait = min(max(rest, _SOONEST_SECONDS), self._longest_wait)
        # Waiting saves work only while a slot still gains samples.
        async with self._connections.connection() as connection:
            finished = await connection.fetch(_SQL["finished_slots"], _recent_since(), _FEW_ENTRIES)
        for root, slot in finished:
            await self._refresh_day(root, slot, slot, 0)

    async def refresh_backfill(self) -> None:
        await self._refresh(EARLIEST_TIME, _recent_since(), self._wait)

    async def catch_up(self) -> None:
        """Return once everything committed before the call is in the aggregates."""
        async with self._connections.connection() as connection:
            last_id = await connection.fetchval(_SQL["last_pending"])
        async with self._one_barrier:
            for start, end in ((since := _recent_since(), LATEST_TIME), (EARLIEST_TIME, since)):
                while (refreshed := await self._refresh(start, end, 0, last_id)) is not None:
                    if not refreshed:
                        await asyncio.sleep(0.05)

    async def _refresh(self, start: datetime, end: datetime, age: float, last_id: int = _EVERY_ID) -> bool | None:
        """Refresh what has waited for `age` seconds. Returns whether any was, or None if nothing is pending."""
        async with self._connections.connection() as connection:
            days = await connection.fetch(_SQL["pending_days"], start, end, last_id)
        refreshed = False
        deadline = time.monotonic() + _LOOK_AGAIN_SECONDS
        for day in days:
            if not age or day["age"] >= (age if day["entries"] < _FEW_ENTRIES else self._longest_wait):
                refreshed |= await self._refresh_day(day["root"], day["first"], day["last"], age)
            # Newer days may have become pending meanwhile, and go first. Recent ones are few, and all get a turn.
            if refreshed and end < LATEST_TIME and time.monotonic() > deadline:
                break
        return refreshed if days else None

    async def _refresh_day(self, root: str, first: datetime, last: datetime, age: float) -> bool:
        async with self._connections.writing(seconds=None) as held:
            await lock(held, Lock.RETENTION, shared=True)
            engine = await engines.in_use(held)
            # Two refreshes must not recompute one bucket, so they lock the longest that this hierarchy has.
            longest = max(one.bucket or SLOT for one in engine.aggregates if one.root == root)
            hours = range((floor(first, longest) - ORIGIN) // HOUR, (last - ORIGIN) // HOUR + 1)
            if not await try_lock(held, Lock.HOURS + engine.named(root).position, hours):
                return False
            await held.execute(_PLAN_FOR_AGGREGATION)
            [pending] = await held.fetch(_SQL["pending_in"], root, first, last)
            if not pending["ids"] or (age and pending["age"] < age):
                return False
            # Recomputing from samples that retention has dropped would erase their history.
            has_samples = not engine.named(root).expires or first >= (pending["samples_since"] or first)
            await self._recompute(held, engine, root, sorted(pending["slots"]), has_samples)
            await held.execute(_SQL["forget"], pending["ids"], first, last)
            return True

    async def _recompute(
        self, held: Connection, engine: Engine, root: str, slots: list[datetime], has_samples: bool
    ) -> None:
        """Go run by run; once one proves cheap, a single sweep over the rest beats a call for each."""
        levels = [one for one in engine.aggregates if one.root == root and (has_samples or one.source != root)]
        is_cheap = False
        while slots:
            end = slots[-1] + SLOT if is_cheap else _end_of_run(slots)
            began = time.monotonic()
            for level in levels:
                bucket = level.bucket or SLOT
                await engine.refresh(held, self._connections, level, floor(slots[0], bucket), ceil(end, bucket))
            is_cheap = time.monotonic() - began < _CHEAP_SECONDS
            slots = slots[bisect_left(slots, end) :]


def _recent_since() -> datetime:
    return floor(datetime.now(UTC), HOUR) - HOUR


def _end_of_run(slots: list[datetime]) -> datetime:
    """The end of the first slots that follow one another, an hour of them at most."""
    end = slots[0]
    for slot in slots[: HOUR // SLOT]:
        if slot == end:
            end += SLOT
    return end


async def progress(connection: Connection) -> tuple[float, datetime | None]:
    """How many seconds the aggregates lag, and where the raw samples begin if retention is on."""
    [row] = await connection.fetch(_SQL["progress"])
    return max(row["lag_seconds"], 0), row["samples_since"]
