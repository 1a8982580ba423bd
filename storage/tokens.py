"""Access tokens. Only a hash is stored; a token is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple

from storage.db import statements
from storage.db.database import Connection
from storage.errors import StorageError

TokenScope = Literal["read", "write", "admin"]

_SQL = statements.beside(__file__)


class Token(NamedTuple):
    name: str
    sha256: bytes
    scope: TokenScope
    pools: list[str] | None
    created_at: datetime


def digest(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()


async def create(connection: Connection, name: str, scope: TokenScope, pools: Collection[str] | None) -> str:
    """Return the new token. It cannot be read again."""
    secret = f"fg_{secrets.token_urlsafe(32)}"
    if not await connection.fetchval(_SQL["create"], name, digest(secret.encode()), scope, pools and sorted(pools)):
        raise StorageError(f"a token named {name!r} exists: revoke it first, or choose another name")
    return secret


async def list_all(connection: Connection) -> list[Token]:
    return [Token(*row) for row in await connection.fetch(_SQL["list"])]


async def revoke(connection: Connection, name: str) -> None:
    if not await connection.fetchval(_SQL["revoke"], name):
        raise StorageError(f"there is no token named {name!r}")
