"""From the bytes of a body to text and JSON values, however they were saved or pasted."""

import codecs
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from models import limits
from models.errors import InputError, TooLargeError

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_MEMBERS = 10_000
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# A bracket that opens JSON, unlike one in a title such as "[host 7] report".
_JSON_START = re.compile(r'^[ \t\ufeff]*(?:\{\s*["}]|\[\s*[{\]])', re.MULTILINE)
_NEXT_REPORT = re.compile(r"^\ufeff?[{\[]", re.MULTILINE)
_SEPARATORS = re.compile(r"[\s,\ufeff\x00\x1a\x1e]*")
_PLAIN_DECODER = json.JSONDecoder(strict=False)


class BrokenReport(msgspec.Struct):
    """Stands for a report that is not JSON, among others that are."""

    reason: str


def inflate(body: bytes) -> bytes:
    """Undo gzip, if the bytes say that it is there."""
    if not body.startswith(_GZIP_MAGIC):
        return body
    parts: list[bytes] = []
    room = limits.BODY_BYTES
    inflater = zlib.decompressobj(31)
    members = 1
    # Fed in pieces, since each member's end copies all the input that follows it.
    for offset in range(0, len(body), 2**16):
        piece = body[offset : offset + 2**16]
        while piece:
            if inflater.eof:
                if not (piece := piece.lstrip(b"\0")):
                    break
                if (members := members + 1) > _GZIP_MEMBERS:
                    raise TooLargeError(f"the gzip body is past the limit of {_GZIP_MEMBERS} members")
                inflater = zlib.decompressobj(31)
            try:
                parts.append(inflater.decompress(piece, room + 1))
            except zlib.error as error:
                raise InputError(f"the gzip body is damaged: {error}") from None
            if (room := room - len(parts[-1])) < 0:
                raise TooLargeError(f"the inflated body is past the limit of {limits.BODY_BYTES} bytes")
            piece = inflater.unused_data
    if not inflater.eof:
        raise InputError("the gzip body is cut short")
    return b"".join(parts)


def to_text(body: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, without a BOM and with LF line ends."""
    encoding = next((name for bom, name in _BOMS if body.startswith(bom)), None)
    if encoding is None and len(body) >= 4 and body[:4].count(0) == 2:
        encoding = "utf-16-le" if body[1] == body[3] == 0 else "utf-16-be" if body[0] == body[2] == 0 else None
    if encoding:
        text = body.decode(encoding, "replace")
    else:
        try:
            text = body.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = body.decode("utf-8-sig", "replace")
            # With no valid multi-byte character anywhere, it is a legacy encoding and not damaged UTF-8.
            if text.replace("\ufffd", "").isascii():
                text = body.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def json_reports(body: bytes) -> list[Any]:
    """Split a body that holds one JSON report, an array of them, or one after another."""
    _check_value_count(body.count(b",") + body.count(b"[") + body.count(b"{"))
    try:
        document = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return json_reports_in_text(to_text(body))
    return document if isinstance(document, list) else [document]


def json_reports_in_text(text: str, decoder: json.JSONDecoder = _PLAIN_DECODER) -> list[Any]:
    """The forgiving path: takes bare NaN, and skips lines of prose above and below the JSON."""
    _check_value_count(text.count(",") + text.count("[") + text.count("{"))
    if not text.strip():
        raise InputError("the body is empty")
    start = _JSON_START.search(text)
    if start is None:
        raise InputError(f"the body is not JSON: it begins {text.lstrip()[:40]!r}")
    reports: list[Any] = []
    # A first line that opens a bracket is a damaged report, not a title.
    position = 0 if text.lstrip().startswith(("{", '["')) else start.start()
    for document in _documents(text, position, decoder):
        reports.extend(document if isinstance(document, list) else [document])
        check_report_count(len(reports))
    if reports and all(isinstance(report, BrokenReport) for report in reports):
        raise InputError(reports[0].reason)
    return reports


def check_report_count(count: int) -> None:
    if count > limits.REPORTS_PER_REQUEST:
        raise TooLargeError(f"the body is past the limit of {limits.REPORTS_PER_REQUEST} reports per request")


def _check_value_count(count: int) -> None:
    if count > limits.JSON_VALUES:
        raise TooLargeError(f"the body is past the limit of {limits.JSON_VALUES} JSON values")


def _documents(text: str, position: int, decoder: json.JSONDecoder) -> Iterator[Any]:
    by_line = _is_one_per_line(text, position)
    line, counted = 1, 0
    while (position := _skip_separators(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        line_end = text.find("\n", position) % (len(text) + 1)
        if text[position] not in "{[":
            if '":' in text[position:line_end]:
                yield BrokenReport(f"line {line} is not valid JSON: it does not begin with a brace")
            position = line_end
            continue
        try:
            if by_line and position == text.rfind("\n", max(position - 1, 0), position) + 1:
                # Decoding the line alone keeps the cost of an error independent of the size of the body.
                document, length = decoder.raw_decode(text[position:line_end])
                position += length
            else:
                document, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise TooLargeError("the JSON is nested too deeply: the limit is 500 levels") from None
        except ValueError as error:
            if not by_line:
                raise InputError(f"the body is not valid JSON: {error}") from None
            document = BrokenReport(f"line {line} is not valid JSON: {getattr(error, 'msg', error)}")
            position = line_end
        yield document


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def _is_one_per_line(text: str, position: int) -> bool:
    """Whether reports stand one to a line, so that a broken one ends where its line does."""
    lines = [line for line in text[position:].split("\n") if line.strip()]
    opening = sum(1 for line in lines if _NEXT_REPORT.match(line) and line.rstrip().endswith("}"))
    return len(lines) > 1 and opening * 2 >= len(lines) and not lines[0].lstrip().startswith("[")
