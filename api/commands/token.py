"""`fleetgauge token`: create, list and revoke access tokens."""

import argparse
import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar, get_args

from api.commands.common import Subcommands, database_url, existing_database_url, load_settings, tell
from models.limits import NAME_LENGTH
from models.units import format_time
from storage import schema, tokens
from storage.db.database import Connection, connect

_T = TypeVar("_T")


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add_parser("token", help="create, list and revoke access tokens")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    create = actions.add_parser("create", help="print a new token; it cannot be shown again")
    create.add_argument("name", type=_name, metavar="NAME")
    create.add_argument(
        "--scope", required=True, choices=get_args(tokens.TokenScope), help="each includes those before it"
    )
    create.add_argument("--pool", type=_name, action="append", help="limit it to this pool; repeat for several")
    create.set_defaults(run=_create)

    actions.add_parser("list", help="list the tokens, without their secrets").set_defaults(run=_list)

    revoke = actions.add_parser("revoke", help="end a token, within seconds on every server")
    revoke.add_argument("name", type=_name, metavar="NAME")
    revoke.set_defaults(run=_revoke)


def _create(arguments: argparse.Namespace) -> None:
    print(
        _run(
            lambda connection: tokens.create(connection, arguments.name, arguments.scope, arguments.pool),
            may_create=True,
        )
    )


def _list(_: argparse.Namespace) -> None:
    rows = [("NAME", "SCOPE", "CREATED", "POOLS")]
    for token in _run(tokens.list_all):
        created = format_time(token.created_at.replace(microsecond=0))
        rows.append((token.name, token.scope, created, ", ".join(token.pools or ["(all)"])))
    width = max(len(row[0]) for row in rows)
    for name, scope, created, pools in rows:
        print(f"{name:{width}}  {scope:5}  {created:20}  {pools}")


def _revoke(arguments: argparse.Namespace) -> None:
    async def revoke(connection: Connection) -> list[tokens.Token]:
        await tokens.revoke(connection, arguments.name)
        return await tokens.list_all(connection)

    if not _run(revoke):
        print(
            "That was the last token. A server without FLEETGAUGE_ADMIN_TOKEN now serves loopback, with no token, "
            "and nobody else.",
            file=sys.stderr,
        )


def _run(work: Callable[[Connection], Awaitable[_T]], *, may_create: bool = False) -> _T:
    async def connected(url: str) -> _T:
        await schema.prepare(url, tell)
        async with connect(url) as connection:
            return await work(connection)

    with (database_url if may_create else existing_database_url)(load_settings()) as url:
        return asyncio.run(connected(url))


def _name(text: str) -> str:
    if not 0 < len(name := text.strip()) <= NAME_LENGTH or not name.isprintable():
        raise argparse.ArgumentTypeError(f"must be 1 to {NAME_LENGTH} printable characters")
    return name
