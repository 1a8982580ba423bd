"""Connections. Every setting and lock lasts one transaction, so a pooler such as PgBouncer may stand between."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeAlias, cast

import asyncpg

from storage.errors import OverloadedError, QueryTimeoutError, StorageError, UnavailableError

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

CONNECT_SECONDS = 5
MAX_WAITING_QUERIES = 200
_WAIT_SECONDS = 10
_GRACE_SECONDS = 2
_WRITE_SECONDS = 120
_AWAY = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InternalClientError,
    asyncpg.SerializationError,  # A replica ended the query, to replay a change that conflicts with it.
    asyncpg.TargetServerAttributeNotMatched,
)
# A stricter choice by the operator, such as remote_apply, stands. storage/columns.py relies on array_nulls.
_BEGIN_DURABLE = """BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off; SET LOCAL array_nulls = on;
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"""
# Chunks are excluded only by a plan made for the actual times.
PLAN_AFRESH = "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL work_mem = '64MB'"


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except asyncpg.QueryCanceledError:
        raise QueryTimeoutError("the query ran past the time limit (FLEETGAUGE_QUERY_TIMEOUT): ask for less") from None
    except TimeoutError:
        raise UnavailableError("the database is unavailable: it did not answer in time") from None
    except asyncpg.UndefinedFileError as error:
        raise StorageError(f"the database's server lacks a library that this data needs; install it: {error}") from None
    except _AWAY as error:
        raise UnavailableError(f"the database is unavailable: {error}") from error
    except asyncpg.InterfaceError as error:
        if "closed" not in str(error) and "released back" not in str(error):
            raise
        raise UnavailableError("the database is unavailable: the connection was lost") from error


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    """One connection, for a command or a migration."""
    with translated_errors():
        try:
            connection = await asyncpg.connect(url, timeout=CONNECT_SECONDS, statement_cache_size=0)
        except ValueError as error:
            raise StorageError(f"the database URL is not valid: {error}") from None
        try:
            yield connection
        finally:
            await connection.close(timeout=CONNECT_SECONDS)


@asynccontextmanager
async def durable_transaction(connection: Connection) -> AsyncIterator[None]:
    """For a command's long work, which the database's own time limits must not cut short."""
    await connection.execute(
        f"{_BEGIN_DURABLE}; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"
    )
    try:
        yield
    except Exception:
        if not connection.is_closed():
            await connection.execute("ROLLBACK")
        raise
    await connection.execute("COMMIT")


class Pool:
    """Connections kept for one kind of work, so that no kind can starve another."""

    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]", limit: timedelta) -> None:
        self._pool = pool
        self._turns = asyncio.Semaphore(pool.get_max_size())
        self._waiting = 0
        self._lent: set[Connection] = set()
        self._read_seconds = limit.total_seconds()

    @classmethod
    async def open(
        cls, url: str, size: int, limit: timedelta, *, keep_statements: bool, settings: Mapping[str, str] | None = None
    ) -> "Pool":
        async def keep_as_is(connection: Any) -> None:
            """Nothing outlives a transaction, so there is nothing to reset."""

        pool = await asyncpg.create_pool(
            url,
            min_size=0,
            max_size=size,
            timeout=CONNECT_SECONDS,
            reset=keep_as_is,
            statement_cache_size=100 if keep_statements else 0,
            server_settings={"application_name": "fleetgauge", **(settings or {})},
        )
        return cls(pool, limit)

    def reading(self) -> AbstractAsyncContextManager[Connection]:
        """A read-only transaction that sees one moment, under the query time limit."""
        begin = (
            f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off; {PLAN_AFRESH}; "
            f"SET LOCAL statement_timeout = {round(self._read_seconds * 1000)}"
        )
        return self._transaction(begin, self._read_seconds + _GRACE_SECONDS)

    def writing(self, seconds: float | None = _WRITE_SECONDS) -> AbstractAsyncContextManager[Connection]:
        """A transaction whose commit is durable."""
        return self._transaction(_BEGIN_DURABLE, seconds)

    @asynccontextmanager
    async def connection(self, seconds: float | None = None) -> AsyncIterator[Connection]:
        """A connection outside any transaction."""
        await self._take_turn()
        try:
            with translated_errors():
                async with self._pool.acquire() as proxy:
                    connection = cast("Connection", proxy)
                    self._lent.add(connection)
                    try:
                        async with asyncio.timeout(seconds):
                            yield connection
                    except (TimeoutError, asyncio.CancelledError):
                        # Returning it to the pool would wait on a server that may never answer.
                        _terminate(connection)
                        raise
                    finally:
                        self._lent.discard(connection)
        finally:
            self._turns.release()

    async def is_silent(self, seconds: float) -> bool:
        """Whether the server neither answers nor refuses, as when it is frozen or the network drops everything."""
        try:
            async with self.connection(seconds) as connection:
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

    @asynccontextmanager
    async def _transaction(self, begin: str, seconds: float | None) -> AsyncIterator[Connection]:
        async with self.connection(seconds) as connection:
            await connection.execute(begin)
            try:
                yield connection
            except Exception:
                await connection.execute("ROLLBACK")
                raise
            await connection.execute("COMMIT")

    async def _take_turn(self) -> None:
        if self._waiting >= MAX_WAITING_QUERIES:
            raise OverloadedError(f"past the limit of {MAX_WAITING_QUERIES} waiting queries")
        self._waiting += 1
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                await self._turns.acquire()
        except TimeoutError:
            raise OverloadedError(f"past the limit of {_WAIT_SECONDS} s of waiting for a connection") from None
        finally:
            self._waiting -= 1


def _terminate(connection: Connection) -> None:
    with suppress(asyncpg.InterfaceError):  # It is lost already.
        connection.terminate()


async def is_direct(url: str) -> bool:
    """Whether the URL reaches PostgreSQL itself. A pooler invents its process ids, and may lose named statements."""
    async with connect(url) as connection:
        return bool(await connection.fetchval("SELECT pg_backend_pid()") == connection.get_server_pid())
