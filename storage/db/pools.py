"""Pools of connections, and the transactions that they lend."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, cast

import asyncpg

from storage.db.database import ANSWER_SECONDS, BEGIN_DURABLE, PLAN_AFRESH, Connection, Database, translated_errors
from storage.db.patience import patience
from storage.errors import CutShortError, OverloadedError, QueryTimeoutError, UnavailableError

MAX_WAITING_QUERIES = 200
_WAIT_SECONDS = 10
_GRACE_SECONDS = 2
_CHECK_SECONDS = 5
_WRITE_SECONDS = 120
_BROKEN = (UnavailableError, asyncpg.InternalClientError)
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off; {PLAN_AFRESH}"


class ConnectionPool:
    """Connections kept for one kind of work, so that no kind can starve another."""

    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]") -> None:
        self._pool = pool
        self._turns = asyncio.Semaphore(pool.get_max_size())
        self._waiting = 0
        self._lent: set[Connection] = set()

    @classmethod
    async def open(cls, database: Database, size: int, settings: Mapping[str, str] | None = None) -> "ConnectionPool":
        async def connect(*_: Any, **__: Any) -> Connection:
            return await database.connect(settings or {})

        async def keep_as_is(connection: Any) -> None:
            """Nothing outlives a transaction, so there is nothing to reset."""

        return cls(await asyncpg.create_pool(min_size=0, max_size=size, connect=connect, reset=keep_as_is))

    @asynccontextmanager
    async def asking(self, limit: timedelta) -> AsyncIterator[Connection]:
        """A read-only transaction that sees one moment, for a question whose cost the caller decides."""
        try:
            async with self._reading(limit.total_seconds()) as connection:
                yield connection
        except CutShortError:
            raise QueryTimeoutError(
                "the query ran past the time limit (FLEETGAUGE_QUERY_TIMEOUT): ask for less"
            ) from None

    def checking(self) -> AbstractAsyncContextManager[Connection]:
        """The same, for the service's own short queries."""
        return self._reading(_CHECK_SECONDS)

    @asynccontextmanager
    async def scanning(self) -> AsyncIterator[Connection]:
        """The same, for reading the whole fleet. It has no time limit, or a large fleet would never be read."""
        limits = f"SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '{_CHECK_SECONDS}s'"
        try:
            async with self._transaction(f"{_BEGIN_READING}; {limits}", None) as connection:
                yield connection
        except asyncpg.LockNotAvailableError:
            raise CutShortError(f"the fleet's tables were locked for longer than {_CHECK_SECONDS} s") from None

    def writing(self, seconds: float | None = _WRITE_SECONDS) -> AbstractAsyncContextManager[Connection]:
        """A transaction whose commit is durable."""
        return self._transaction(BEGIN_DURABLE, seconds)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """A connection outside any transaction."""
        await self._take_turn()
        try:
            with translated_errors():
                async with self._pool.acquire() as proxy:
                    connection = cast("Connection", proxy)
                    self._lent.add(connection)
                    try:
                        yield connection
                    except (TimeoutError, CutShortError, asyncio.CancelledError, *_BROKEN):
                        # Returning it to the pool would use it again, or wait on a server that may never answer.
                        _terminate(connection)
                        raise
                    finally:
                        self._lent.discard(connection)
        finally:
            self._turns.release()

    async def is_silent(self, seconds: float) -> bool:
        """Whether the server neither answers nor refuses, as when it is frozen or the network drops everything."""
        try:
            async with self.connection() as connection, patience(seconds):
                await connection.execute("SELECT")
        except UnavailableError as error:
            return isinstance(error.__context__, TimeoutError)
        return False

    async def abandon(self) -> None:
        """Fail whatever is under way, and use none of the present connections again."""
        await self._pool.expire_connections()
        for connection in list(self._lent):
            _terminate(connection)

    def close(self) -> None:
        self._pool.terminate()

    def _reading(self, seconds: float) -> AbstractAsyncContextManager[Connection]:
        begin = f"{_BEGIN_READING}; SET LOCAL statement_timeout = {round(seconds * 1000)}"
        return self._transaction(begin, seconds + _GRACE_SECONDS)

    @asynccontextmanager
    async def _transaction(self, begin: str, seconds: float | None) -> AsyncIterator[Connection]:
        """A server that cannot even begin is away. One that has begun is there, however long the work then takes."""
        async with self.connection() as connection:
            async with patience(ANSWER_SECONDS):
                await connection.execute(begin)
            try:
                async with patience(seconds) as limit:
                    try:
                        yield connection
                    except Exception:
                        await _roll_back(connection)
                        raise
                    await connection.execute("COMMIT")
            except TimeoutError:
                if not limit.expired():
                    raise
                raise CutShortError(f"the database took longer than the time limit of {seconds:g} s") from None

    async def _take_turn(self) -> None:
        if not self._turns.locked():
            await self._turns.acquire()
            return
        if self._waiting >= MAX_WAITING_QUERIES:
            raise OverloadedError(f"past the limit of {MAX_WAITING_QUERIES} waiting queries")
        self._waiting += 1
        try:
            async with patience(_WAIT_SECONDS):
                await self._turns.acquire()
        except TimeoutError:
            raise OverloadedError(f"past the limit of {_WAIT_SECONDS} s of waiting for a connection") from None
        finally:
            self._waiting -= 1


async def _roll_back(connection: Connection) -> None:
    try:
        await connection.execute("ROLLBACK")
    except asyncpg.InterfaceError as error:
        # The driver has read the server's last words, and has yet to see the socket close.
        raise UnavailableError("the database is unavailable: the connection was lost") from error


def _terminate(connection: Connection) -> None:
    with suppress(asyncpg.InterfaceError):  # It is lost already.
        connection.terminate()
