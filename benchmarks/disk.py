"""Bytes on disk for each GPU sample: a day of 800 GPUs sampled every 15 s."""

import random
import time
from statistics import median

from benchmarks import history, readings, systems
from benchmarks.figures import Table, ratio
from benchmarks.systems import Fleetgauge
from models.limits import LATEST_TIME
from storage.upkeep import compaction, compression
from tests.operations.common import compress, run_upkeep
from tests.support.clusters import fetch

_DAY = 86_400
_PAST_PATHS = ("/v1/capacity", "/v1/workers")  # Only the second reads the devices' samples.
# Every table and index of the database, so that nothing can be left out.
_SIZE = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND oid >= 16384"
_FRAME_SIZES = {
    "postgresql": "SELECT pg_total_relation_size('frame_samples'), count(*) FROM frame_samples",
    "timescaledb": "SELECT hypertable_size('frame_samples'), count(*) FROM frame_samples",
}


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
            # A day's reports within a minute swell the table of latest samples. A server undoes that by itself.
            swollen = (fetch(ours.url, _SIZE)[0][0] - empty) / samples
            run_upkeep(ours.url, compaction.compact)
            raw = (fetch(ours.url, _SIZE)[0][0] - empty) / samples
            before_ms = [_ask_about_moments(ours, path, start, rounds) for path in _PAST_PATHS]
            # What the server does by itself once the chunks are old.
            run_upkeep(ours.url, compression.compress, LATEST_TIME)
            run_upkeep(ours.url, compaction.compact)
            fetch(ours.url, "VACUUM")
            size = (fetch(ours.url, _SIZE)[0][0] - empty) / samples
            after_ms = [_ask_about_moments(ours, path, start + 1, rounds) for path in _PAST_PATHS]
            ours.check(sent)
        for state, target, amount in (("as written", 70, raw), ("compressed", 12, size)):
            result = f"{amount:.1f} bytes, {amount / theirs:.1f} x VictoriaMetrics' {theirs:.1f}"
            table.add(
                f"Disk per GPU sample {state}, with indexes and aggregates", f"at most {target} bytes", engine, result
            )
        table.add("The same as written, straight after that import", "", engine, f"{swollen:.1f} bytes")
        for path, after, before in zip(_PAST_PATHS, after_ms, before_ms, strict=True):
            figure = f"`{path}?at=` in that day: time after compression to before"
            table.add(figure, "", engine, ratio(after, before, "ms"))


def run_frames(table: Table) -> None:
    """200 frames at a time, each of an hour and sampled every 10 s, for 12 hours."""
    start, rng = int(time.time()) // _DAY * _DAY - 2 * _DAY, random.Random(0)
    sent = [
        {"id": f"{slot}-{seconds // 3600}", "observed_at": seconds, "rss_bytes": rng.randrange(10**6, 8 * 10**6) * 1024}
        for seconds in range(start, start + _DAY // 2, 10)
        for slot in range(200)
    ]
    for engine in table.engines:
        with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
            ours.post("frames", sent)
            query = _FRAME_SIZES[engine.removesuffix("-apache")]
            [(raw, count)] = fetch(ours.url, query)
            compress(ours.url)
            [(size, _)] = fetch(ours.url, query)
        if count != len(sent):
            raise RuntimeError(f"{count} of {len(sent)} samples are stored")
        table.add(
            "Disk per frame sample",
            "",
            engine,
            f"{raw / count:.0f} bytes as written, {size / count:.1f} once its day is over",
        )


def _ask_about_moments(ours: Fleetgauge, path: str, start: int, rounds: int) -> list[float]:
    """Each round's median milliseconds. No moment is asked about twice."""
    return [
        median(history.milliseconds(ours, f"{path}?at={start + hour * 3600 + turn * 60}") for hour in range(2, 24, 3))
        for turn in range(rounds)
    ]
