"""Moving a database to a more capable engine, in one transaction."""

import asyncio

import asyncpg

from storage import engines, schema, statements
from storage.database import Connection, connect, durable_transaction
from storage.engines import ENGINES, Engine, Series
from storage.errors import StorageError
from storage.locks import Lock, lock

_SQL = statements.load("upgrade")
_LEAVING_SECONDS = 3


async def better_engine(url: str) -> str | None:
    """The engine that `upgrade` would move a prepared database to. Changes nothing."""
    async with connect(url) as connection:
        # Only creating the extension shows whether that is allowed, and under which licence.
        await connection.execute("BEGIN")
        better = await _better_engine(connection)
        await connection.execute("ROLLBACK")
        return better


async def upgrade(url: str) -> tuple[str, str]:
    """Returns the engine's name before and after."""
    async with connect(url) as connection:
        await connection.execute("BEGIN")
        # Before the migrations too, so that a refusal leaves a database that the previous release still opens.
        await engines.check_usable(connection, await engines.best_available(connection))
        await connection.execute("ROLLBACK")
    before = await schema.prepare(url)
    if await better_engine(url) is None:
        return before, before
    async with connect(url) as connection:
        await _check_alone(connection)
        try:
            async with durable_transaction(connection):
                for name in (Lock.SCHEMA, Lock.UPKEEP, Lock.RETENTION):
                    await lock(connection, name)
                if better := await _better_engine(connection):
                    await _convert(connection, better)
        except (asyncpg.DependentObjectsStillExistError, asyncpg.InsufficientPrivilegeError) as error:
            reason = " ".join(filter(None, (error.args[0], error.as_dict().get("detail"))))
            raise StorageError(
                f"nothing was changed, because an object that Fleetgauge cannot rebuild is in the way: {reason}; "
                "drop it, upgrade, and create it again"
            ) from None
    return before, await schema.prepare(url)


async def _better_engine(connection: Connection) -> str | None:
    ranks = list(ENGINES)
    current, best = (await engines.in_use(connection)).name, await engines.best_available(connection)
    if ranks.index(best) <= ranks.index(current):
        return None
    await engines.check_usable(connection, best)
    return best


async def _check_alone(connection: Connection) -> None:
    """A query that began before the tables were rebuilt would find them empty."""
    # The connections of a server that has just stopped take a moment to go.
    for _ in range(_LEAVING_SECONDS * 10):
        if not await connection.fetchval(_SQL["is_served"]):
            return
        await asyncio.sleep(0.1)
    raise StorageError(
        "a Fleetgauge server is connected to this database: stop every one first, and run this without a pooler"
    )


async def _convert(connection: Connection, name: str) -> None:
    await connection.execute("UPDATE installation SET engine = $1", name)
    engine = await engines.in_use(connection)
    aggregates = [one.name for one in engine.aggregates]
    # Written while the names still mean the old tables; run once they mean the new ones.
    reattachments = [
        row[0] for query in ("views_on", "grants_on") for row in await connection.fetch(_SQL[query], aggregates)
    ]
    for table in engine.raw_tables:
        await engine.adopt(connection, table)
    for aggregate in engine.aggregates:
        await _rebuild(connection, engine, aggregate)
    for statement in reattachments:
        await connection.execute(statement)
    for aggregate in engine.aggregates:
        await connection.execute(f"DROP TABLE {aggregate.name}_before")
    for table in engine.raw_tables:
        await connection.execute(f"ANALYZE {table.name}")


async def _rebuild(connection: Connection, engine: Engine, aggregate: Series) -> None:
    """The rows are copied: retention may have dropped the samples to recompute them from."""
    columns = await connection.fetchval(_SQL["columns_of"], aggregate.name)
    await connection.execute(f"ALTER TABLE {aggregate.name} RENAME TO {aggregate.name}_before")
    await engine.create(connection, aggregate)
    table = await engine.table_of(connection, aggregate)
    await connection.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {aggregate.name}_before")
    await connection.execute(f"ANALYZE {table}")
