"""The dashboard, the OpenAPI document and Swagger UI. They tell nothing about the fleet, so they need no token."""

import gzip
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from litestar import Request, Response, get
from litestar.datastructures import CacheControlHeader
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler

from api import openapi
from api.problems import HttpError
from api.services import Services
from storage.errors import StorageError

STATIC = Path(__file__).parent / "static"
# Nothing is loaded from, or sent to, any other site.
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def package_folder(name: str) -> Path:
    """Where a dependency keeps its files, without the cost of importing it."""
    spec = find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError(name)
    return Path(spec.submodule_search_locations[0])


@get("/")
async def dashboard(request: Request[Any, Any, Any]) -> Response[bytes]:
    page = (STATIC / "index.html").read_bytes()
    if await _needs_token(request):
        # The page would learn it from a 401, but browsers log each of those as an error.
        page = page.replace(b"<body>", b"<body data-needs-token>")
    return Response(page, media_type="text/html", headers=PAGE_HEADERS)


async def _needs_token(request: Request[Any, Any, Any]) -> bool:
    services: Services = request.app.state["services"]
    try:
        await services.gate.admit(dict(request.scope["headers"]), None, "read")
    except HttpError as refusal:
        return refusal.status == 401
    except StorageError:
        return False
    return False


@cache
def _plotly(*, compressed: bool) -> bytes:
    script = (package_folder("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return gzip.compress(script, compresslevel=6) if compressed else script


@get("/plotly.js", sync_to_thread=True)
def chart_library(request: Request[Any, Any, Any]) -> Response[bytes]:
    """It has several megabytes, so it is compressed, and a browser fetches each version once."""
    headers = {"ETag": f'W/"{version("plotly")}"', "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(b"", status_code=304, headers=headers)
    if compressed := "gzip" in request.headers.get("accept-encoding", ""):
        headers["Content-Encoding"] = "gzip"
    return Response(_plotly(compressed=compressed), media_type="text/javascript", headers=headers)


@get("/openapi.json")
async def openapi_document() -> Response[bytes]:
    return Response(openapi.document(), media_type="application/json")


@get("/docs")
async def swagger_ui() -> Response[bytes]:
    return Response((STATIC / "docs.html").read_bytes(), media_type="text/html", headers=PAGE_HEADERS)


def route_handlers() -> list[ControllerRouterHandler]:
    return [
        dashboard,
        chart_library,
        openapi_document,
        swagger_ui,
        create_static_files_router("/swagger", [package_folder("swagger_ui") / "static"], name="swagger"),
        # After an upgrade, a browser must not mix old modules with new ones.
        create_static_files_router("/static", [STATIC], name="static", cache_control=CacheControlHeader(no_cache=True)),
    ]
