"""One table of reports and their routes, to which the server and the client are both held."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from fleetgauge_client._bodies import routes as client
from google.protobuf import json_format
from google.protobuf.wrappers_pb2 import BytesValue
from opencue_proto import report_pb2

from models.reading.fields import Context
from models.reading.wrong_route import route_of
from models.sources import INGEST_ROUTES
from models.sources.opencue import binary

EXAMPLES = Path(__file__).parents[2] / "openapi/examples"
CONTEXT = Context(received_at=datetime(2100, 1, 1, tzinfo=UTC), sender="192.0.2.1")
HOST = {"name": "a", "num_procs": 2}
CASES = [
    ({"bootReport": {"host": HOST}}, "opencue/boot"),
    ({"host_report": {"host": HOST}}, "opencue/status"),
    ({"frameCompleteReport": {"host": HOST, "frame": {"frameId": "f"}}}, "opencue/completion"),
    ({"host": HOST}, "opencue/status"),
    ({"host": HOST, "frame": {"frame_id": "f"}}, "opencue/completion"),
    ({"type": "wq_master", "name": "a", "port": 1, "tasks_waiting": 1}, "taskvine"),
    ({"type": "chirp", "name": "a", "port": 1}, "taskvine"),
    ({"type": "UPDATED", "data": {"name": "a", "state": "ready", "status": {}}}, "gpustack"),
    ({"name": "a", "state": "ready", "status": None}, "gpustack"),
    ({"name": "a", "hostname": "a", "state": "pending"}, "gpustack"),
    ({"name": "a", "state": "ready", "heartbeat_time": "2025-01-01"}, "gpustack"),
    ({"pagination": {}}, "gpustack"),
    ({"_id": "_design/jobs"}, "wmcore"),
    ({"id": "1", "outcome": "failed", "steps": [{"name": "compile"}]}, "jobs"),
    ({"outcome": "succeeded", "cores": 2}, "jobs"),
    ({"id": "1", "outcome": "running"}, "frames"),
    ({"id": "1", "rss_bytes": 5}, "frames"),
    ({"id": "1", "worker": "a", "cores": 2, "devices": ["cuda:0"]}, "frames"),
    ({"name": "q", "tasks_running": 1, "workers": 2}, "queues"),
    ({"name": "q", "demand": {"cores": 1}}, "queues"),
    ({"name": "a", "cores": 8}, "workers"),
    ({"name": "a", "cores": {"total": 8}, "devices": []}, "workers"),
    ({"name": "a", "state": "ready", "devices": []}, "workers"),
    ({"name": "a", "state": "offline", "labels": {}}, "workers"),
    ({"name": "a", "devices": [{"key": "cuda:0"}]}, "devices"),
    ({"name": "a", "state": "ready", "cpus": 64}, None),
    ({"type": "Node", "metadata": {}}, None),
    ({"type": ["vine_manager"], "outcomes": {}}, None),
    ({}, None),
    # A bare boot report reads as the status of an idle host.
    *(
        (json.loads((EXAMPLES / route.examples / "example.json").read_text()), name.replace("/boot", "/status"))
        for name, route in INGEST_ROUTES.items()
    ),
]
each_case = pytest.mark.parametrize(("report", "route"), CASES, ids=[f"{n}-{case[1]}" for n, case in enumerate(CASES)])


def read(route, report):
    return INGEST_ROUTES[route].read(json.dumps(report).encode(), CONTEXT)


@each_case
def test_the_server_and_the_client_name_the_same_route(report, route):
    assert (route_of(report), client.route_of(report)) == (route, route)


@each_case
def test_that_route_takes_it_and_another_points_there(report, route):
    if route:
        assert read(route, report).rejected == []
    [rejection] = read("opencue/completion" if route == "wmcore" else "wmcore", report).rejected
    assert rejection.code == "wrong_route"
    assert rejection.reason.partition("/v1/ingest/")[2] == (route or "")


def test_a_mere_hint_among_unknown_keys_rejects_nothing():
    batch = read("workers", {"name": "a", "cores": 8, "type": "gpu", "port": 22, "_id": "x"})
    assert (len(batch.reports), [warning.code for warning in batch.warnings]) == (1, ["unknown_key"] * 3)


@pytest.mark.parametrize("kind", binary.MESSAGES)
@pytest.mark.parametrize("is_in_request", [False, True])
def test_both_tell_the_kind_of_a_binary_report(kind, is_in_request):
    example = json.loads((EXAMPLES / f"opencue-{kind}" / "example.json").read_text())
    body = json_format.ParseDict(example, getattr(report_pb2, binary.MESSAGES[kind])()).SerializeToString()
    if is_in_request:
        body = BytesValue(value=body).SerializeToString()  # Like each kind of request, it has only field 1.
    assert client.route_of_protobuf(body) == f"opencue/{kind}"
    assert [list(binary.decode(body, other)) for other in binary.MESSAGES] == [[binary.REQUEST_FIELDS[kind]]] * 3
