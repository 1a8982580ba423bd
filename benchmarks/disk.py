"""Bytes on disk for each GPU sample: a day of 800 GPUs sampled every 15 s."""

import asyncio
import time
from datetime import timedelta

from benchmarks import readings, systems
from benchmarks.figures import Table
from models.limits import LATEST_TIME
from storage import upkeep
from storage.database import Pool
from tests.support.clusters import fetch

_DAY = 86_400
# Every table and index of the database, so that nothing can be left out.
_SIZE = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND oid >= 16384"


def run(table: Table) -> None:
    sent = readings.reports(100, int(time.time()) // _DAY * _DAY - 2 * _DAY, 15, _DAY // 15)
    samples = len(sent) * readings.GPUS
    with systems.victoriametrics() as peer:
        peer.fill(sent)
        peer.check(sent)
        peer.http.get("/internal/force_merge").raise_for_status()
        time.sleep(10)
        theirs = sum(file.stat().st_size for file in peer.folder.rglob("*") if file.is_file()) / samples
    for engine in table.engines:
        with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
            empty = fetch(ours.url, _SIZE)[0][0]
            ours.fill(sent)
            raw = (fetch(ours.url, _SIZE)[0][0] - empty) / samples
            asyncio.run(_compress(ours.url))
            fetch(ours.url, "VACUUM")
            size = (fetch(ours.url, _SIZE)[0][0] - empty) / samples
            ours.check(sent)
        result = f"{size:.1f} bytes ({raw:.0f} as written), {size / theirs:.1f} x VictoriaMetrics' {theirs:.1f}"
        table.add("Disk per GPU sample, with indexes and slots", "at most 12 bytes", engine, result)


async def _compress(url: str) -> None:
    """What the server does by itself once the chunks are old."""
    pool = await Pool.open(url, 2, timedelta(minutes=10), keep_statements=True)
    await upkeep.compress(pool, LATEST_TIME)
    pool.close()
