"""The room that a long transaction cost the latest samples is given back, when that holds nothing up for long."""

import pytest

from tests.operations.common import is_rewritten, session, swell_workers, value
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
