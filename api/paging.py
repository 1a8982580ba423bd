"""Lists: in pages as JSON, whole as CSV. A cursor holds the sort key of the last item, so inserts shift nothing."""

import base64
from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct

from api import parameters, tables
from api.endpoints import Reply
from models.errors import ParameterError

_Item = TypeVar("_Item", bound=Struct)
_Key = TypeVar("_Key")

Format = Annotated[
    str, parameters.choice("`csv` gives every row at once, whatever `limit` and `cursor` say.", ("json", "csv"))
]
Limit = Annotated[int, parameters.number("The most items to list.", 1, 1000)]
Cursor = Annotated[str | None, parameters.Parameter("The `next_cursor` of the page before.", lambda value, _: value)]


def cursor_for(key: Any) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(key)).decode().rstrip("=")


def key_in(cursor: str | None, shape: type[_Key]) -> _Key | None:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(f"{cursor}=="), type=shape) if cursor else None
    except (ValueError, OverflowError):
        raise ParameterError("cursor is not a next_cursor that this route gave") from None


def page(
    items: Sequence[_Item],
    key: Callable[[_Item], tuple[str, ...]],
    query: Any,
    shape: type[_Item],
    envelope: Callable[[list[_Item], str | None], Struct],
    finish: Callable[[_Item], _Item] = lambda item: item,
) -> Reply:
    """List items that are all at hand. `query` has `format`, `limit` and `cursor`."""
    if query.format == "csv":
        return tables.of_items(shape, [finish(item) for item in sorted(items, key=key)])
    if after := key_in(query.cursor, tuple[str, ...]):
        items = [item for item in items if key(item) > after]
    first = nsmallest(query.limit, items, key=key)
    cursor = cursor_for(key(first[-1])) if len(items) > query.limit else None
    return Reply.json(envelope([finish(item) for item in first], cursor))
