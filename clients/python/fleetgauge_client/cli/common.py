"""What the commands share."""

from __future__ import annotations

import argparse

from fleetgauge_client._client import DEFAULT_URL, Client


def add_connection_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help=f"the server (default: FLEETGAUGE_URL, else {DEFAULT_URL})")
    parser.add_argument("--token", help="an access token (default: FLEETGAUGE_TOKEN, which other users cannot see)")


def client_from(arguments: argparse.Namespace) -> Client:
    return Client(arguments.url, arguments.token)


def printable(text: str) -> str:
    """Text that cannot steer a terminal or break a line."""
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in text)
