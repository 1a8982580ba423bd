"""The steps of docs/architecture.md, followed in a copy of the source, give a working route and a working source."""

import json
import shutil

import pytest
from openapi_spec_validator import validate

from clients import generate
from tests.access.tokens import ADMIN, ask, create_token
from tests.support.calls import eventually, send
from tests.support.manual import ROOT, blocks
from tests.support.servers import Server

PAGE = "docs/architecture.md"
NODE = {"beacon_id": "n1", "cpus": 48}
SCHEMA = {"title": "BeaconNode", "description": "A node.", "type": "object", "properties": {}}


@pytest.fixture(scope="module")
def extended(any_cluster, tmp_path_factory):
    copy = tmp_path_factory.mktemp("extended")
    for name in ("api", "models", "storage", "openapi"):
        shutil.copytree(ROOT / name, copy / name)
    (copy / "api/routes/notes.py").write_text(blocks(PAGE, "python", "Adding a route")[0])
    topics = copy / "api/routes/__init__.py"
    topics.write_text(topics.read_text().replace("now, ", "now, notes, "))
    (copy / "models/sources/beacon.py").write_text(blocks(PAGE, "python", "Adding a source")[0])
    (examples := copy / "openapi/examples/beacon").mkdir()
    (examples / "example.json").write_text(json.dumps(NODE))
    (examples / "schema.json").write_text(json.dumps(SCHEMA))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(copy))
        server = Server(any_cluster.create_database(), admin_token=ADMIN)
    with server:
        server.http.headers["Authorization"] = f"Bearer {ADMIN}"
        yield server


def test_a_new_route_is_guarded_strict_and_documented(extended):
    path, body = "/v1/notes/lab/node-1", {"text": "new fan"}
    assert extended.http.put(path, json=body).json() == {"pool": "lab", "worker": "node-1", "text": "new fan"}
    for reply in (extended.http.put(path, json={"text": 1}), extended.http.put(f"{path}?colour=red", json=body)):
        assert (reply.status_code, reply.headers["content-type"]) == (400, "application/problem+json")
    assert "text" in extended.http.put(path, json={"text": 1}).json()["detail"]

    def status(*token):
        secret = create_token(extended.database_url, "-".join(token), *token)
        return extended.http.put(path, json=body, headers={"Authorization": f"Bearer {secret}"}).status_code

    assert ask(extended, None, "PUT", path).status_code == 401
    assert (status("read"), status("write", "farm"), status("write", "lab")) == (403, 403, 200)

    document = extended.http.get("/openapi.json").json()
    validate(document)
    operation = document["paths"]["/v1/notes/{pool}/{worker}"]["put"]
    assert (operation["operationId"], operation["x-scope"]) == ("put_note", "write")
    assert operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("/NoteInput")
    assert document["components"]["schemas"]["NoteInput"]["additionalProperties"] is False


def test_a_new_source_shows_everywhere(extended):
    send(extended, "beacon", NODE, pool="lab")
    eventually(extended, "capacity", lambda answer: answer["groups"][0]["cores"]["total"] == 48, source="beacon")
    assert "/v1/ingest/beacon" in extended.http.post("/v1/ingest/workers", json=NODE).json()["detail"]
    assert 'reports_total{result="accepted",source="beacon"} 1' in extended.http.get("/metrics").text
    assert 'data-worker-sources="beacon gpustack ' in extended.http.get("/").text
    assert extended.http.delete("/v1/data?pool=lab&source=beacon").json()["reports"] == 1

    written = {
        path.name: text for path, text in generate.python_files(extended.http.get("/openapi.json").json()).items()
    }
    assert "def ingest_beacon(" in written["_routes.py"] and "beacon_id" in written["_ingest_routes.py"]
