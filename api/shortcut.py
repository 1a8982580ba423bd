"""A way past Litestar's router for the routes that take reports."""

from collections.abc import Iterable
from typing import Any

from litestar import Request
from litestar.types import ASGIApp, Receive, Send

from api import problems
from api.endpoints import Endpoint


def with_shortcut(router: ASGIApp, endpoints: Iterable[Endpoint]) -> ASGIApp:
    """A request that spells one of these routes exactly goes straight to it. All others go to the router."""
    direct = {(endpoint.method, endpoint.path): endpoint.serve for endpoint in endpoints}

    async def choose(scope: Any, receive: Receive, send: Send) -> None:
        if (serve := direct.get((scope["method"], scope["path"]))) is None:
            return await router(scope, receive, send)
        try:
            await serve(scope, receive, send)
        except Exception as error:
            request: Request[Any, Any, Any] = Request(scope)
            await problems.respond(request, error).to_asgi_response(None, request)(scope, receive, send)

    return choose
