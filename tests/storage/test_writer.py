"""Commits."""

import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import asyncpg
import pytest

from models.reading.fields import Context
from models.sources import native
from storage import schema
from storage.db.database import Database
from storage.db.pools import ConnectionPool
from storage.write.commit import WriteResult
from storage.write.writer import Writer
from tests.support.calls import get, send
from tests.support.clusters import fetch
from tests.support.processes import wait_until

AT = "2025-03-03T10:00:00Z"


def while_writes_wait(url, start, then):
    """Starts requests while a lock holds their commits up, and lets go once `then` has returned."""

    async def run():
        connection = await asyncpg.connect(url)
        async with connection.transaction():
            await connection.execute("LOCK pending_slots IN SHARE MODE")
            started = start()
            waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'INSERT INTO pending'"
            await asyncio.to_thread(wait_until, lambda: fetch(url, waiting), "a waiting commit")
            await asyncio.to_thread(then, started)
        await connection.close()
        return started

    return asyncio.run(run())


def test_the_reply_follows_the_commit_and_waiting_requests_share_one(start_server, database_url):
    server = start_server(database_url)
    with ThreadPoolExecutor(30) as clients:

        def start():
            return [clients.submit(send, server, "workers", {"name": f"host-{number}"}) for number in range(30)]

        def none_is_answered(requests):
            for _ in range(50):
                server.http.get("/healthz")
            assert not any(request.done() for request in requests)

        requests = while_writes_wait(database_url, start, none_is_answered)
    assert [request.result()["accepted"] for request in requests] == [1] * 30
    [(rows, commits)] = fetch(database_url, "SELECT count(*), count(DISTINCT stamp::text) FROM workers")
    assert rows == 30 and commits <= 10


def test_a_commit_is_durable_though_the_database_is_set_otherwise(start_server, any_database_url):
    name = fetch(any_database_url, "SELECT current_database()")[0][0]
    fetch(any_database_url, f"ALTER DATABASE {name} SET synchronous_commit = off")
    server = start_server(any_database_url)
    fetch(any_database_url, "ALTER TABLE workers ADD durability text DEFAULT current_setting('synchronous_commit')")
    send(server, "workers", {"name": "a"})
    assert fetch(any_database_url, "SELECT durability FROM workers")[0][0] == "on"


def test_the_same_batch_from_many_clients_at_once_is_stored_once(server, pool):
    workers = [{"name": f"host-{n}", "observed_at": AT, "devices": [{"key": "cuda:0"}]} for n in range(250)]
    jobs = [{"id": str(n), "outcome": "failed", "observed_at": AT} for n in range(250)]

    def post(number):
        order = -1 if number % 2 else 1
        # Batches of both sizes, since they wait in different lanes.
        size = 250 if number % 3 else 100
        results = [
            send(server, route, all[::order][:size], pool=pool) for route, all in (("workers", workers), ("jobs", jobs))
        ]
        return sum(result["accepted"] for result in results)

    with ThreadPoolExecutor(8) as clients:
        assert sum(clients.map(post, range(8))) == 500
    for table in ("worker_samples", "device_samples", "attempts", "usage_slices"):
        assert fetch(server.database_url, f"SELECT count(*) FROM {table} WHERE pool = $1", pool)[0][0] == 250


def test_a_request_that_the_database_refuses_does_not_sink_those_beside_it(start_server, any_database_url):
    server = start_server(any_database_url)
    fetch(any_database_url, "ALTER TABLE workers ADD CHECK (name <> 'refused')")
    with ThreadPoolExecutor(8) as clients:

        def post(name):
            return clients.submit(server.http.post, "/v1/ingest/workers", json={"name": name})

        def queue_more(requests):
            requests += map(post, ("a", "refused", "b"))
            for _ in range(50):
                server.http.get("/healthz")

        requests = while_writes_wait(any_database_url, lambda: [post("first")], queue_more)
    assert [request.result().status_code for request in requests] == [200, 200, 500, 200]
    assert {row[0] for row in fetch(any_database_url, "SELECT name FROM workers")} == {"first", "a", "b"}


def test_what_a_shared_commit_stored_before_it_failed_is_no_duplicate(any_database_url):
    now = datetime.now(UTC)

    def reports(*workers):
        return native.read_workers(json.dumps(workers).encode(), Context(received_at=now)).reports

    async def write_together():
        await schema.prepare(any_database_url)
        pool = await ConnectionPool.open(Database(any_database_url), 1)
        async with pool.writing() as connection:
            await connection.execute("ALTER TABLE workers ADD CHECK (name <> 'refused')")
        # More days than one transaction takes, so the first is committed before the last fails.
        good = reports(*({"name": "a", "observed_at": f"2025-03-{day:02}"} for day in range(1, 21)))
        bad = reports({"name": "refused", "observed_at": "2025-03-21"})
        writer = Writer(pool, lambda seconds: None)
        results = await asyncio.gather(writer.write(good, now), writer.write(bad, now), return_exceptions=True)
        pool.close()
        return results

    entries, failure = asyncio.run(write_together())
    assert [entry.result for entry in entries] == [WriteResult.ACCEPTED] * 20
    assert isinstance(failure, asyncpg.CheckViolationError)


