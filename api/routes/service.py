"""The service itself: status, health and metrics."""

from contextlib import suppress
from functools import cache
from importlib import metadata

from api import metrics
from api.endpoints import Call, NoQuery, Reply, endpoint
from api.services import Services
from models.replies import Health, Status
from models.selection import WorkerFilter, passes
from storage import engines, refresher
from storage.errors import DiskFullError, StorageError
from storage.patience import patience

_TAG = "Service"
_SCRAPE_PATIENCE_SECONDS = 4  # With the check of the token, still within the 10 s that Prometheus waits.


@cache
def version() -> str:
    return metadata.version("fleetgauge")


async def current_status(services: Services) -> Status:
    async with services.store.state.checking() as connection:
        engine = await engines.in_use(connection)
        lag_seconds, samples_since = await refresher.progress(connection)
    return Status(
        version=version(),
        engine=engine.name,
        aggregate_lag_seconds=round(lag_seconds, 3),
        stale_after_seconds=services.settings.stale_after.total_seconds(),
        samples_since=samples_since,
        demo=services.settings.demo,
    )


@endpoint("GET /v1/status", tag=_TAG, scope="read", reply=Status)
async def get_status(call: Call[NoQuery]) -> Reply:
    """The version, the engine, and how far history lags."""
    return Reply.json(await current_status(call.services))


@endpoint("GET /healthz", tag=_TAG, scope=None, reply=Health)
async def get_health(call: Call[NoQuery]) -> Reply:
    """Whether the process is alive.

    It does not touch the database, so use it to decide on a restart.
    """
    return Reply.json(Health())


@endpoint("GET /readyz", tag=_TAG, scope=None, reply=Health, errors={503: "The database is away, full or read-only."})
async def get_readiness(call: Call[NoQuery]) -> Reply:
    """Whether the database can take reports.

    Use it to decide where to send traffic.
    """
    try:
        await call.services.readiness.get()
    except DiskFullError:
        raise StorageError("the database's disk is full") from None
    except StorageError:
        # Anyone may ask, so the reason, which can name hosts and users, stays in the log.
        raise StorageError("the database is unavailable or read-only") from None
    return Reply.json(Health())


@endpoint("GET /metrics", tag=_TAG, scope="read", reply=None)
async def get_metrics(call: Call[NoQuery]) -> Reply:
    """Metrics for Prometheus.

    The service's own health, and capacity and demand by pool. While the database is away only the former remain.
    """
    moments, pools = call.services.moments, call.grant.pools
    is_up, lag_seconds = await _database_health(call.services)
    gauges = list(metrics.service_gauges(is_up, lag_seconds))
    if lag_seconds is not None:
        with suppress(StorageError):
            workers = WorkerFilter(pool=pools).of((await moments.fleet().get()).value.workers)
            queues = [queue for queue in (await moments.queues().get()).value if passes(queue.pool, pools)]
            gauges += metrics.fleet_gauges(workers, queues)
    return Reply(metrics.render(gauges), metrics.MEDIA_TYPE)


async def _database_health(services: Services) -> tuple[bool, float | None]:
    """Whether it can take reports, and the aggregates' lag if it can at least be read."""
    lag_seconds = None
    with suppress(StorageError, TimeoutError):
        async with patience(_SCRAPE_PATIENCE_SECONDS):
            lag_seconds = (await current_status(services)).aggregate_lag_seconds
            await services.readiness.get()
            return True, lag_seconds
    return False, lag_seconds
