"""One server process's way to the database: its pools, its writer and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import asyncpg

from storage import upkeep
from storage.database import Connection, Database
from storage.errors import DiskFullError, StorageError, UnavailableError
from storage.pools import Pool
from storage.refresher import PLANNER_SETTINGS, Refresher
from storage.writer import Writer

_log = logging.getLogger(__name__)
_REFRESH_POLL_SECONDS = 1
_UPKEEP_SECONDS = 600
_REPLICA_WAIT_SECONDS = 60
_PROBE_SECONDS = 2
_SILENT_SECONDS = 10
_IS_READ_ONLY = "SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean"
# A small write can succeed on a full disk, in room that its table already has. This spills 1 MB to a temporary file
# beside the tables, which needs new room, yet no privilege, and leaves nothing behind.
_TAKE_ROOM = """SET LOCAL work_mem = '64kB'; SET LOCAL temp_tablespaces = '';
SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[1000]))"""


@dataclass(frozen=True)
class Store:
    writer: Writer
    refresher: Refresher
    state: Pool
    """For the "now" answers, which take at most two of its connections, and for tokens and health."""
    queries: Pool
    history: Pool
    """On the replica, if there is one."""
    admin: Pool
    background: Pool
    has_replica: bool
    query_timeout: timedelta

    def asking(self) -> AbstractAsyncContextManager[Connection]:
        return self.queries.asking(self.query_timeout)

    def asking_history(self) -> AbstractAsyncContextManager[Connection]:
        return self.history.asking(self.query_timeout)

    async def check_writable(self) -> None:
        # Some tables may lie on another disk than the one that is tried below.
        if self.writer.has_just_lacked_room:
            raise DiskFullError("the database has no room for reports")
        async with self.state.checking() as connection:
            if await connection.fetchval(_IS_READ_ONLY):
                raise UnavailableError("the database is read-only")
            with suppress(asyncpg.ConfigurationLimitExceededError):  # The operator allows no temporary files.
                await connection.execute(_TAKE_ROOM)

    async def catch_up(self) -> None:
        """Return once history shows everything committed before the call."""
        await self.refresher.catch_up()
        if self.has_replica:
            await self._wait_for_replica()

    async def _wait_for_replica(self) -> None:
        async with self.state.checking() as connection:
            position = await connection.fetchval("SELECT pg_current_wal_flush_lsn()::text")
        for _ in range(_REPLICA_WAIT_SECONDS * 20):
            async with self.history.checking() as connection:
                if await connection.fetchval(
                    "SELECT NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= $1::text::pg_lsn", position
                ):
                    return
            await asyncio.sleep(0.05)
        raise UnavailableError(f"the replica is still behind after {_REPLICA_WAIT_SECONDS} s")


@asynccontextmanager
async def open_store(
    url: str,
    *,
    replica_url: str | None = None,
    query_timeout: timedelta,
    refresh_interval: timedelta,
    retention: timedelta | None = None,
    on_commit: Callable[[float], None] = lambda seconds: None,
) -> AsyncIterator[Store]:
    """Needs no database yet: a process that starts while it is away serves as soon as it is back."""
    async with AsyncExitStack() as cleanup:
        primary = Database(url)
        pools: list[Pool] = []

        async def pool(size: int, settings: Mapping[str, str] | None = None, database: Database = primary) -> Pool:
            opened = await Pool.open(database, size, settings)
            cleanup.callback(opened.close)
            if database is primary:
                pools.append(opened)
            return opened

        # Two refresh lanes, a barrier and upkeep, each of which may hold one connection and need another.
        background = await pool(8, PLANNER_SETTINGS)
        store = Store(
            writer=Writer(await pool(3), on_commit),
            refresher=Refresher(background, refresh_interval),
            state=await pool(3),
            queries=await pool(2),
            history=await pool(3, database=Database(replica_url) if replica_url else primary),
            admin=await pool(1),
            background=background,
            has_replica=replica_url is not None,
            query_timeout=query_timeout,
        )

        async def keep_up() -> None:
            if retention:
                await upkeep.expire(background, datetime.now(UTC) - retention)
            await upkeep.compress(background, datetime.now(UTC) - upkeep.COMPRESS_AFTER)
            await upkeep.compact(background)

        probe = await pool(1)

        async def watch() -> None:
            # Long work has no time limit, and would wait for ever on a server that vanished without a word.
            if await probe.is_silent(_SILENT_SECONDS):
                for one in pools:
                    await one.abandon()
                raise UnavailableError("the database does not answer")

        for name, work, seconds in (
            ("database watch", watch, _PROBE_SECONDS),
            ("refresh", store.refresher.refresh_recent, _REFRESH_POLL_SECONDS),
            ("backfill refresh", store.refresher.refresh_backfill, _REFRESH_POLL_SECONDS),
            ("upkeep", keep_up, _UPKEEP_SECONDS),
        ):
            cleanup.callback(asyncio.create_task(_repeat(name, work, seconds)).cancel)
        yield store


async def _repeat(name: str, work: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Log a failure once, and the recovery once, however long it lasts."""
    failure = None
    while True:
        try:
            await work()
            if failure:
                _log.info("%s works again", name)
            failure = None
        except Exception as error:
            if type(error) is not failure:
                _log.warning("%s failed: %s", name, error, exc_info=not isinstance(error, StorageError))
            failure = type(error)
        await asyncio.sleep(min(seconds, 30) if failure else seconds)
