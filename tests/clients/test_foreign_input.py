"""What is not a report is neither stored nor dropped in silence on its way through the client."""

import json

import pytest
from fleetgauge_client import Client
from fleetgauge_client._bodies import parts

from tests.clients.support import run_client
from tests.collectors.processes import stored_reports

A, B, C = (json.dumps({"name": name, "cores": 8}) for name in "abc")
INDENTED = json.dumps({"name": "d", "cores": 8}, indent=2)
BODIES = {
    "between": (f"{A}\nconnection reset\n{B}\n", [1]),
    "two runs": (f"{A}\none\n\n  [INFO] two, -nan\n{B}\n[3] isn't\n{C}", [1, 2]),
    "long": (f"{A}\r\n{'x' * 500}\r\n{B}", [1]),
    "after a report": (f"{A} Killed\n{B}", [1]),
    "indented": (f"{INDENTED}\n$ cat more\n[{A},\n {B}]\n---\n{C}", [1, 3]),
    "beside a broken one": (f'{A}\noops\n{{"name": "cut\n{B}\nagain\n{C}\n{A}\nend', [1, 3]),
    "beside another warning": (f'{{"name": "a", "colour": 1}}\noops\n{B}', [1]),
    "title and prompt": (f"Hosts [today]\n\n{A}\n\n{B}\nuser@box:~$ \nlogout", []),
    "the end of a report above": (f"8}}\n{A}\n{B}", [0]),
}


@pytest.mark.parametrize(("body", "indexes"), BODIES.values(), ids=BODIES)
def test_the_sdk_warns_of_stray_lines_as_the_server_does(any_server, pool, body, indexes):
    expected = any_server.http.post("/v1/ingest/workers", params={"pool": f"{pool}-direct"}, content=body).json()
    with Client(any_server.url, "") as client:
        result = client.ingest_raw("workers", body.encode(), pool=pool)
    assert [one.index for one in result.warnings if one.code == "line_ignored"] == indexes
    assert [one.raw for one in result.warnings] == result.raw["warnings"] == expected["warnings"]
    assert [one.index for one in result.rejected] == [one["index"] for one in expected["rejected"]]


def test_a_stream_warns_wherever_its_blocks_end(any_server, pool, monkeypatch):
    lines = [line for number in range(30) for line in (A, B, C, f"noise {number}")]
    monkeypatch.setattr(parts, "_BLOCK_BYTES", 3 * len(A) + 2)
    with Client(any_server.url, "") as client:
        result = client.ingest_workers("\n".join(lines), pool=pool)
    found = [(one.index, one.message.partition(" is ")[0]) for one in result.warnings]
    assert found == [(3 * number, f"line {4 * number}") for number in range(1, 30)]


def test_send_shows_a_stray_line(any_server, pool):
    result = run_client(any_server.url, "send", "--pool", pool, stdin=f"title\n{A}\noops\n{B}\n$ ".encode())
    assert (result.returncode, "2 accepted" in result.stdout, "1 warnings" in result.stdout) == (0, True, True)
    assert "report 2: warning: line 3 is not a JSON report" in result.stderr


def test_send_stores_no_node_of_another_system(any_server, pool):
    nodes = [
        {"name": "n1", "hostname": "n1", "state": "ready", "cpus": 64, "real_memory": 512000},
        {"name": "n2", "hostname": "n2", "state": ["IDLE"], "cpus": 64, "cores": 32},
        {"name": "n3", "hostname": "n3", "state": "idle"},
        {"name": "n4", "state": "ready", "cpus": 64},
        {"name": "n5", "labels": {"rack": "a"}, "ncpus": 64},
        {"name": "n6", "status": {"state": "ready"}},
        {"kind": "Node", "metadata": {"name": "n7"}, "status": {"capacity": {"cpu": "64"}}},
    ]
    for body in (nodes, {"items": nodes}):
        result = run_client(any_server.url, "send", "--pool", pool, stdin=json.dumps(body).encode())
        assert (result.returncode, f"{len(nodes)} rejected" in result.stdout) == (1, True), result.stderr
    assert stored_reports(any_server, pool) == 0


def test_send_still_knows_a_worker_that_has_no_figures(any_server, pool):
    workers = [{"name": "a", "state": "offline", "labels": {}}, {"name": "b", "hostname": "b", "state": "pending"}]
    result = run_client(any_server.url, "send", "--pool", pool, stdin=json.dumps(workers).encode())
    assert "(gpustack, workers): 2 accepted" in result.stderr
