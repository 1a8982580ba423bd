"""The room that a long transaction cost the latest samples is given back, when that holds nothing up for long."""

from datetime import timedelta

import pytest

from storage.upkeep.compaction import compact
from tests.operations.common import START, compress, is_rewritten, load, run_upkeep, session, swell_workers, value
from tests.support.calls import get, send
from tests.support.clusters import fetch
from tests.support.processes import wait_until


def test_compaction_keeps_every_worker_and_the_answers_current(database_url, start_server):
    server = start_server(database_url)

    def cores():
        return get(server, "capacity")["groups"][0]["cores"]["total"]

    swell_workers(server)
    rows = fetch(database_url, "SELECT * FROM workers ORDER BY id")
    size, before = value(database_url, "SELECT pg_relation_size('workers')"), cores()
    wait_until(lambda: is_rewritten(database_url), "compaction")
    assert value(database_url, "SELECT pg_relation_size('workers')") < size / 10
    assert fetch(database_url, "SELECT * FROM workers ORDER BY id") == rows
    assert not is_rewritten(database_url), "a table of the usual size is left alone"
    send(server, "workers", {"name": "another", "cores": 7})
    wait_until(lambda: cores() == before + 7, "the next report")


@pytest.mark.parametrize(
    "obstacle",
    [
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM tokens",
        "BEGIN; SELECT pg_current_xact_id()",
        "BEGIN; LOCK workers IN ACCESS SHARE MODE",
    ],
)
def test_it_waits_for_an_old_transaction_to_end(any_database_url, start_server, obstacle):
    server = start_server(any_database_url)
    swell_workers(server)
    with session(any_database_url) as execute:
        execute(obstacle)
        send(server, "workers", {"name": "another"})
        assert not is_rewritten(any_database_url)
    wait_until(lambda: is_rewritten(any_database_url), "compaction")


def test_a_rewrite_that_takes_too_long_is_given_up_quietly(any_database_url, start_server):
    swell_workers(start_server(any_database_url))
    with session(any_database_url) as execute:
        execute(
            "CREATE FUNCTION slowly(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id; END'; "
            "CREATE INDEX slow ON workers (slowly(id)); "
            "CREATE OR REPLACE FUNCTION slowly(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql "
            "AS 'BEGIN PERFORM pg_sleep(0.1); RETURN id; END'"
        )
        assert not is_rewritten(any_database_url)
        execute("DROP INDEX slow")
    wait_until(lambda: is_rewritten(any_database_url), "compaction")


def test_the_sightings_are_compacted_too(any_database_url, start_server):
    server, size = start_server(any_database_url), "SELECT pg_relation_size('sightings')"
    with session(any_database_url) as execute:
        execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM tokens")
        for rss in range(30):
            send(server, "frames", [{"id": str(number), "rss_bytes": rss} for number in range(300)])
    swollen = value(any_database_url, size)
    assert value(any_database_url, "SELECT pg_relation_size('attempts')") < swollen / 5
    wait_until(
        lambda: run_upkeep(any_database_url, compact) or value(any_database_url, size) < swollen / 10, "compaction"
    )
    assert {job["peak_rss_bytes"] for job in get(server, "jobs", limit=1000)["items"]} == {29}


def test_late_reports_leave_no_large_indexes_in_a_compressed_day(engine, database_url, start_server):
    if engine != "timescaledb":
        pytest.skip("only TimescaleDB Community compresses")
    server, devices = start_server(database_url), [{"key": str(number)} for number in range(200)]
    indexes = "SELECT sum(pg_indexes_size(chunk))::bigint FROM show_chunks('device_slots') chunk"
    for name in ("first", "late"):
        times = [START + timedelta(minutes=5 * slot) for slot in range(100)]
        load(server, {"workers": [{"name": name, "observed_at": one.isoformat(), "devices": devices} for one in times]})
        compress(database_url)
    assert value(database_url, indexes) > 1_000_000
    wait_until(lambda: run_upkeep(database_url, compact) or value(database_url, indexes) < 50_000, "compaction")
    assert value(database_url, "SELECT count(*) FROM device_slots") == 2 * 100 * 200
