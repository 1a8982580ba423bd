"""Each source's reader on one sample, beside the reader of our own shape."""

import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks import readings
from benchmarks.figures import Table, number, ratio
from benchmarks.proportion import EXAMPLES
from models.reading.fields import Context
from models.sources import INGEST_ROUTES

_SECONDS = 0.3
_SOURCES = ("gpustack", "opencue/status", "opencue/completion", "taskvine", "wmcore")


def run(table: Table, rounds: int, samples: list[tuple[str, str | Path]] | None) -> None:
    own = readings.as_json(readings.reports(1, int(time.time()) - 60, 15, 1))
    for route, file in samples or [(route, EXAMPLES / route.replace("/", "-") / "example.json") for route in _SOURCES]:
        body = Path(file).read_bytes()
        pairs = [(_reads_a_second(route, body), _reads_a_second("workers", own)) for _ in range(rounds)]
        theirs, ours = (
            [rate * len(one) / 1e6 for rate in rates]
            for rates, one in zip(zip(*pairs, strict=True), (body, own), strict=True)
        )
        result = f"{ratio(theirs, ours, 'MB/s')}; {number(median(rate for rate, _ in pairs))} bodies/s"
        figure = f"Reading `{route}`, {len(body) / 1000:.1f} kB of {Path(file).suffix}, to our own shape"
        table.add(figure, "no cliff", table.engines[0], result)


def _reads_a_second(route: str, body: bytes) -> float:
    read = INGEST_ROUTES[route].read
    context = Context(received_at=datetime.now(UTC), sender="127.0.0.1")
    if not read(body, context).reports:
        raise RuntimeError(f"the sample for {route} holds no report")
    count, began = 0, time.process_time()
    while (spent := time.process_time() - began) < _SECONDS:
        read(body, context)
        count += 1
    return count / spent
