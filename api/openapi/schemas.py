"""The schemas of replies and typed bodies. They are msgspec's: Litestar's drop descriptions and constraints."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from litestar import Response
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from models.records import JsonObject
from models.replies import Problem

_REFERENCE = "#/components/schemas/{name}"


def reference(name: str) -> JsonObject:
    return {"$ref": _REFERENCE.format(name=name)}


def reply_type(handler: HTTPRouteHandler) -> type[Struct] | None:
    returned = handler.parsed_fn_signature.return_type
    if returned.is_subclass_of(Response) and returned.inner_types:
        returned = returned.inner_types[0]
    return returned.annotation if returned.is_subclass_of(Struct) else None


def of_handlers(handlers: Iterable[HTTPRouteHandler]) -> JsonObject:
    """A type that callers send has a name that ends in Input."""
    types = [Problem, *(one for handler in handlers for one in _types_of(handler) if one)]
    _, schemas = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    for name, schema in schemas.items():
        if not name.endswith("Input"):
            # A reply always has every key.
            schema["required"] = list(schema["properties"])
            for member in schema["properties"].values():
                member.pop("default", None)
    return dict(sorted(schemas.items()))


def of_report(shape: type[Struct]) -> JsonObject:
    """The schemas of one of our own reports, in which an unknown key draws a warning and not an error."""
    _, schemas = msgspec.json.schema_components([shape], ref_template=_REFERENCE)
    for schema in schemas.values():
        schema.pop("additionalProperties", None)
    return schemas


def _types_of(handler: HTTPRouteHandler) -> Iterator[Any]:
    yield reply_type(handler)
    yield from (spec.data_container for spec in (handler.responses or {}).values())
    if body := handler.parsed_fn_signature.parameters.get("data"):
        yield body.annotation
