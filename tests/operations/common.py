"""What the tests of operations share."""

import asyncio
import os
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from math import isclose

import asyncpg

from storage.db.database import Database
from storage.db.pools import ConnectionPool
from storage.upkeep import compaction, compression, retention
from tests.support import fleets, plain
from tests.support.calls import get, refresh, send
from tests.support.clusters import fetch
from tests.support.engines import selected_engines
from tests.support.processes import unavailable, wait_until
from tests.support.servers import run_command

DAY = timedelta(days=1)
START = datetime(2025, 3, 10, tzinfo=UTC)
HORIZON = START + DAY
END = START + 2 * DAY
POOLS = ["east", "west"]
EACH_READING = "device_samples s LEFT JOIN device_groups g ON g.id = s.device_id"
"""A row for each reading of a device, and for each hold."""
SAMPLE_TABLES = ("worker_samples", "device_samples", "queue_samples", "frame_samples")


def two_days(seed, pools=POOLS, start=START):
    """A fleet with reports on both sides of the first midnight after `start`."""
    first, second = (fleets.generate(f"{seed}{day}", pools, start + day * DAY, DAY - plain.SLOT) for day in (0, 1))
    for report in (*second["frames"], *second["jobs"]):
        report["id"] += "-b"
    return merged(first, second)


def merged(*fleets):
    return {route: [report for fleet in fleets for report in fleet.get(route, [])] for route in fleets[0]}


def count(reports):
    return sum(map(len, reports.values()))


def load(server, reports):
    """Returns how many were new."""
    accepted = sum(send(server, route, listed)["accepted"] for route, listed in reports.items() if listed)
    refresh(server)
    return accepted


def check_history(server, reports, start=START):
    assert plain.check_all(server.http, reports, start, start + 2 * DAY) > 0


def value(url, query, *arguments):
    return fetch(url, query, *arguments)[0][0]


def succeed(*arguments, **settings):
    result = run_command(*map(str, arguments), **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments, **settings):
    """What a command that must fail has to say."""
    result = run_command(*map(str, arguments), **settings)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def run_upkeep(url, work, *arguments):
    async def run():
        pool = await ConnectionPool.open(Database(url), 1)
        try:
            await work(pool, *arguments)
        finally:
            pool.close()

    asyncio.run(run())


def expire(url, before=HORIZON):
    """Retention gives way to other work, so it is asked until it has got there."""

    def is_done():
        run_upkeep(url, retention.expire, before)
        left = sum(value(url, f"SELECT count(*) FROM {name} WHERE time < $1", before) for name in SAMPLE_TABLES[:2])
        return not left and value(url, "SELECT samples_since FROM installation") == before

    wait_until(is_done, "retention")


def compress(url):
    """Every chunk, of the aggregates too. Only TimescaleDB Community has any."""

    def is_done():
        run_upkeep(url, compression.compress, datetime(2100, 1, 1, tzinfo=UTC))
        return value(url, "SELECT engine <> 'timescaledb' FROM installation") or not uncompressed_chunks(url)

    wait_until(is_done, "compression")


def uncompressed_chunks(url):
    schema = value(url, "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'timescaledb'")
    chunks = f"series, {schema}.show_chunks(name::regclass) one"
    return value(url, f"SELECT count(*) FROM {chunks} WHERE _timescaledb_functions.chunk_status(one) <> 1")


@contextmanager
def session(url):
    """Gives a function that runs statements on one connection, so that a transaction can stay open."""
    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(url))
        try:
            yield lambda statements: runner.run(connection.execute(statements))
        finally:
            connection.terminate()


def swell_workers(server):
    """A hundred workers report many times while an old snapshot keeps every version of their rows."""
    with session(server.database_url) as execute:
        execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM tokens")
        for cores in range(1, 61):
            send(server, "workers", [{"name": f"node-{number}", "cores": cores} for number in range(100)])


def is_rewritten(url):
    """Whether a round of compaction rewrites `workers`."""
    before = value(url, "SELECT pg_relation_filenode('workers')")
    run_upkeep(url, compaction.compact)
    return value(url, "SELECT pg_relation_filenode('workers')") != before


def questions(moments):
    """Paths and parameters whose answers do not age."""
    span = {"start": START.isoformat(), "end": END.isoformat()}
    asked = [("jobs", {**span, "limit": 1000})]
    for path, keys in plain.KEYS.items():
        route = path.removeprefix("/v1/")
        asked += [(route, {**span, "step": "6h"}), (route, {**span, "step": "all", "group_by": ",".join(keys)})]
    for at in moments:
        asked += [(path, {"at": at}) for path in ("workers", "capacity", "queues", "findings")]
        asked.append(("capacity/fit", {"at": at, "cores": 1}))
    return asked


def answers(server, reports):
    moments = [max(report["observed_at"] for report in reports[route]) for route in ("workers", "queues")]
    return [get(server, path, **parameters) for path, parameters in questions(moments)]


def differences(before, after, place="answer"):
    """Where a later answer departs from an earlier one. It may have new keys, and sum in another order."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, part in before.items():
            yield from differences(part, after.get(key, "(absent)"), f"{place}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif before != after and not (
        isinstance(before, int | float) and isinstance(after, int | float) and isclose(before, after, rel_tol=1e-9)
    ):
        yield f"{place}: {before!r:.200} became {after!r:.200}"


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        unavailable(f"{name} is not installed")
    return path


def best_engine():
    return list(selected_engines())[-1]
