"""Each limit on one request: at it all is well, and past it the reply names it."""

import gzip
import json

import pytest

from api.http import csv_tables
from api.serving import protocol
from models import limits
from models.errors import TooManyPointsError
from models.records import Demand
from tests.limits.wire import UPLOAD, exchange, open_request, read_reply
from tests.support.calls import send

NESTING = 500


def assert_past(reply, status, limit):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
    assert f"limit of {limit} " in reply.json()["detail"] + " "


@pytest.fixture
def post(any_server, pool):
    return lambda route, **body: any_server.http.post(f"/v1/ingest/{route}", params={"pool": pool}, **body)


def padded(size):
    return b'{"name": "a"}'.ljust(size)


@pytest.mark.parametrize("encode", [bytes, lambda body: iter([body]), gzip.compress], ids=["plain", "chunks", "gzip"])
def test_body_size(post, encode):
    assert post("workers", content=encode(padded(limits.BODY_BYTES))).status_code == 200
    assert_past(post("workers", content=encode(padded(limits.BODY_BYTES + 1))), 413, limits.BODY_BYTES)


def test_an_announced_size_is_refused_before_the_body_is_sent(any_server):
    with open_request(any_server, UPLOAD % 10**15) as connection:
        assert_past(read_reply(connection), 413, limits.BODY_BYTES)


def test_reports_per_request(post):
    skipped = [{"type": "chirp"}] * limits.REPORTS_PER_REQUEST
    assert post("taskvine", json=skipped).json()["skipped"] == limits.REPORTS_PER_REQUEST
    assert_past(post("taskvine", json=[*skipped, {}]), 413, limits.REPORTS_PER_REQUEST)
    assert_past(post("workers", content=b'{"name":"a"}\n' * (len(skipped) + 1)), 413, limits.REPORTS_PER_REQUEST)


def test_values_per_request(post):
    assert_past(post("workers", json={"name": "a", "x": [0] * limits.JSON_VALUES}), 413, limits.JSON_VALUES)
    lines = "FrameworkJobReport.task = 'a'\n" + "\n" * limits.TEXT_VALUES + "FrameworkJobReport.steps = []"
    assert_past(post("wmcore", content=lines), 413, limits.TEXT_VALUES)
    assert_past(post("wmcore", content=f"FrameworkJobReport{'.a' * limits.JSON_VALUES}.b = 1"), 413, limits.JSON_VALUES)


