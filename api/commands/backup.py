"""`fleetgauge backup` and `fleetgauge restore`."""

import argparse
import asyncio
import sys
from pathlib import Path

from api.commands.common import CommandError, Subcommands, database_url, existing_database_url, load_settings, tell
from models.units import format_time
from storage import backup
from storage.backup.archive import Manifest


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add_parser(
        "backup",
        help="write the whole database to a file",
        description="Write one moment of the whole database to a file that restores on any engine. Safe while serving.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="replaced only once the new backup is whole")
    parser.set_defaults(run=_back_up)

    parser = subcommands.add_parser(
        "restore",
        help="load a backup into an empty database",
        description="Load a backup of this or an earlier release into an empty database: all of it, or nothing.",
    )
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.set_defaults(run=_restore)


def _back_up(arguments: argparse.Namespace) -> None:
    path = arguments.file.resolve()
    # Renaming the finished backup into place would destroy a device or a pipe.
    if path.exists() and not path.is_file():
        raise CommandError(f"cannot write {arguments.file}: it is not a regular file")
    with existing_database_url(load_settings()) as url:
        manifest = asyncio.run(backup.back_up(url, path))
    print(f"Wrote {arguments.file}: {_summary(manifest)}.")


def _restore(arguments: argparse.Namespace) -> None:
    if not arguments.file.is_file():
        raise CommandError(f"cannot read {arguments.file}: there is no such file")
    with database_url(load_settings()) as url:
        manifest, foreign, engine = asyncio.run(backup.restore(url, arguments.file, tell))
    print(f"Restored {_summary(manifest)}. Engine: {engine}.")
    for name in foreign:
        print(f"fleetgauge: the table {name!r} is not Fleetgauge's, and stays in the file", file=sys.stderr)


def _summary(manifest: Manifest) -> str:
    rows = sum(table.rows for table in manifest.tables)
    return f"{rows:,} rows as of {format_time(manifest.taken_at.replace(microsecond=0))}"
