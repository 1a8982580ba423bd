"""The key of an attempt. WMCore gives none that all its forms share, so it is a digest of the report."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from models import limits
from models.reading.batch import content_key
from models.reading.fields import storable
from models.records import JsonObject
from models.sources.wmcore.literals import unwrap

_WHOLE_NUMBER_WITH_POINT = re.compile(r"([0-9]++)\.0")


def report_key(content: JsonObject) -> str:
    """Equal for equal values, whatever their order, spacing and spelling. Nulls and empty sections add nothing."""
    leaves = []
    # A path is held as a running digest, so that a long key is not copied for each value below it.
    levels = [(hashlib.blake2b(digest_size=16), _children(content))]
    while levels:
        parent, children = levels[-1]
        for name, value in children:
            path = parent.copy()
            path.update(name.encode())
            if isinstance(value, dict | list):
                levels.append((path, _children(value)))
                break
            if (text := _spelling(value)) is not None:
                path.update(f"\0={text}".encode())
                leaves.append(path.digest())
        else:
            levels.pop()
    return content_key(sorted(leaves))


def _children(container: JsonObject | list[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(container, dict):
        return ((f".{_spelling(key)}", child) for key, child in container.items())
    return ((f"\0{index}", child) for index, child in enumerate(container))


def _spelling(value: Any) -> str | None:
    if isinstance(value, str):
        text = " ".join(storable(unwrap(value)).split())
        if whole := _WHOLE_NUMBER_WITH_POINT.fullmatch(text):
            return whole[1]
        # Normalising a long run of accents takes quadratic time.
        return unicodedata.normalize("NFC", text) if len(text) <= limits.NAME_LENGTH else text
    if isinstance(value, float):
        # JSON has only null for nan and inf, and many of its tools rewrite 2.0 as 2.
        return str(int(value) if value.is_integer() else value) if math.isfinite(value) else None
    return None if value is None else str(value)