@pytest.mark.parametrize(
    ("route", "report"),
    [
        ("workers", {"name": "a", "devices": [{"key": str(index)} for index in range(250)]}),
        ("workers", {"name": "a", "labels": {str(index): "a" for index in range(200)}, "unknown": 1}),
        ("frames", {"id": "a", "devices": [str(index) for index in range(250)]}),
        ("jobs", {"id": "a", "outcome": "failed", "errors": [{}] * 200}),
    ],
    ids=["devices", "labels", "holds", "errors"],
)
def test_items_per_request(post, route, report):
    assert_past(post(route, json=[report] * (limits.ITEMS_PER_REQUEST // 200 + 1)), 413, limits.ITEMS_PER_REQUEST)


def test_attempt_hours_per_request(post):
    job = {"outcome": "failed", "started_at": "2021-01-01", "ended_at": "2022-01-01"}
    jobs = [job | {"id": str(index)} for index in range(limits.ATTEMPT_HOURS_PER_REQUEST // (365 * 24) + 1)]
    assert_past(post("jobs", json=jobs), 413, limits.ATTEMPT_HOURS_PER_REQUEST)


@pytest.mark.parametrize("route", ["workers", "jobs", "gpustack", "opencue/status", "taskvine", "wmcore"])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_nesting(post, route, opening, closing):
    reply = post(route, content='{"name": "a", "x": ' + opening * 100_000 + "1" + closing * 100_000 + "}")
    assert reply.status_code == 400
    assert "nested too deeply" in reply.json()["detail"]


def test_the_stated_nesting_is_read(post):
    assert post("workers", content='{"name": "a", "x": ' + "[" * NESTING + "]" * NESTING + "}").status_code == 200


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        (limits.NAME_LENGTH, lambda count: {"name": "n" * count}),
        (limits.NAME_LENGTH, lambda count: {"pool": "p" * count, "observed_at": "2020-01-01"}),
        (limits.LABELS_PER_WORKER, lambda count: {"labels": {str(index): "a" for index in range(count)}}),
        (limits.DEVICES_PER_WORKER, lambda count: {"devices": [{"key": str(index)} for index in range(count)]}),
    ],
    ids=["name", "pool", "labels", "devices"],
)
def test_the_size_of_a_report(post, limit, fields):
    assert post("workers", json={"name": "a"} | fields(limit)).status_code == 200
    assert_past(post("workers", json={"name": "a"} | fields(limit + 1)), 422, limit)


def test_frames_and_steps(post):
    status = {"host": {"name": "a"}, "frames": [{}] * (limits.FRAMES_PER_WORKER + 1)}
    assert_past(post("opencue/status", json=status), 422, limits.FRAMES_PER_WORKER)
    assert_past(post("jobs", json={"outcome": "failed", "steps": [{}] * 1_001}), 422, 1_000)


def test_long_text_is_cut_and_warnings_are_bounded(any_server, pool):
    job = {"outcome": "failed", "name": "n" * (limits.TEXT_LENGTH + 1)}
    jobs = [job | {"id": str(index)} for index in range(limits.WARNINGS_PER_REPLY + 1)]
    answer = send(any_server, "jobs", jobs, pool=pool)
    assert (answer["accepted"], len(answer["warnings"])) == (len(jobs), limits.WARNINGS_PER_REPLY)
    assert f"limit of {limits.TEXT_LENGTH} " in answer["warnings"][0]["message"]


def test_protobuf_size(post):
    body = {"content": bytes(limits.PROTOBUF_BYTES + 1), "headers": {"Content-Type": "application/x-protobuf"}}
    assert_past(post("opencue/status", **body), 413, limits.PROTOBUF_BYTES)


def test_an_unknown_encoding(post):
    reply = post("workers", content=json.dumps({"name": "a"}), headers={"Content-Encoding": "br"})
    assert (reply.status_code, "gzip" in reply.json()["detail"]) == (415, True)


@pytest.mark.parametrize("path", ["capacity/history", "gpu/utilization", "usage", "queues/history"])
def test_points_per_reply(any_server, pool, path):
    query = {"pool": pool, "start": "2001-01-01", "step": "1h"}
    reply = any_server.http.get(f"/v1/{path}", params=query)
    assert_past(reply, 422, limits.POINTS_PER_REPLY)
    advised = reply.json()["detail"].partition("step=")[2].partition(",")[0]
    assert any_server.http.get(f"/v1/{path}", params=query | {"step": advised}).status_code == 200


def test_rows_of_csv():
    with pytest.raises(TooManyPointsError, match=f"limit of {limits.CSV_ROWS} rows"):
        csv_tables.of_items(Demand, [Demand()] * (limits.CSV_ROWS + 1))


def test_parameters(any_server):
    assert_past(any_server.http.get("/v1/workers?" + "pool=a&" * 1_001), 400, 1_000)
    assert "to 1000" in any_server.http.get("/v1/workers?limit=1001").json()["detail"]
    assert "to 1m" in any_server.http.get("/v1/workers?wait=61s").json()["detail"]


@pytest.mark.parametrize("start", [b"GET /", b"GET /healthz HTTP/1.1\r\nA: ", b"GET /healthz HTTP/1.1\r\n"])
def test_a_head_without_an_end(any_server, start):
    filler = b"A: b\r\n" * protocol.HEAD_BYTES if start.endswith(b"\n") else b"a" * protocol.HEAD_BYTES
    assert_past(exchange(any_server, (start + filler)[: protocol.HEAD_BYTES + 1]), 431, protocol.HEAD_BYTES)


def test_the_heads_of_one_connection_do_not_add_up(any_server):
    for _ in range(5):
        assert any_server.http.get("/healthz", headers={"A": "a" * (protocol.HEAD_BYTES // 2)}).status_code == 200
