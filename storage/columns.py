"""Rows as one array for each column.

The driver would test each value for being an array itself, which costs more than the database spends on the row.
So a column travels as the text of an array, which is nearly its JSON. Only bytes go as they are.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from storage.database import Connection

_ARRAY_PARAMETER = re.compile(r"(\$\d+)(?=::(?!bytea)\w+\[\])")
_to_json = msgspec.json.Encoder().encode


async def fetch_by_columns(connection: Connection, statement: str, rows: Sequence[Sequence[Any]]) -> list[Any]:
    """Run a statement that takes one array for each column, unless there are no rows."""
    return await connection.fetch(_taking_text(statement), *map(_argument, zip(*rows, strict=True))) if rows else []


@cache
def _taking_text(statement: str) -> str:
    return _ARRAY_PARAMETER.sub(r"\1::text", statement)


def _argument(column: tuple[Any, ...]) -> str | tuple[bytes, ...]:
    if isinstance(column[0], bytes):
        return column
    listed = _to_json(column).decode()
    # Only text has escapes, and JSON's are not those of an array.
    elements = ",".join(map(_quoted, column)) if "\\" in listed else listed[1:-1]
    return f"{{{elements}}}"


def _quoted(text: str | None) -> str:
    return "null" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
