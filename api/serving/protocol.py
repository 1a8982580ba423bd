"""What uvicorn's httptools protocol lacks: bounds on a connection before the app sees it, and two savings."""

import asyncio
import resource
from contextlib import suppress
from typing import Any, cast

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from api.http import problems
from api.ingest.uploads import WHOLE_BODY
from models.replies import Problem

HEAD_BYTES = 64 * 2**10
_OPEN_FILES = 65_536
_TITLE = "Request Header Fields Too Large"
_PROBLEM = msgspec.json.encode(
    Problem(
        title=_TITLE,
        status=431,
        detail=f"the URL and headers are past the limit of {HEAD_BYTES} bytes",
        code="headers_too_large",
    )
)
_REFUSAL = (
    f"HTTP/1.1 431 {_TITLE}\r\ncontent-type: {problems.MEDIA_TYPE}\r\n"
    f"content-length: {len(_PROBLEM)}\r\nconnection: close\r\n\r\n"
).encode() + _PROBLEM


def allow_many() -> None:
    """The usual 1,024 open files would run out long before the limit on long polls is reached."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _JoinedWrites:
    """A transport that sends a reply's head and body in one packet. Without it, single reports take 7 % longer."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._parts: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._loop.call_soon(self._flush)
        self._parts.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self.is_closing():
            self._transport.writelines(parts)


class BoundedProtocol(HttpToolsProtocol):
    _head_bytes = 0
    """Received since a request last began or its body last grew, so trailers count too."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast("asyncio.Transport", _JoinedWrites(transport)))
        self._close_if_idle()

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        self._head_bytes += len(data)
        super().data_received(data)
        if self.cycle is not cycle:
            self._head_bytes = 0
        elif self.transport.is_closing():
            return
        elif self._head_bytes > HEAD_BYTES:
            self.transport.write(_REFUSAL)
            self.transport.close()
        elif cycle is None or cycle.response_complete:
            self._close_if_idle()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.scope["extensions"] = {**self.scope.get("extensions", {}), WHOLE_BODY: {}}

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _close_if_idle(self) -> None:
        # uvicorn starts this timer only after a reply, and the next byte stops it for good.
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)
