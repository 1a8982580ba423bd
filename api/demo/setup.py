"""The demo's own database and settings. The simulation can be pointed at no other."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

from pydantic import SecretStr

from api.demo import feeder
from api.demo.world import Period
from api.settings import Settings
from storage import embedded
from storage.db.database import Database
from storage.db.pools import ConnectionPool
from storage.schema import prepare
from storage.upkeep.refresher import Refresher
from storage.write.writer import Writer

# Any other setting keeps its default, so that none can lead to real data or spoil the simulated.
_INHERITED = {"host", "port", "workers", "auth", "admin_token", "log_level"}
_NOT_DURABLE = {"fsync": "off", "full_page_writes": "off"}


class DemoSettings(Settings):
    demo: ClassVar[bool] = True
    origin: int
    """Where the history ends and the live reports begin, in epoch seconds."""


@contextmanager
def simulated_fleet(settings: Settings) -> Iterator[DemoSettings]:
    """Settings for a new database that holds a week of history, and is removed when the block ends."""
    print("Simulating a week of a small fleet...", file=sys.stderr, flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="fleetgauge-demo-") as folder,
        embedded.supervise(embedded.Cluster(Path(folder), settings.pg_bin, _NOT_DURABLE)) as url,
    ):
        origin = feeder.last_tick()
        asyncio.run(_fill(url, origin))
        inherited = {name: getattr(settings, name) for name in _INHERITED}
        # Unlike the constructor, this reads neither the environment nor .env.
        yield DemoSettings.model_construct(**inherited, database_url=SecretStr(url), origin=origin)


@asynccontextmanager
async def live_reports(settings: Settings, writer: Writer) -> AsyncIterator[None]:
    """Keeps a demo going. On any other server it does nothing."""
    task = (
        asyncio.create_task(feeder.keep_feeding(writer, settings.origin))
        if isinstance(settings, DemoSettings)
        else None
    )
    try:
        yield
    finally:
        if task:
            task.cancel()


async def _fill(url: str, origin: int) -> None:
    await prepare(url)
    connections = await ConnectionPool.open(Database(url), 3)
    try:
        await feeder.feed(Writer(connections, lambda _: None), Period(origin, origin - feeder.HISTORY_SECONDS, origin))
        async with connections.writing() as connection:
            # Autovacuum has not seen the new rows yet, and the first queries would be planned for empty tables.
            await connection.execute("ANALYZE")
        await Refresher(connections, timedelta()).catch_up()
    finally:
        connections.close()
