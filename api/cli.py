"""The `fleetgauge` command. Each subcommand is a module of `api.commands` with a `register` function."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from api.commands import backup, migrate, serve, token, upgrade_engine
from api.commands.common import CommandError
from storage.errors import StorageError

COMMANDS = (serve, token, backup, migrate, upgrade_engine)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # Unwind on SIGTERM as on Ctrl-C, so that an embedded database is stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        arguments.run(arguments)
    except (CommandError, StorageError) as error:
        print(f"fleetgauge: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fleetgauge",
        description="Capacity, GPU utilization and usage of a mixed compute fleet, over REST.",
        epilog="Settings come from FLEETGAUGE_* variables or a .env file.",
    )
    parser.add_argument("--version", action="version", version=f"fleetgauge {version('fleetgauge')}")
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(subcommands)
    return parser
