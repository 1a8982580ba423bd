"""Receiving and reading request bodies within a bound on memory."""

import asyncio
import time
import traceback
from dataclasses import dataclass
from typing import Any

from litestar.types import HTTPScope, Receive

from api.access.gate import Headers
from api.http.problems import HttpError
from models import limits
from models.errors import InputError, TooLargeError, UnsupportedFormatError
from models.reading.batch import Batch, Reader
from models.reading.bodies import inflate, is_gzip
from models.reading.fields import Context, quoted
from storage.db.patience import patience

MAX_HELD_BYTES = 64 * 2**20
UPLOAD_SECONDS = 120
STALL_SECONDS = 20
# Small bodies have room of their own, so that a backfill cannot crowd out a host's own reports.
SMALL_BYTES = 64 * 2**10
ROOM_FOR_SMALL_BYTES = 32 * 2**20
ITEM_BYTES = 48
WHOLE_BODY = "fleetgauge.whole_body"
"""An ASGI extension that our protocol announces once all of the body has arrived, so that it needs no timer.

With the timer, single reports take 10 % longer.
"""
_INLINE_BYTES = 2 * 2**20
_ENCODINGS = (b"", b"identity", b"gzip", b"x-gzip")


class Uploads:
    """The bodies that one process holds, from their first byte to their commit."""

    def __init__(self) -> None:
        self.held_bytes = 0
        self.one_large = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return self.held_bytes > SMALL_BYTES

    def read(self, scope: HTTPScope, receive: Receive, headers: Headers, reader: Reader, context: Context) -> "_Upload":
        """`async with` gives the request's reports. Their size counts against the limit until the block ends."""
        return _Upload(self, scope, receive, headers, reader, context)


@dataclass(slots=True)
class _Upload:
    uploads: Uploads
    scope: HTTPScope
    receive: Receive
    headers: Headers
    reader: Reader
    context: Context
    held: int = 0

    async def __aenter__(self) -> Batch:
        try:
            self._check_headers()
            body = await self._inflated(await self._receive())
            self._hold(len(body))
            if len(body) <= _INLINE_BYTES:
                batch = self.reader(body, self.context)
            else:
                # In a thread, so that other requests go on; one at a time, since decoding multiplies the size.
                async with self.uploads.one_large:
                    batch = await asyncio.to_thread(self.reader, body, self.context)
            # A few bytes can stand for many rows.
            if (weight := ITEM_BYTES * max(batch.items, int(batch.attempt_hours))) > self.held:
                self._hold(weight)
            return batch
        except BaseException as error:
            self.uploads.held_bytes -= self.held
            if isinstance(error, InputError | HttpError):
                # Its frames hold the body, and would last until the next collection of cycles.
                traceback.clear_frames(error.__traceback__)
                body, batch = b"", Batch()
            raise

    async def __aexit__(self, *_: object) -> None:
        self.uploads.held_bytes -= self.held

    def _check_headers(self) -> None:
        if (encoding := self.headers.get(b"content-encoding", b"").lower()) not in _ENCODINGS:
            raise UnsupportedFormatError(f"Content-Encoding {quoted(encoding.decode('latin-1'))} is not read: use gzip")
        # The parser has checked that it is a 64-bit number. Announcing a size reserves nothing.
        self._check_room(_checked_size(int(self.headers.get(b"content-length", b"").lstrip(b"0") or 0)))

    async def _inflated(self, body: bytes) -> bytes:
        if len(body) <= SMALL_BYTES or not is_gzip(body):
            return inflate(body)
        # In a thread, since the gzip module reads padding and file names a byte at a time.
        async with self.uploads.one_large:
            return await asyncio.to_thread(inflate, body)

    async def _receive(self) -> bytes:
        deadline = time.monotonic() + UPLOAD_SECONDS
        parts = []
        while True:
            is_here = WHOLE_BODY in (self.scope.get("extensions") or ())
            event: Any = await (self.receive() if is_here else self._receive_before(deadline))
            if event["type"] != "http.request":
                raise HttpError(400, "unreadable_body", "the upload was cut short")
            parts.append(event.get("body", b""))
            self._hold(_checked_size(self.held + len(parts[-1])))
            if not event.get("more_body"):
                return b"".join(parts)

    async def _receive_before(self, deadline: float) -> Any:
        left = deadline - time.monotonic()
        try:
            if left <= 0:
                raise TimeoutError
            async with patience(min(left, STALL_SECONDS)):
                return await self.receive()
        except TimeoutError:
            limit = f"{STALL_SECONDS} s without a byte" if left > STALL_SECONDS else f"{UPLOAD_SECONDS} s in all"
            raise HttpError(
                408, "upload_timeout", f"the upload is past the limit of {limit}", {"Connection": "close"}
            ) from None

    def _hold(self, size: int) -> None:
        self._check_room(size)
        self.uploads.held_bytes += size - self.held
        self.held = size

    def _check_room(self, size: int) -> None:
        room = MAX_HELD_BYTES + (ROOM_FOR_SMALL_BYTES if size <= SMALL_BYTES else 0)
        if self.uploads.held_bytes - self.held + size > room:
            raise HttpError(503, "overloaded", f"past the limit of {room} bytes of uploads in progress")


def _checked_size(size: int) -> int:
    if size > limits.BODY_BYTES:
        raise TooLargeError(f"the body is past the limit of {limits.BODY_BYTES} bytes: send it in parts")
    return size
