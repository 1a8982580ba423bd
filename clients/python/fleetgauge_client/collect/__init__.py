"""`fleetgauge-client collect ...`: long-running programs that carry a system's reports to the server."""

from __future__ import annotations

import argparse
from typing import Any

from fleetgauge_client.collect import commands


def register(subcommands: argparse._SubParsersAction[Any]) -> None:
    parser = subcommands.add_parser(
        "collect",
        help="carry a system's reports to the server, until stopped",
        description="Carries a system's reports to the server. While the server is away they wait on disk.",
    )
    commands.add_collectors(parser.add_subparsers(dest="collector", metavar="COLLECTOR", required=True))
