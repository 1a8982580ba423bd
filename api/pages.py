"""The OpenAPI document and Swagger UI. They tell nothing about the fleet, so they need no token."""

from importlib.util import find_spec
from pathlib import Path

from litestar import Response, get
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler

from api import openapi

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


@get("/openapi.json")
async def openapi_document() -> Response[bytes]:
    return Response(openapi.document(), media_type="application/json")


@get("/docs")
async def swagger_ui() -> Response[bytes]:
    return Response((STATIC / "docs.html").read_bytes(), media_type="text/html", headers=PAGE_HEADERS)


def route_handlers() -> list[ControllerRouterHandler]:
    return [
        openapi_document,
        swagger_ui,
        create_static_files_router("/swagger", [package_folder("swagger_ui") / "static"], name="swagger"),
        create_static_files_router("/static", [STATIC], name="static"),
    ]
