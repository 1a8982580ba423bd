"""`fleetgauge-client collect`: long-running collectors."""

from __future__ import annotations

import argparse


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Adds the `collect` command."""
