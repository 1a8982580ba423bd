"""Migrations: numbered SQL files, a ledger with checksums, and one lock for servers that start together."""

import hashlib
from importlib.resources import files
from typing import NamedTuple

import asyncpg

from storage import engines
from storage.database import Connection, connect
from storage.errors import StorageError
from storage.locks import Lock, lock

_OLDEST_POSTGRESQL = 15
_LEDGER = """CREATE TABLE IF NOT EXISTS migrations (
    number integer PRIMARY KEY,
    name text NOT NULL,
    sha256 text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
)"""


class Migration(NamedTuple):
    number: int
    name: str
    sql: str

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.sql.encode()).hexdigest()


def migrations() -> list[Migration]:
    found = (file for file in (files("storage") / "migrations").iterdir() if file.name.endswith(".sql"))
    return sorted(Migration(int(file.name[:4]), file.name, file.read_text("utf-8")) for file in found)


async def prepare(url: str) -> str:
    """Bring the schema up to date, and return the name of the engine."""
    async with connect(url) as connection:
        await _check_server(connection)
        try:
            async with connection.transaction():
                await lock(connection, Lock.SCHEMA)
                await _migrate(connection)
                # Transaction ids restored from another server would make every row look changed for ever.
                await connection.execute("UPDATE workers SET stamp = DEFAULT WHERE stamp > pg_current_xact_id()")
        except (asyncpg.InsufficientPrivilegeError, asyncpg.DuplicateTableError) as error:
            raise StorageError(f"Fleetgauge needs a database of its own that its user owns: {error}") from None
        engine = await engines.in_use(connection)
        await engine.prime(connection)
        return engine.name


async def _check_server(connection: Connection) -> None:
    if (major := connection.get_server_version().major) < _OLDEST_POSTGRESQL:
        raise StorageError(f"the database runs PostgreSQL {major}; Fleetgauge needs {_OLDEST_POSTGRESQL} or newer")
    if (encoding := await connection.fetchval("SHOW server_encoding")) != "UTF8":
        raise StorageError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")


async def _migrate(connection: Connection) -> None:
    await connection.execute(_LEDGER)
    applied = {row["number"]: row["sha256"] for row in await connection.fetch("SELECT * FROM migrations")}
    known = migrations()
    if applied and max(applied) > known[-1].number:
        raise StorageError(
            f"the database's schema (version {max(applied)}) is newer than this program's ({known[-1].number}): "
            "upgrade Fleetgauge, or restore a backup made before the upgrade"
        )
    for migration in known:
        if migration.number not in applied:
            await connection.execute(migration.sql)
            # At once, since a later migration may build on the series that this one defines.
            await engines.provision(connection)
            await connection.execute(
                "INSERT INTO migrations (number, name, sha256) VALUES ($1, $2, $3)",
                *(migration.number, migration.name, migration.sha256),
            )
        elif applied[migration.number] != migration.sha256:
            raise StorageError(f"{migration.name} differs from the file that was applied to this database")
