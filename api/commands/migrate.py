"""`fleetgauge migrate`: bring an earlier release's database up to date, or say what that would take."""

import argparse
import asyncio

from api.commands.common import Subcommands, existing_database_url, load_settings, tell
from storage import schema
from storage.db import backlog
from storage.db.database import connect

_CURRENT = "The database is up to date."


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add_parser(
        "migrate",
        help="bring an earlier release's database up to date",
        description="Bring an earlier release's database up to date, as `serve` does when it starts. "
        "Stop every server first. If it is cut short, run it again.",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="only say how much disk it needs; safe while the earlier release serves"
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    with existing_database_url(load_settings()) as url:
        print(asyncio.run(_describe(url) if arguments.dry_run else _migrate(url)))


async def _migrate(url: str) -> str:
    await schema.prepare(url, tell)
    return _CURRENT


async def _describe(url: str) -> str:
    async with connect(url) as connection:
        applied = await schema.applied_migrations(connection)
        schema.check_known(applied, "the database")
        if not applied:
            return "The database holds no Fleetgauge data."
        if await backlog.is_open(connection):
            return "The database is part-way through a migration."
        return await schema.describe_upgrade(connection) or _CURRENT
