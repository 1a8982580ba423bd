"""The OpenAPI document, made from the routes' declarations. `python -m api.openapi` prints it.

The schemas are msgspec's: Litestar's own generator drops descriptions and constraints, and cannot see bodies and
parameters that a route reads itself.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from api import parameters, problems, tables
from api.endpoints import JSON, Endpoint
from api.parameters import Declared
from api.routes import ENDPOINTS
from api.routes.service import version
from models.records import JsonObject
from models.replies import IngestProblem, Problem

EXAMPLES = Path(__file__).parent.parent / "openapi" / "examples"

_REFERENCE = "#/components/schemas/{name}"
_TEXT_TYPES = {".txt": "text/plain", ".html": "text/html", ".xml": "application/xml"}
_STRING = {"type": "string"}
_DESCRIPTION = """What is free now in a mixed compute fleet, how well its GPUs are used, and who used what.

To try it, send an example under **Ingest**, then ask under **Now** and **History**.

Times are RFC 3339 in UTC, sizes bytes, durations seconds, and percentages 0-100. Unknown is `null`, never 0.
An unknown or empty parameter is a 400. Clients must accept new keys, and new values of `state`, `outcome`,
`kind`, `source` and `code`."""
_TAGS = {
    "Ingest": "Reports, as their systems really send them.",
    "Now": "Answers about one moment, at most 1 s old. Each has an `ETag`, and can be long-polled with `wait`.",
    "History": "Answers over time, in steps made of 5-minute slots.",
    "Jobs": "Attempts, running and finished.",
    "Findings": "What needs a person's attention.",
    "Removal": "Retiring workers and deleting reports.",
    "Service": "Status, health and metrics.",
}
_GUARDED_ERRORS = {
    401: "A token is needed, or the one given is unknown.",
    403: "The token lacks the scope or the pool; or no token exists, and the request is not a direct local one.",
    503: "The database is away, the server is overloaded, or a query ran out of time.",
}
_ETAG = {"ETag": {"description": "Changes only when the answer does.", "schema": _STRING}}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait before trying again.", "schema": {"type": "integer"}}}


@cache
def document() -> bytes:
    paths: dict[str, JsonObject] = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint)
    content = {
        "openapi": "3.1.0",
        "info": {"title": "Fleetgauge", "version": version(), "description": _DESCRIPTION},
        "tags": [{"name": name, "description": text} for name, text in _TAGS.items()],
        "paths": paths,
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "From `fleetgauge token create`."}
            },
        },
    }
    return msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n"


def _schemas() -> JsonObject:
    bodies = [endpoint.body for endpoint in ENDPOINTS if endpoint.body]
    types = [Problem, IngestProblem, *(one.reply for one in ENDPOINTS), *(body.shape for body in bodies)]
    _, schemas = msgspec.json.schema_components(list(filter(None, types)), ref_template=_REFERENCE)
    for name, schema in schemas.items():
        if name.endswith("Input"):
            # An unknown key draws a warning, not an error.
            schema.pop("additionalProperties", None)
        else:
            # A reply always has every key.
            schema["required"] = list(schema["properties"])
            for member in schema["properties"].values():
                member.pop("default", None)
    sources = [_source_schema(body.examples) for body in bodies if body.shape is None]
    return dict(sorted((schemas | {schema["title"]: schema for schema in sources}).items()))


def _source_schema(folder: str) -> JsonObject:
    schema: JsonObject = msgspec.json.decode((EXAMPLES / folder / "schema.json").read_bytes())
    schema.pop("$schema", None)
    return schema


def _reference(name: str) -> JsonObject:
    return {"$ref": _REFERENCE.format(name=name)}


def _operation(endpoint: Endpoint) -> JsonObject:
    scope = f"\n\nNeeds the scope `{endpoint.scope}`." if endpoint.scope else ""
    operation: JsonObject = {
        "operationId": endpoint.operation_id,
        "tags": [endpoint.tag],
        "summary": endpoint.summary,
        "description": endpoint.description + scope,
        # The empty alternative is a local request while no token exists.
        "security": [{"token": []}, {}] if endpoint.scope else [],
        "x-scope": endpoint.scope,
        "parameters": list(_parameters(endpoint)),
        "requestBody": _request_body(endpoint),
        "responses": _responses(endpoint),
    }
    return {key: value for key, value in operation.items() if value is not None}


def _parameters(endpoint: Endpoint) -> Iterator[JsonObject]:
    if "{id}" in endpoint.path:
        yield {"name": "id", "in": "path", "required": True, "description": "From `/v1/jobs`.", "schema": _STRING}
    declared = parameters.declared(endpoint.query)
    for name, one in declared.items():
        yield _query_parameter(name, one)
    if "wait" in declared:
        description = "The `ETag` of an answer that the caller has."
        yield {"name": "If-None-Match", "in": "header", "description": description, "schema": _STRING}


def _query_parameter(name: str, declared: Declared) -> JsonObject:
    parameter = declared.parameter
    schema: JsonObject = {"type": "array", "items": parameter.schema} if parameter.gather else dict(parameter.schema)
    if isinstance(declared.default, bool) or (declared.default and isinstance(declared.default, str | int)):
        schema["default"] = declared.default
    described: JsonObject = {"name": name, "in": "query", "description": parameter.description, "schema": schema}
    if declared.is_required:
        described["required"] = True
    if parameter.is_comma_list:
        described["explode"] = False
    if parameter.example is not None:
        described["example"] = parameter.example
    return described


def _request_body(endpoint: Endpoint) -> JsonObject | None:
    if (body := endpoint.body) is None:
        return None
    report = _reference(body.shape.__name__ if body.shape else _source_schema(body.examples)["title"])
    content: JsonObject = {JSON: {"schema": {"anyOf": [report, {"type": "array", "items": report}]}, "examples": {}}}
    for file in sorted((EXAMPLES / body.examples).iterdir(), key=lambda file: (file.stem != "example", file.name)):
        if file.name == "schema.json":
            continue
        text = file.read_text("utf-8")
        value: Any = msgspec.json.decode(text) if file.suffix == ".json" else text
        media = content.setdefault(_TEXT_TYPES.get(file.suffix, JSON), {"schema": _STRING, "examples": {}})
        media["examples"][file.stem] = {"summary": file.stem.replace("-", " ").capitalize(), "value": value}
    content["application/x-ndjson"] = {"schema": {"type": "string", "description": "One JSON report per line."}}
    if body.binary:
        content[body.binary] = {"schema": {"type": "string", "format": "binary"}}
    return {"required": True, "description": "The form is found from the bytes.", "content": content}


def _responses(endpoint: Endpoint) -> JsonObject:
    declared = parameters.declared(endpoint.query)
    reply = endpoint.reply
    content: JsonObject = (
        {JSON: {"schema": _reference(reply.__name__)}} if reply else {"text/plain": {"schema": _STRING}}
    )
    success = {"description": reply.__doc__ if reply else "Prometheus's text format.", "content": content}
    responses: dict[int, JsonObject] = {200: success}
    errors = {400: "A parameter is unknown, empty or wrong.", **(_GUARDED_ERRORS if endpoint.scope else {})}
    if "format" in declared:
        content[tables.MEDIA_TYPE] = {"schema": _STRING}
        errors[422] = "The CSV would pass 100,000 rows."
    if "wait" in declared:
        success["headers"] = _ETAG
        responses[304] = {"description": "The answer is still the one in `If-None-Match`.", "headers": _ETAG}
        errors[429] = "Too many long polls are being held."
    for status, description in (errors | dict(endpoint.errors)).items():
        problem = IngestProblem if endpoint.body and status == 422 else Problem
        schema = _reference(problem.__name__)
        responses[status] = {"description": description, "content": {problems.MEDIA_TYPE: {"schema": schema}}}
        if status in (429, 503):
            responses[status]["headers"] = _RETRY_AFTER
    return {str(status): responses[status] for status in sorted(responses)}


if __name__ == "__main__":
    sys.stdout.buffer.write(document())
