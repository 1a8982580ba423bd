"""The guard of every route. It leaves the caller's grant in `request.auth`."""

from typing import Any, TypeAlias

from litestar import Request
from litestar.connection import ASGIConnection
from litestar.datastructures import State
from litestar.handlers import BaseRouteHandler

from api.access.grants import NOTHING, Grant
from api.services import services_of
from storage.tokens import TokenScope

GuardedRequest: TypeAlias = Request[None, Grant, State]

PUBLIC = {"token_scope": None}
"""The `opt` of a route that tells nothing about the fleet."""

_SCOPES_BY_METHOD: dict[str, TokenScope] = {"GET": "read", "POST": "write"}


def scope_needed(handler: BaseRouteHandler, method: str) -> TokenScope | None:
    """GET needs `read`, POST `write` and the rest `admin`, unless a route sets `opt={"token_scope": ...}`."""
    if method == "OPTIONS":
        return None
    needed: TokenScope | None = handler.opt.get("token_scope", _SCOPES_BY_METHOD.get(method, "admin"))
    return needed


async def check_access(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    scope: Any = connection.scope
    if needed := scope_needed(handler, scope["method"]):
        peer = scope["client"][0] if scope["client"] else None
        scope["auth"] = await services_of(connection).gate.admit(dict(scope["headers"]), peer, needed)
    else:
        scope["auth"] = NOTHING