def test_a_body_is_read_by_its_bytes_whatever_its_headers_say(any_server, pool):
    lines = "".join(json.dumps({"name": name, "observed_at": AT}) + "\r\n" for name in ("a", "é"))
    bodies = [lines.encode(), lines.encode("utf-16"), gzip.compress(f"\ufeffhosts\n{lines}".encode())]
    results = [
        any_server.http.post(
            f"/v1/ingest/workers?pool={pool}", content=body, headers={"Content-Type": "text/csv"}
        ).json()
        for body in bodies
    ]
    assert [(result["accepted"], result["duplicates"]) for result in results] == [(2, 0), (0, 2), (0, 2)]
    assert [worker["name"] for worker in get(any_server, "workers", pool=pool, at=AT)["items"]] == ["a", "é"]


def test_a_bad_report_is_rejected_alone_and_all_bad_is_a_422(any_server, pool):
    path = f"/v1/ingest/workers?pool={pool}"
    mixed = any_server.http.post(path, json=[{"name": "a"}, {}, 7]).json()
    assert (mixed["accepted"], [one["index"] for one in mixed["rejected"]]) == (1, [1, 2])
    reply = any_server.http.post(path, json=[{}, 7])
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert (reply.json()["accepted"], len(reply.json()["rejected"])) == (0, 2)
    assert "name is missing" in reply.json()["detail"]


def test_a_profile_that_the_database_has_lost_is_stored_again(start_server, any_database_url):
    server = start_server(any_database_url)
    worker = {"name": "a", "devices": [{"key": "cuda:0"}]}
    send(server, "workers", worker, observed_at="now-1m")
    fetch(any_database_url, "TRUNCATE workers, worker_profiles, devices, worker_samples, device_samples")
    send(server, "workers", worker)
    assert [one["devices"][0]["key"] for one in get(server, "workers", at="now")["items"]] == ["cuda:0"]
    assert len(fetch(any_database_url, "SELECT FROM devices")) == 1


def test_an_old_report_that_has_to_wait_holds_up_no_current_one(start_server, any_database_url):
    server = start_server(any_database_url)
    job = {"id": "j", "outcome": "failed", "ended_at": AT}

    async def run():
        connection = await asyncpg.connect(any_database_url)
        async with connection.transaction():
            await connection.execute("LOCK usage_slices IN SHARE MODE")
            old = asyncio.create_task(asyncio.to_thread(send, server, "jobs", job))
            waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'usage_slices'"
            await asyncio.to_thread(wait_until, lambda: fetch(any_database_url, waiting), "a waiting commit")
            current = await asyncio.to_thread(send, server, "workers", {"name": "a"})
            assert not old.done()
        await connection.close()
        return current["accepted"], (await old)["accepted"]

    assert asyncio.run(run()) == (1, 1)


@pytest.mark.parametrize("processes", [1, 2])
def test_a_sender_of_large_batches_is_sent_on_if_its_process_is_busy(start_server, any_database_url, processes):
    server = start_server(any_database_url, workers=processes)

    def post(sender):
        batch = [{"name": f"{sender}-{number}", "labels": {"note": "x" * 100}} for number in range(1000)]
        reply = server.http.post("/v1/ingest/workers", json=batch)
        assert reply.json()["accepted"] == 1000
        return reply.headers.get("connection")

    assert post("alone") is None
    with ThreadPoolExecutor(3) as clients:

        def all_arrive(requests):
            for _ in range(100):
                server.http.get("/healthz")

        # Three senders cannot each have one of two processes.
        requests = while_writes_wait(any_database_url, lambda: [clients.submit(post, one) for one in "abc"], all_arrive)
    assert ("close" in {request.result() for request in requests}) == (processes > 1)


@pytest.mark.parametrize(
    ("status", "query", "body"), [(200, "", b"[]"), (400, "?colour=red", b"{}"), (400, "", b"{"), (422, "", b"{}")]
)
def test_a_trailing_slash_changes_no_answer(any_server, status, query, body):
    direct, routed = (
        any_server.http.post(f"{path}{query}", content=body, headers={"X-Request-Id": "alike"})
        for path in ("/v1/ingest/workers", "/v1/ingest/workers/")
    )
    assert (direct.status_code, direct.content) == (status, routed.content)
    assert dict(direct.headers) | {"date": ""} == dict(routed.headers) | {"date": ""}
