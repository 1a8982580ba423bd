"""What one server process keeps between requests."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from api import metrics
from api.access import Gate
from api.bodies import Uploads
from api.fresh import Fresh
from api.grants import StoredGrants
from api.moments import Moments
from api.settings import Settings
from storage.errors import StorageError
from storage.store import Store, open_store


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    gate: Gate
    moments: Moments
    uploads: Uploads
    readiness: Fresh[None]
    """Anyone may ask, so those who ask at once share one query."""


@asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    if settings.database_url is None:
        raise StorageError("no database is set: start the service with `fleetgauge serve`")
    async with open_store(
        settings.database_url.get_secret_value(),
        replica_url=settings.replica_url.get_secret_value() if settings.replica_url else None,
        query_timeout=settings.query_timeout,
        refresh_interval=settings.refresh_interval,
        retention=settings.retention,
        on_commit=metrics.COMMIT_SECONDS.observe,
    ) as store:
        grants = StoredGrants(store.state)
        watch = asyncio.create_task(grants.keep_current())
        try:
            moments = Moments(store, settings.stale_after)
            yield Services(settings, store, Gate(settings, grants), moments, Uploads(), Fresh(store.check_writable, 0))
        finally:
            watch.cancel()
