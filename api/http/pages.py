"""What the dashboard and Swagger UI share."""

from importlib.util import find_spec
from pathlib import Path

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
