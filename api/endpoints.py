"""How a route is declared. The declaration is what guards it, reads its query and documents it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import msgspec
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp, HTTPScope, Receive, Send
from msgspec import Struct

from api import parameters
from api.access import Headers
from api.grants import NOTHING, Grant
from api.services import Services
from storage.tokens import Scope

JSON = "application/json"
_Query = TypeVar("_Query", bound=Struct)
_encode = msgspec.json.Encoder().encode


class NoQuery(Struct):
    pass


class Reply(NamedTuple):
    body: bytes
    media_type: str = JSON
    status: int = 200
    headers: Mapping[str, str] = {}

    @classmethod
    def json(cls, value: Struct) -> "Reply":
        return cls(_encode(value))


class Body(NamedTuple):
    examples: str
    """A folder of openapi/examples."""
    shape: type[Struct] | None
    """The type of one report. A source's has none: the folder's schema.json describes it."""
    binary: str | None
    """The media type of its binary form."""


@dataclass(slots=True)
class Call(Generic[_Query]):
    scope: HTTPScope
    receive: Receive
    headers: Headers
    peer: str | None
    services: Services
    grant: Grant
    now: datetime
    query: _Query
    """Its `pool` filter is already narrowed to the pools that the token may see."""
    named_pools: frozenset[str]
    """The pools that the request itself names."""


Handler = Callable[[Call[Any]], Awaitable[Reply]]


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    method: Literal["GET", "POST", "DELETE"]
    path: str
    operation_id: str
    tag: str
    summary: str
    description: str
    scope: Scope | None
    """None is for routes that tell nothing about the fleet."""
    handle: Handler
    query: type[Struct] = NoQuery
    reply: type[Struct] | None
    """None if it is plain text."""
    errors: Mapping[int, str] = field(default_factory=dict)
    """Those that are particular to this route."""
    body: Body | None = None
    on_error: Callable[[Exception], None] = lambda error: None
    """Told of every request that fails, whether or not it got as far as the handler."""

    def route_handler(self) -> HTTPRouteHandler:
        # Litestar runs the ASGI app that a handler returns. That spares each request its parsing of arguments
        # and building of responses, which cost as much as all our own work on a poll.
        async def choose_app() -> ASGIApp:
            return self.serve

        path = self.path.replace("{id}", "{id:str}")
        return HTTPRouteHandler(path, http_method=self.method, status_code=200, request_max_body_size=None)(choose_app)

    async def serve(self, scope: Any, receive: Receive, send: Send) -> None:
        try:
            reply = await self.handle(await self._admit(scope, receive))
        except Exception as error:
            self.on_error(error)
            raise
        headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
        if reply.status != 304:
            headers += (b"content-type", reply.media_type.encode()), (b"content-length", b"%d" % len(reply.body))
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body, "more_body": False})

    async def _admit(self, scope: Any, receive: Receive) -> Call[Any]:
        services: Services = scope["litestar_app"].state["services"]
        headers = dict(scope["headers"])
        peer = scope["client"][0] if scope["client"] else None
        grant = await services.gate.admit(headers, peer, self.scope) if self.scope else NOTHING
        now = datetime.now(UTC)
        query = parameters.parse(self.query, scope["query_string"], now)
        pool = getattr(query, "pool", None)
        named = frozenset([pool] if isinstance(pool, str) else pool or ())
        if grant.pools is not None:
            grant.check_pools(named)
            declared = parameters.declared(self.query).get("pool")
            if declared and declared.parameter.gather and not named:
                query = msgspec.structs.replace(query, pool=grant.pools)
        return Call(scope, receive, headers, peer, services, grant, now, query, named)


def endpoint(
    route: str,
    *,
    tag: str,
    scope: Scope | None,
    reply: type[Struct] | None,
    query: type[Struct] = NoQuery,
    errors: Mapping[int, str] | None = None,
) -> Callable[[Handler], Endpoint]:
    """The handler's name is the operation id; its docstring is the summary, a blank line, and the description."""

    def declare(handle: Handler) -> Endpoint:
        method: Any
        method, path = route.split()
        summary, *paragraphs = (" ".join(part.split()) for part in (handle.__doc__ or "").split("\n\n"))
        return Endpoint(
            method=method,
            path=path,
            operation_id=handle.__name__,
            tag=tag,
            summary=summary.removesuffix("."),
            description="\n\n".join(paragraphs) or summary,
            scope=scope,
            handle=handle,
            query=query,
            reply=reply,
            errors=errors or {},
        )

    return declare
