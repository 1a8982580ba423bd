"""The key of an attempt. WMCore gives none that all its forms share, so it is a digest of the report."""

import hashlib
import math
import re
import unicodedata
from typing import Any

from models import limits
from models.sources.batch import content_key
from models.sources.fields import storable
from models.sources.wmcore.literals import unwrap

_WHOLE_NUMBER_WITH_POINT = re.compile(r"([0-9]++)\.0")


def report_key(content: Any) -> str:
    """Equal for equal values, whatever their order, spacing and spelling. Nulls and empty sections add nothing."""
    leaves = []
    # A path is held as a running digest, so that a long key is not copied for each value below it.
    pending = [(hashlib.blake2b(digest_size=16), content)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict):
            children = [(f".{_spelling(key)}", child) for key, child in value.items()]
        elif isinstance(value, list):
            children = [(f"\0{index}", child) for index, child in enumerate(value)]
        else:
            if (text := _spelling(value)) is not None:
                path.update(f"\0={text}".encode())
                leaves.append(path.digest())
            continue
        for name, child in children:
            child_path = path.copy()
            child_path.update(name.encode())
            pending.append((child_path, child))
    return content_key(sorted(leaves))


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
