"""Finding which of the catalog's forms a body is in."""

import re
import zlib
from typing import Any

from models import limits
from models.errors import InputError, TooLargeError
from models.reading.bodies import to_text
from models.sources.taskvine import jx, pages

_COMPRESSED = b"\x1a"
_UPDATE_BYTES = 2**20  # The catalog's own limit.
_HTTP_FAILURE = re.compile(r"\s*+HTTP/[0-9.]{1,3} ([45][0-9][0-9])\b")
_HTML = re.compile(r"^[ \t]*+<(?:!doctype html|html|head|body|center|table|tr)\b", re.IGNORECASE | re.MULTILINE)
_JSON_FIRST = re.compile(r'[\s\[]*+\{\s*+"')
_JSON_LINE = re.compile(r"^[ \t\ufeff\x1e]*+[{\[]", re.MULTILINE)
# Every record has a type, and only JSON quotes the key.
_TYPE_ROW = re.compile(r"^[ \t|*]*+type\b[\s|:*]++\w++[ \t|]*+$", re.MULTILINE)


def catalog_records(body: bytes) -> list[Any]:
    if body.startswith(_COMPRESSED):
        body = _inflate_update(body[1:])
    text = to_text(body).replace("\0", "")
    if failure := _HTTP_FAILURE.match(text):
        raise InputError(f"the body is a saved HTTP response with status {failure[1]}, not a catalog record")
    # Among saved JSON records, HTML is only the error page of one failed request.
    if _HTML.search(text) and not _JSON_FIRST.match(text):
        _check_size(text, "<,[{")
        return pages.from_html(text)
    # Browsers copy the padding of table cells as no-break spaces.
    if _TYPE_ROW.search(spaced := text.replace("\xa0", " ")):
        _check_size(text, "\n,[{")
        return pages.from_text(spaced)
    if text.strip() and not _JSON_LINE.search(text):
        raise InputError(
            f"the body is not JSON, and as a page it has no row for type: it begins {text.lstrip()[:40]!r}"
        )
    return jx.records(text)


def _check_size(text: str, separators: str) -> None:
    if sum(map(text.count, separators)) > limits.TEXT_VALUES:
        raise TooLargeError(f"the page is past the limit of {limits.TEXT_VALUES} lines, tags and values")


def _inflate_update(stream: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        update = inflater.decompress(stream, _UPDATE_BYTES + 1)
    except zlib.error as error:
        raise InputError(f"the compressed update is damaged: {error}") from None
    if len(update) > _UPDATE_BYTES:
        raise TooLargeError(f"the inflated update is past the limit of {_UPDATE_BYTES} bytes")
    if not inflater.eof:
        raise InputError("the compressed update is cut short")
    if inflater.unused_data.strip(b"\0\r\n"):
        raise InputError("more data follows the compressed update: send one update per request")
    return update
