"""Python 2 and 3 literals as JSON values. Nothing is evaluated: `ast` takes neither `nan` nor `5L`, and can crash."""

import re
from collections.abc import Iterator
from typing import Any

_DEPTH = 32
_TOKEN = re.compile(r"""[ub]?'(?:[^'\\]++|\\.)*+'?|[ub]?"(?:[^"\\]++|\\.)*+"?|[\w.+-]++|[^\s,:]""")
_NUMBER = re.compile(r"(-?[0-9]{1,40})L?|[-+]?(?:[0-9]++\.?[0-9]*+(?:e[-+]?[0-9]++)?|nan|inf)")
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U(000[0-9a-f]{5})|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_CONSTANTS = {"None": None, "True": True, "False": False}
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


def parse(text: str) -> Any:
    """The value that `text` spells, or the text itself if it spells none."""
    tokens = (match[0] for match in _TOKEN.finditer(text))
    try:
        value = _value(next(tokens, ""), tokens, _DEPTH)
    except ValueError:
        return text
    return text if next(tokens, None) else value


def unwrap(value: Any) -> Any:
    """Undo `str(b"...")`, which WMCore's move to Python 3 applied to some values, at times twice."""
    for _ in range(4):
        if not (isinstance(value, str) and len(value) > 2 and value[:2] in ("b'", 'b"') and value[-1] == value[1]):
            break
        value = value[2:-1]
    return value


def _value(token: str, tokens: Iterator[str], depth: int) -> Any:
    if token in _CONSTANTS:
        return _CONSTANTS[token]
    if token in _CLOSERS and depth:
        items = []
        while (inner := next(tokens, "")) != _CLOSERS[token]:
            items.append(_value(inner, tokens, depth - 1))
        return _mapping(items) if token == "{" else items
    if number := _NUMBER.fullmatch(token):
        return int(number[1]) if number[1] else float(token)
    quoted = token.lstrip("ub")
    if len(quoted) > 1 and quoted[0] == quoted[-1] and quoted[0] in "'\"":
        return _string(quoted[1:-1], is_bytes=token[0] == "b")
    raise ValueError("not a literal")


def _mapping(items: list[Any]) -> dict[str, Any]:
    # Spelling out nested keys would double their backslashes at every level.
    if any(isinstance(key, list | dict) for key in items[::2]):
        raise ValueError("a key is a container")
    return {str(key): value for key, value in zip(items[::2], items[1::2], strict=True)}


def _string(escaped: str, is_bytes: bool) -> str:
    text = _ESCAPE.sub(_unescape, escaped)
    return text.encode("latin-1", "replace").decode("utf-8", "replace") if is_bytes else text


def _unescape(match: re.Match[str]) -> str:
    if code := match[1] or match[2] or match[3]:
        return chr(int(code, 16))
    return _ESCAPED.get(match[4], match[4])
