"""The application, wired in one place."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.exceptions import HTTPException

from api import pages, problems
from api.demo.setup import live_reports
from api.routes import ENDPOINTS, ingest
from api.services import open_services
from api.settings import Settings
from api.shortcut import with_shortcut
from api.tracing import traced


def create_app(settings: Settings) -> Litestar:
    """The database must be migrated already: `fleetgauge serve` does that once, before it starts any process."""

    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with open_services(settings) as services:
            app.state["services"] = services
            async with live_reports(settings, services.store.writer):
                yield

    app = Litestar(
        route_handlers=[*(endpoint.route_handler() for endpoint in ENDPOINTS), *pages.route_handlers()],
        lifespan=[lifespan],
        exception_handlers={HTTPException: problems.respond, Exception: problems.respond},
        openapi_config=None,
        logging_config=None,
    )
    # Litestar's middleware runs only after routing, and so would miss a 404.
    app.asgi_handler = traced(with_shortcut(app.asgi_handler, ingest.ENDPOINTS))
    return app
