"""Receiving and reading request bodies within a bound on memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from litestar import Request

from api.access import Headers
from api.problems import HttpError
from models import limits
from models.errors import TooLargeError, UnsupportedFormatError
from models.sources.batch import Batch, Reader
from models.sources.documents import inflate
from models.sources.fields import Context

MAX_HELD_BYTES = 64 * 2**20
UPLOAD_SECONDS = 120
# Smaller bodies always get in, so that a backfill cannot crowd out a host's own reports.
_SMALL_BYTES = 64 * 2**10
_INLINE_BYTES = 2 * 2**20
_ENCODINGS = (b"", b"identity", b"gzip", b"x-gzip")


class Uploads:
    def __init__(self) -> None:
        self._held_bytes = 0
        self._one_large = asyncio.Lock()

    @asynccontextmanager
    async def read(
        self, request: Request[Any, Any, Any], headers: Headers, reader: Reader, context: Context
    ) -> AsyncIterator[Batch]:
        """The request's reports. Their size counts against the limit until the block ends."""
        _check_headers(headers)
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if size > limits.BODY_BYTES:
                raise _too_large()
            if size > _SMALL_BYTES and self._held_bytes - held + size > MAX_HELD_BYTES:
                raise HttpError(503, f"past the limit of {MAX_HELD_BYTES} bytes of uploads in progress")
            self._held_bytes += size - held
            held = size

        try:
            parts = []
            async for part in _receive(request):
                hold(held + len(part))
                parts.append(part)
            body = inflate(b"".join(parts))
            parts.clear()
            hold(len(body))
            if len(body) <= _INLINE_BYTES:
                batch = reader(body, context)
            else:
                # In a thread, so that other requests go on; one at a time, since decoding multiplies the size.
                async with self._one_large:
                    batch = await asyncio.to_thread(reader, body, context)
            del body
            yield batch
        finally:
            self._held_bytes -= held


def _check_headers(headers: Headers) -> None:
    if (encoding := headers.get(b"content-encoding", b"").strip().lower()) not in _ENCODINGS:
        raise UnsupportedFormatError(f"Content-Encoding {encoding.decode('latin-1')!r} is not supported: use gzip")
    length = headers.get(b"content-length", b"").strip()
    if length.isdigit() and int(length) > limits.BODY_BYTES:
        raise _too_large()


def _too_large() -> TooLargeError:
    return TooLargeError(f"the body is past the limit of {limits.BODY_BYTES} bytes: send it in parts")


async def _receive(request: Request[Any, Any, Any]) -> AsyncIterator[bytes]:
    deadline = asyncio.get_running_loop().time() + UPLOAD_SECONDS
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                event: Any = await request.receive()
        except TimeoutError:
            raise HttpError(408, f"the upload is past the limit of {UPLOAD_SECONDS} s") from None
        if event["type"] != "http.request":
            raise HttpError(400, "the upload was cut short")
        yield event.get("body", b"")
        if not event.get("more_body"):
            return
