"""`fleetgauge upgrade-engine`: use the TimescaleDB extension or licence that the database has gained."""

import argparse
import asyncio

from api.commands.common import Subcommands, existing_database_url, load_settings, tell
from storage.db import upgrade


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add_parser(
        "upgrade-engine",
        help="move the data to the best engine that its database offers",
        description="Move the data to the best engine that its database offers, in one transaction. "
        "Stop every server first.",
    )
    parser.set_defaults(run=_run)


def _run(_: argparse.Namespace) -> None:
    with existing_database_url(load_settings()) as url:
        before, after = asyncio.run(upgrade.upgrade(url, tell))
    if before == after:
        print(f"Nothing to do: {after} is the best engine that this database offers to its user.")
    else:
        print(f"Upgraded from {before} to {after}.")
