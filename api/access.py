"""Who may do what."""

from collections.abc import Collection
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple, get_args
from urllib.parse import urlsplit

from api.fresh import Fresh
from api.problems import HttpError
from api.settings import Settings
from storage import tokens
from storage.database import Pool
from storage.errors import StorageError
from storage.tokens import Scope

Headers = dict[bytes, bytes]

_TOKENS_SECONDS = 1
_RANKS = {scope: rank for rank, scope in enumerate(get_args(Scope))}
_FORWARDING = frozenset(
    (b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip")
)
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="fleetgauge"'}


class Grant(NamedTuple):
    scope: Scope
    pools: frozenset[str] | None = None
    """None stands for every pool."""

    def check_pools(self, pools: Collection[str]) -> None:
        if self.pools is not None and (others := sorted(set(pools) - self.pools)):
            raise HttpError(403, f"this token has no access to the pool {others[0]!r}")


EVERYTHING = Grant("admin")
NOTHING = Grant("read", frozenset())


class Gate:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._is_open = settings.auth == "off"
        self._pool = pool
        admin = settings.admin_token
        self._configured = {tokens.digest(admin.get_secret_value().strip().encode()): EVERYTHING} if admin else {}
        self._last_known: dict[bytes, Grant] | None = None
        self._stored = Fresh(self._load, _TOKENS_SECONDS)

    async def admit(self, headers: Headers, peer: str | None, needed: Scope) -> Grant:
        if self._is_open:
            return EVERYTHING
        grant = await self._identify(headers, peer)
        if _RANKS[grant.scope] < _RANKS[needed]:
            raise HttpError(403, f"this needs a token with the scope {needed}; this one has {grant.scope}")
        return grant

    async def _identify(self, headers: Headers, peer: str | None) -> Grant:
        scheme, _, secret = headers.get(b"authorization", b"").strip().partition(b" ")
        if scheme.lower() == b"bearer":
            digest = tokens.digest(secret.strip())
            grant = self._configured.get(digest) or (await self._stored.get()).get(digest)
            if grant is None:
                raise HttpError(401, "the token is unknown or revoked", _CHALLENGE)
            return grant
        if self._configured or await self._stored.get():
            raise HttpError(401, "this needs a token: send the header Authorization: Bearer TOKEN", _CHALLENGE)
        if fault := _why_not_local(headers, peer):
            raise HttpError(
                403,
                f"no token exists yet, so only direct requests from loopback are served, and {fault}: "
                "run `fleetgauge token create`, or set FLEETGAUGE_ADMIN_TOKEN",
            )
        return EVERYTHING

    async def _load(self) -> dict[bytes, Grant]:
        try:
            async with self._pool.reading() as connection:
                stored = await tokens.list_all(connection)
        except StorageError:
            # /metrics must answer while the database is away; the routes that need it fail by themselves.
            if self._last_known is None:
                raise
            return self._last_known
        self._last_known = {
            token.sha256: Grant(token.scope, None if token.pools is None else frozenset(token.pools))
            for token in stored
        }
        return self._last_known


def _why_not_local(headers: Headers, peer: str | None) -> str | None:
    host = headers.get(b"host", b"localhost")
    if not peer or not _is_loopback(peer):
        return "this one comes from another address"
    if not _FORWARDING.isdisjoint(headers):
        return "this one was forwarded"
    # Another site's page can point its own name at loopback, or simply post here.
    if not _names_loopback(host):
        return "this one names another host"
    origin = headers.get(b"origin")
    if (origin and origin.partition(b"://")[2] != host) or headers.get(b"sec-fetch-site", b"").endswith(b"-site"):
        return "this one comes from another site's page"
    return None


@lru_cache(maxsize=64)
def _is_loopback(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    try:
        name = urlsplit(f"//{host.decode('latin-1')}").hostname or ""
    except ValueError:
        return False
    return name in ("localhost", "0.0.0.0") or name.endswith(".localhost") or _is_loopback(name)
