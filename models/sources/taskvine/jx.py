"""JX, the dialect of JSON that cctools prints."""

import json
import re
from typing import Any

from models.reading.documents import json_reports_in_text
from models.records import JsonObject

# An escaped backslash is matched too, so that what follows it is not taken for an escape.
_ODD_ESCAPE = re.compile(r"\\\\|\\'|(?:\\uffffff[89a-f][0-9a-f])++")
_STRING_OR_C_FLOAT = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|-?\b(nan|inf)\b')


def records(text: str) -> list[Any]:
    """One record, an array of them, or one after another."""
    return json_reports_in_text(_as_json(text), _DECODER)


def value(text: str) -> Any:
    """One value, or the text itself if it is none."""
    try:
        return _DECODER.decode(_as_json(text))
    except (ValueError, RecursionError):
        return text


def _first_key_wins(pairs: list[tuple[str, Any]]) -> JsonObject:
    return dict(reversed(pairs))


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_first_key_wins)


def _as_json(text: str) -> str:
    text = _ODD_ESCAPE.sub(_repair_escape, text)
    if "nan" in text or "inf" in text:
        text = _STRING_OR_C_FLOAT.sub(lambda match: "NaN" if match[1] else match[0], text)
    return text


def _repair_escape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape.startswith("\\u"):
        # Each byte of a UTF-8 character is printed as a negative 32-bit number.
        return bytes.fromhex(escape.replace("\\uffffff", "")).decode("utf-8", "replace")
    return "'" if escape == "\\'" else escape
