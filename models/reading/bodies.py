"""From the bytes of a body to its text."""

import gzip
import io
import json
import zlib

from models import limits
from models.errors import InputError, TooLargeError

_GZIP_HEADER = b"\x1f\x8b\x08"
_GZIP_MEMBERS = 10_000


def is_gzip(body: bytes) -> bool:
    return body.startswith(_GZIP_HEADER[:2])


def inflate(body: bytes) -> bytes:
    """Undo gzip, if the bytes say that it is there."""
    if not is_gzip(body):
        return body
    if body.count(_GZIP_HEADER) > _GZIP_MEMBERS:
        raise TooLargeError(f"the gzip body is past the limit of {_GZIP_MEMBERS} members")
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.BODY_BYTES + 1)
    except EOFError:
        raise InputError("the gzip body is cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the gzip body is damaged: {error}") from None
    if len(inflated) > limits.BODY_BYTES:
        raise TooLargeError(f"the inflated body is past the limit of {limits.BODY_BYTES} bytes")
    return inflated


def to_text(body: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, without a BOM and with LF line ends."""
    from bs4.dammit import UnicodeDammit  # Here, since it is slow to load and many processes never need it.

    if not body:
        return ""  # The library would log it as undecodable.
    # The first that fits wins. A statistical detector takes UTF-8 with a terminal's colour codes for UTF-16.
    text = UnicodeDammit(body, user_encodings=[json.detect_encoding(body), "cp1252", "latin-1"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")
