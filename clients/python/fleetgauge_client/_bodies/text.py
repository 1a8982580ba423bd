"""From bytes to text, and from text to the reports in it. Each report keeps its own spelling."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,\ufeff\x00\x1a\x1e]*")
_OPENING = re.compile(r'\{|\[\s*[{\[\]"]')
# What TaskVine prints that JSON lacks.
_DIALECT = re.compile(r"\\\\|\\'|(?<=[:,\[ ])-?(?:nan|inf)\b")
_PRINTED_STEPS = re.compile(r"^.{0,100}?FrameworkJobReport\.steps = ", re.MULTILINE)
_PRINTED_GAP = re.compile(r"(?<=\n\n)(?=.{0,100}?FrameworkJobReport\.)")
_XML_END = re.compile(r"(?<=</FrameworkJobReport>)\s*(?=<(?:\?xml|FrameworkJobReport\b))")


class Broken(NamedTuple):
    """In place of the value of a line that is not JSON."""

    reason: str


class Prose(NamedTuple):
    """In place of the value of a line that shows no sign of JSON. It may still be all that is left of a report."""

    number: int
    line: str

    def warning(self, is_above_all: bool) -> str | None:
        """In the server's words. A title draws none."""
        if not is_above_all:
            start = self.line[:40]
            return f"line {self.number} is not a JSON report, and is ignored up to the next one: it has {start!r}"
        if self.line.rstrip(" \t,").endswith("}"):
            return "the text above the first report is ignored, but ends as a report would"
        return None


def to_text(body: bytes) -> str:
    """As the server reads it."""
    from bs4.dammit import UnicodeDammit  # Here, since it is slow to load and many processes never need it.

    if not body:
        return ""  # The library would log it as undecodable.
    text = UnicodeDammit(body, user_encodings=[json.detect_encoding(body), "cp1252", "latin-1"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def json_reports(text: str, first_line: int = 1) -> list[tuple[str, Any]]:
    """The text and value of each report (one, an array, or one after another) and line of Prose. Or ValueError."""
    try:
        return list(_scan(text, text, first_line))
    except ValueError:
        # The repair keeps every position, so that the original text can be cut by it.
        repaired = _DIALECT.sub(lambda match: "__" if match[0][0] == "\\" else "NaN".rjust(len(match[0])), text)
        if repaired == text:
            raise
        return list(_scan(repaired, text, first_line))


def is_one_per_line(text: str) -> bool:
    lines = [line for line in (line.strip(" \t\ufeff\x1e") for line in text.split("\n", 1000)[:1000]) if line]
    whole = sum(line.startswith("{") and line.endswith("}") for line in lines)
    # A line that only opens or closes brackets belongs to a document that spans lines.
    return len(lines) > 1 and whole * 2 >= len(lines) and lines[0][0] != "[" and all(x[0] not in "]}" for x in lines)


def json_lines(text: str, first_line: int) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), first_line):
        try:
            yield from json_reports(line, number)
        except ValueError as error:
            yield line, Broken(f"line {number} is not valid JSON: {getattr(error, 'msg', error)}")


def wmcore_reports(text: str) -> list[str]:
    """Printed or XML job reports, cut only where it is certain that one ends."""
    count = len(_PRINTED_STEPS.findall(text))
    if not count:
        return _XML_END.split(text)
    opening = re.search(r"^.*?FrameworkJobReport\.(?:section_\(.*|[^ \n]* = )", text, re.MULTILINE)
    for cut in (_PRINTED_GAP, re.compile(f"(?m)^(?={re.escape(opening[0] if opening else text[:100])})")):
        pieces = [piece for piece in cut.split(text) if "FrameworkJobReport." in piece]
        if all(len(_PRINTED_STEPS.findall(piece)) == 1 for piece in pieces):
            return pieces
    return [text]


def _scan(text: str, original: str, first_line: int) -> Iterator[tuple[str, Any]]:
    position, in_array = 0, False
    number, counted_to = first_line, 0
    while (position := _after_gap(text, position)) < len(text):
        if in_array and text[position] == "]":
            position, in_array = position + 1, False
        elif not in_array and not _OPENING.match(text, position):
            end = text.find("\n", position) % (len(text) + 1)
            if text.find('":', position, end) >= 0:
                raise json.JSONDecodeError("a report does not begin with a brace", text, position)
            number, counted_to = number + text.count("\n", counted_to, position), position
            line = original[position:end]
            yield line, Prose(number, line)
            position = end
        elif not in_array and text[position] == "[":
            position, in_array = position + 1, True
        else:
            try:
                value, end = _DECODER.raw_decode(text, position)
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                before = text[max(error.pos - 200, 0) : error.pos]
                if text.startswith(("]", "}"), error.pos) and before.rstrip().endswith(","):
                    raise json.JSONDecodeError("a trailing comma stands before the bracket", text, error.pos) from None
                raise
            yield original[position:end], value
            position = end
    if in_array:
        raise ValueError("the array is cut short")


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
