"""Too much at once is shed with Retry-After, and what matters most goes on."""

import asyncio
import json
import socket
from contextlib import ExitStack

import pytest
import uvicorn

from api.http.problems import HttpError
from api.ingest import uploads
from api.live import polling
from api.serving import protocol
from models import limits
from storage.db import pools
from storage.write import writer
from tests.limits.wire import UPLOAD, first_to_answer, locked, open_request, read_reply
from tests.support.calls import eventually, send
from tests.support.processes import DEADLINE_SECONDS, wait_until


@pytest.fixture
def server(start_server, any_database_url):
    return start_server(any_database_url)


@pytest.fixture
def begin():
    """Sends bytes on a connection of their own, which lasts as long as the test."""
    with ExitStack() as cleanup:
        yield lambda server, data: cleanup.enter_context(open_request(server, data))


def assert_shed(reply, status, limit):
    assert (reply.status_code, reply.headers.get("retry-after", "").isdigit()) == (status, True), reply.text
    assert limit in reply.json()["detail"]


def assert_ingest_and_now_work(server, pool):
    send(server, "workers", {"name": "a", "cores": {"total": 7}}, pool=pool)
    eventually(server, "capacity/fit", lambda answer: answer["slots"] == 7, pool=pool, cores=1)
    assert server.is_ready()


def refusal_of(server, size):
    """Announces a body and sends none, so it takes no room from others. None if the server would take it."""
    head = (UPLOAD % size).replace(b"\r\n\r\n", b"\r\nExpect: 100-continue\r\n\r\n")
    with open_request(server, head) as connection:
        return None if connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100" else read_reply(connection)


def test_slow_queries_are_shed_and_starve_nothing(start_server, any_database_url, begin, pool):
    server = start_server(any_database_url, query_timeout="10m")
    request = b"GET /v1/queues/history HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with locked(server.database_url, "demand_slots") as waiting:
        slow = [begin(server, request) for _ in range(pools.MAX_WAITING_QUERIES + 50)]
        assert_shed(read_reply(first_to_answer(slow)), 503, f"limit of {pools.MAX_WAITING_QUERIES} waiting queries")
        wait_until(waiting, "the slow queries")
        assert_ingest_and_now_work(server, pool)
        assert waiting()
    eventually(server, "queues/history", lambda answer: answer["series"] == [])


def test_query_time(start_server, any_database_url):
    server = start_server(any_database_url, query_timeout="1s")
    with locked(server.database_url, "demand_slots"):
        reply = server.http.get("/v1/queues/history")
    assert_shed(reply, 503, "FLEETGAUGE_QUERY_TIMEOUT")
    assert reply.json()["code"] == "query_timeout"


