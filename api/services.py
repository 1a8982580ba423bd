"""What one server process keeps between requests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from api import metrics
from api.access import Gate
from api.bodies import Uploads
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
        yield Services(settings, store, Gate(settings, store.state), Moments(store, settings.stale_after), Uploads())
