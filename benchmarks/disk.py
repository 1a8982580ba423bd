"""Bytes on disk for each GPU sample: a day of 800 GPUs sampled every 15 s."""

import time
from statistics import median

from benchmarks import history, readings, systems
from benchmarks.figures import Table, ratio
from benchmarks.systems import Fleetgauge
from models.limits import LATEST_TIME
from storage.upkeep import compaction, compression
from tests.operations.common import run_upkeep
from tests.support.clusters import fetch

_DAY = 86_400
_PAST_PATHS = ("/v1/capacity", "/v1/workers")  # Only the second reads the devices' samples.
# Every table and index of the database, so that nothing can be left out.
_SIZE = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND oid >= 16384"


def run(table: Table, rounds: int) -> None:
    start = int(time.time()) // _DAY * _DAY - 2 * _DAY
    sent = readings.reports(100, start, 15, _DAY // 15)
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
            before_ms = [_ask_about_moments(ours, path, start, rounds) for path in _PAST_PATHS]
            # What the server does by itself once the chunks are old.
            run_upkeep(ours.url, compression.compress, LATEST_TIME)
            run_upkeep(ours.url, compaction.compact)
            fetch(ours.url, "VACUUM")
            size = (fetch(ours.url, _SIZE)[0][0] - empty) / samples
            after_ms = [_ask_about_moments(ours, path, start + 1, rounds) for path in _PAST_PATHS]
            ours.check(sent)
        result = f"{size:.1f} bytes ({raw:.0f} as written), {size / theirs:.1f} x VictoriaMetrics' {theirs:.1f}"
        table.add("Disk per GPU sample, with indexes and slots", "at most 12 bytes", engine, result)
        for path, after, before in zip(_PAST_PATHS, after_ms, before_ms, strict=True):
            figure = f"`{path}?at=` in that day: time after compression to before"
            table.add(figure, "", engine, ratio(after, before, "ms"))


def _ask_about_moments(ours: Fleetgauge, path: str, start: int, rounds: int) -> list[float]:
    """Each round's median milliseconds. No moment is asked about twice."""
    return [
        median(history.milliseconds(ours, f"{path}?at={start + hour * 3600 + turn * 60}") for hour in range(2, 24, 3))
        for turn in range(rounds)
    ]
