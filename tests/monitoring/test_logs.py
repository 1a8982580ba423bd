"""The log: structured, quiet when all is well, and neither silent nor a flood when it is not."""

import json
import logging
import re

import pytest

from api.telemetry.logs import LINES_PER_MINUTE, JsonFormatter, Throttle
from tests.limits.wire import exchange
from tests.support.calls import get, refresh, send
from tests.support.clusters import ScratchCluster, fetch
from tests.support.processes import kill_all, wait_until
from tests.support.servers import Server


def lines(server):
    """All whole lines but the banner's. Each must be JSON."""
    return [json.loads(line) for line in server.log.split("\n")[:-1] if not line.startswith(("Fleetgauge ", "  "))]


def test_quiet_from_start_to_stop(start_server, database_url):
    server = start_server(database_url, workers=2)
    send(server, "workers", {"name": "a"})
    refresh(server)
    get(server, "capacity/history")
    for path in ("/nowhere", "/v1/workers?limit=x", "/v1/jobs/x", "/metrics"):
        server.http.get(path)
    assert server.http.post("/v1/ingest/workers", content="{").status_code == 400
    assert server.stop() == 0
    assert lines(server) == []


@pytest.mark.parametrize(("given", "is_kept"), [("trace-7.a:b", True), ('a"b', False), ("a" * 65, False), ("", False)])
def test_every_reply_has_a_request_id(any_server, given, is_kept):
    paths = ("/healthz", "/nowhere", "/docs")
    ids = {any_server.http.get(path, headers={"X-Request-Id": given}).headers["x-request-id"] for path in paths}
    if is_kept:
        assert ids == {given}
    else:
        assert len([one for one in ids if re.fullmatch("[0-9a-f]{16}", one)]) == len(paths)


def test_a_crash_is_found_by_its_request_id(start_server, any_database_url):
    server = start_server(any_database_url)
    fetch(any_database_url, "ALTER VIEW current_attempts RENAME TO mislaid")

    def logged_exception(path):
        reply = server.http.get(path)
        identifier = reply.headers["x-request-id"]
        assert (reply.status_code, reply.json()["code"]) == (500, "internal_error")
        assert identifier in reply.json()["detail"]
        assert "attempts" not in reply.text
        [line] = [line for line in lines(server) if line.get("request_id") == identifier]
        assert (line["level"], line["process"]) == ("error", server.workers[0].pid)
        assert '"current_attempts" does not exist' in line["exception"]
        return line["exception"]

    repeated = [logged_exception(f"/v1/jobs/{'0' * 32}") for _ in range(10 * LINES_PER_MINUTE)]
    assert "Traceback" in repeated[0] and not all("Traceback" in one for one in repeated)
    assert "Traceback" in logged_exception(f"/v1/jobs/{'0' * 32}/samples")


def test_the_libraries_lines_are_structured_too(start_server, any_database_url):
    server = start_server(any_database_url, log_level="debug")
    assert exchange(server, b"not HTTP\r\n\r\n").status_code == 400
    identifier = server.http.get("/a%0Ab%1B").headers["x-request-id"]
    kill_all(server.workers)
    wait_until(lambda: any("SIGKILL" in line["message"] for line in lines(server)), "word of the death")
    assert any("Invalid HTTP" in line["message"] for line in lines(server))
    [line] = [line for line in lines(server) if line.get("request_id") == identifier]
    assert (line["message"], line["status"]) == ("GET /a\nb\x1b", 404)


def test_an_outage_is_neither_silent_nor_a_flood(any_cluster):
    with ScratchCluster(any_cluster.engine) as cluster, Server(cluster.create_database()) as server:
        get(server, "capacity")  # A process that has never read the tokens can serve no metrics either.
        cluster.stop()
        wait_until(lambda: any("refresh failed" in line["message"] for line in lines(server)), "word of the outage")
        wait_until(lambda: server.http.get("/v1/capacity").status_code == 503, "the last answer to expire")
        for _ in range(100):
            assert server.http.get("/v1/capacity").status_code == 503
            assert server.http.get("/readyz").status_code == 503
        metrics = server.http.get("/metrics").text
        assert "fleetgauge_database_up 0.0" in metrics
        assert "fleetgauge_pool_" not in metrics
        cluster.start()
        wait_until(lambda: any("works again" in line["message"] for line in lines(server)), "word of the recovery")
        assert any("answered 503" in line["message"] and line["request_id"] for line in lines(server))
        assert not any("exception" in line for line in lines(server))
        assert len(lines(server)) < 40


def test_the_throttle_counts_what_it_leaves_out():
    throttle = Throttle()

    def written(second, line=1):
        record = logging.makeLogRecord(
            {"levelno": logging.WARNING, "lineno": line, "msg": "a\ud800", "created": second}
        )
        return throttle.filter(record) and json.loads(JsonFormatter().format(record))

    assert sum(bool(written(1000 + second)) for second in range(60)) == LINES_PER_MINUTE
    assert written(1059, line=2)
    assert written(1060)["suppressed"] == 60 - LINES_PER_MINUTE
    assert "suppressed" not in written(1061)
