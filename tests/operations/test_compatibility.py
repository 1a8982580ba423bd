"""This code against what each release recorded."""

import asyncio
import json
from zipfile import ZipFile

import pytest

from storage import schema
from storage.backup import restore
from tests.operations.common import compress, differences, succeed, value
from tests.operations.openapi_changes import breaking_changes
from tests.operations.record_release import OPENAPI, RELEASES, TOKEN
from tests.support.calls import get, refresh

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def published():
    return json.loads((OPENAPI / "openapi.json").read_text())


def released_migrations(release):
    with ZipFile(release / "backup.zip") as backup:
        return json.loads(backup.read("manifest.json"))["migrations"]


def restored(release, url):
    succeed("restore", release / "backup.zip", database_url=url)


def left_by_the_release(release, url):
    """At the release's own schema, and compressed in its layout."""
    its_own = schema.migrations()[: len(released_migrations(release))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "migrations", lambda: its_own)
        asyncio.run(restore(url, release / "backup.zip"))
    compress(url)
    assert value(url, "SELECT count(*) FROM migrations") == len(its_own)


@each_release
@pytest.mark.parametrize("make", [restored, left_by_the_release])
def test_its_database_opens_with_the_same_answers(release, make, database_url, start_server):
    make(release, database_url)
    server = start_server(database_url)
    server.http.headers["Authorization"] = f"Bearer {TOKEN}"
    for route, parameters, body in lines(release / "requests.jsonl"):
        result = server.http.post(f"/v1/ingest/{route}", params=parameters, content=body).json()
        assert result["duplicates"] and not result["accepted"], route
    refresh(server)
    for path, parameters, answer in lines(release / "answers.jsonl"):
        assert list(differences(answer, get(server, path, **parameters), path)) == []


@each_release
def test_its_migrations_are_unchanged(release):
    released = released_migrations(release)
    present = {str(migration.number): migration.sha256 for migration in schema.migrations()[: len(released)]}
    assert present == released, "a released migration never changes: add another"


@each_release
def test_its_api_is_not_broken(release):
    assert breaking_changes(json.loads((release / "openapi.json").read_text()), published()) == []


def test_a_changed_answer_is_noticed():
    assert list(differences({"a": [1.0, None]}, {"a": [1 + 1e-12, None], "new": 1})) == []
    for changed in ({"a": [1.001, None]}, {"a": [1.0, 0]}, {"a": [1.0]}, {}):
        assert list(differences({"a": [1.0, None]}, changed))


GONE = object()
CAPACITY, INGEST = ("paths", "/v1/capacity", "get"), ("paths", "/v1/ingest/workers", "post")
JOB, INPUT = (("components", "schemas", name) for name in ("Job", "WorkerInput"))
TEXT_OR_NULL = {"anyOf": [{"type": "string"}, {"type": "null"}]}
BREAKING = {
    "is gone": (("paths", "/v1/usage"), GONE),
    "changed its operationId": ((*CAPACITY, "operationId"), "capacity"),
    "needs a higher scope": ((*CAPACITY, "x-scope"), "admin"),
    "parameter at in query is gone": ((*CAPACITY, "parameters", "at", "name"), "as_of"),
    "requires pool": ((*CAPACITY, "parameters", "pool", "required"), True),
    "spells group_by": ((*CAPACITY, "parameters", "group_by", "explode"), True),
    "lost values": ((*CAPACITY, "parameters", "source", "schema", "items", "enum"), ["native"]),
    "changed its default": ((*CAPACITY, "parameters", "format", "schema", "default"), "csv"),
    "no longer takes string": ((*CAPACITY, "parameters", "at", "schema"), {"type": "integer"}),
    "changed its maxLength": ((*CAPACITY, "parameters", "at", "schema", "maxLength"), 5),
    "changed its const": ((*CAPACITY, "parameters", "at", "schema", "const"), "now"),
    "no longer replies 304": ((*CAPACITY, "responses", "304"), GONE),
    "text/csv is gone": ((*CAPACITY, "responses", "200", "content", "text/csv"), GONE),
    "ETag is gone": ((*CAPACITY, "responses", "200", "headers"), GONE),
    "application/x-ndjson is gone": ((*INGEST, "requestBody", "content", "application/x-ndjson"), GONE),
    ".labels is gone": ((*INPUT, "properties", "labels"), GONE),
    ".cores is now required": ((*INPUT, "required"), ["name", "cores"]),
    ".project is gone": ((*JOB, "properties", "project"), GONE),
    ".pool may now be null": ((*JOB, "properties", "pool"), TEXT_OR_NULL),
    ".exit_code may now be number": ((*JOB, "properties", "exit_code"), {"type": "number"}),
    ".id may now be absent": ((*JOB, "required"), []),
}
HARMLESS = {
    "a route": (("paths", "/v1/new"), {"get": {"responses": {}}}),
    "prose": ((*CAPACITY, "description"), "Other words."),
    "an error": ((*CAPACITY, "responses", "418"), {}),
    "a parameter": ((*CAPACITY, "parameters"), lambda old: [*old, {"name": "new", "in": "query", "schema": {}}]),
    "a choice": ((*CAPACITY, "parameters", "source", "schema", "items", "enum"), lambda old: [*old, "slurm"]),
    "a wider input": ((*CAPACITY, "parameters", "at", "schema"), TEXT_OR_NULL),
    "an input field": ((*INPUT, "properties", "new"), TEXT_OR_NULL),
    "a reply field": ((*JOB, "properties", "new"), TEXT_OR_NULL),
    "a reply that is never null": ((*JOB, "properties", "project"), {"type": "string"}),
}


def edited(place, change):
    document = node = published()
    for key in place[:-1]:
        node = next(one for one in node if one["name"] == key) if isinstance(node, list) else node[key]
    if change is GONE:
        del node[place[-1]]
    else:
        node[place[-1]] = change(node[place[-1]]) if callable(change) else change
    return document


@pytest.mark.parametrize("message", BREAKING)
def test_a_breaking_edit_is_caught(message):
    assert any(message in change for change in breaking_changes(published(), edited(*BREAKING[message])))


def test_a_renamed_schema_is_caught():
    renamed = json.dumps(published()).replace('/Capacity"', '/Totals"').replace('"Capacity": {', '"Totals": {')
    [change] = breaking_changes(published(), json.loads(renamed))
    assert change.endswith("is no longer named Capacity")


@pytest.mark.parametrize("addition", HARMLESS)
def test_a_harmless_edit_passes(addition):
    assert breaking_changes(published(), edited(*HARMLESS[addition])) == []