def test_queued_writes_are_shed_and_a_backfill_holds_up_no_host(server, begin, pool):
    size = limits.REPORTS_PER_REQUEST

    def backfill(number):
        reports = [{"name": f"{number}-{index}", "observed_at": "2020-01-01"} for index in range(size)]
        body = json.dumps(reports).encode()
        return UPLOAD.replace(b"workers", b"queues") % len(body) + body

    with locked(server.database_url, "queue_samples", "SHARE"):
        sent = [begin(server, backfill(number)) for number in range(writer.MAX_QUEUED_REPORTS // size + 1)]
        refused = first_to_answer(sent)
        assert_shed(read_reply(refused), 503, f"limit of {writer.MAX_QUEUED_REPORTS} reports")
        assert_ingest_and_now_work(server, pool)
    assert {read_reply(one).json()["accepted"] for one in sent if one is not refused} == {size}


def test_small_bodies_that_make_many_rows_count_for_their_rows(server, begin):
    job = {"id": "one", "outcome": "failed", "started_at": "2021-01-01", "ended_at": "2022-01-01"}
    body = json.dumps([job] * (limits.ATTEMPT_HOURS_PER_REQUEST // (365 * 24))).encode()
    with locked(server.database_url, "attempts", "SHARE"):
        sent = [begin(server, UPLOAD.replace(b"workers", b"jobs") % len(body) + body) for _ in range(2)]
        assert_shed(read_reply(first_to_answer(sent)), 503, f"limit of {uploads.MAX_HELD_BYTES} bytes")


def test_stalled_uploads_are_bounded_and_ended(server, begin, pool):
    size = uploads.MAX_HELD_BYTES * 3 // 8
    stalled = [begin(server, UPLOAD % (size + 1) + b" " * size) for _ in range(2)]
    refused = wait_until(lambda: refusal_of(server, size), "a refusal")
    assert_shed(refused, 503, f"limit of {uploads.MAX_HELD_BYTES} bytes")
    assert_ingest_and_now_work(server, pool)
    for connection in stalled:
        reply = read_reply(connection)
        assert (reply.status_code, connection.recv(1)) == (408, b"")
        assert f"limit of {uploads.STALL_SECONDS} s" in reply.json()["detail"]
    assert refusal_of(server, size) is None


def test_large_uploads_crowd_out_no_host(server, begin):
    body = b'{"name": "a"}'.ljust(limits.BODY_BYTES)
    with locked(server.database_url, "queue_samples", "SHARE") as waiting:
        for _ in range(uploads.MAX_HELD_BYTES // len(body)):
            begin(server, UPLOAD.replace(b"workers", b"queues") % len(body) + body)
        wait_until(lambda: waiting() and refusal_of(server, uploads.SMALL_BYTES + 1), "the room to run out")
        assert refusal_of(server, uploads.SMALL_BYTES) is None


def test_an_upload_that_trickles_is_ended(monkeypatch):
    async def receive():
        await asyncio.sleep(0.01)
        return {"type": "http.request", "body": b" ", "more_body": True}

    async def upload():
        async with held.read({}, receive, {}, None, None):
            pass

    monkeypatch.setattr(uploads, "UPLOAD_SECONDS", 0.2)
    held = uploads.Uploads()
    with pytest.raises(HttpError, match=r"limit of 0\.2 s in all"):
        asyncio.run(upload())
    assert held.held_bytes == 0


def test_uploads_that_are_cut_short_give_their_room_back(server):
    for _ in range(4):
        open_request(server, UPLOAD % limits.BODY_BYTES + b" " * (limits.BODY_BYTES - 1)).close()
    whole = b'{"name": "a"}'.ljust(limits.BODY_BYTES)
    wait_until(lambda: server.http.post("/v1/ingest/workers", content=whole).status_code == 200, "room")
    assert '"level":"error"' not in server.log


def test_long_polls(server, begin, pool):
    protocol.allow_many()
    tag = server.http.get("/v1/capacity").headers["etag"]
    request = f"GET /v1/capacity?wait=60s HTTP/1.1\r\nHost: localhost\r\nIf-None-Match: {tag}\r\n\r\n".encode()
    held = [begin(server, request) for _ in range(polling.MAX_HELD_REQUESTS + 1)]
    refused = first_to_answer(held)
    assert_shed(read_reply(refused), 429, f"limit of {polling.MAX_HELD_REQUESTS} long polls")
    assert_ingest_and_now_work(server, pool)
    assert {read_reply(one).status_code for one in held if one is not refused} == {200}


@pytest.mark.parametrize("sent", [b"", b"GET / HT"])
def test_a_connection_that_brings_no_request_is_closed(sent):
    async def never_called(scope, receive, send):
        raise AssertionError

    async def run():
        # On its own, since the server's limit is too long to wait for.
        options = {"interface": "asgi3", "lifespan": "off", "timeout_keep_alive": 1, "log_config": None}
        config = uvicorn.Config(never_called, http=protocol.BoundedProtocol, **options)
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            reading, writing = await asyncio.open_connection(*listener.getsockname())
            writing.write(sent)
            serving = asyncio.create_task(server.serve([listener]))
            try:
                return await asyncio.wait_for(reading.read(), DEADLINE_SECONDS)
            finally:
                writing.close()
                server.should_exit = True
                await serving

    assert asyncio.run(run()) == b""
