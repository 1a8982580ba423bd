"""A load generator for loopback that costs little, since it shares the cores with what it measures."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from typing import Any

import httptools
import uvloop

_LIMIT_SECONDS = 1800


class _Client(asyncio.Protocol):
    """Sends the next request as soon as the last is answered."""

    def __init__(self, requests: Iterator[bytes], done: asyncio.Future[None]) -> None:
        self._requests = requests
        self._done = done
        self._parser = httptools.HttpResponseParser(self)

    def start(self, transport: Any) -> None:
        self._transport = transport
        self._send()

    def data_received(self, data: bytes) -> None:
        self._last = data
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        if self._parser.get_status_code() in (200, 204):
            self._send()
        else:
            self._done.set_exception(RuntimeError(f"a request failed: {self._last[:600]!r}"))

    def connection_lost(self, error: Exception | None) -> None:
        if not self._done.done():
            self._done.set_exception(error or ConnectionError("the server closed the connection"))

    def _send(self) -> None:
        if (request := next(self._requests, None)) is None:
            self._done.set_result(None)
            self._transport.close()
        else:
            self._transport.write(request)


def request(path: str, body: bytes) -> bytes:
    return b"POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s" % (path.encode(), len(body), body)


def post_all(port: int, requests: Iterable[bytes], clients: int) -> float:
    """Returns the seconds from the first request to the last reply."""

    async def run() -> float:
        loop, shared = asyncio.get_running_loop(), iter(requests)
        finished: list[asyncio.Future[None]] = [loop.create_future() for _ in range(clients)]
        connections = []
        for done in finished:
            client = _Client(shared, done)
            connections.append(await loop.create_connection(lambda one=client: one, "127.0.0.1", port))  # type: ignore[misc]
        began = time.perf_counter()
        for transport, client in connections:
            client.start(transport)
        await asyncio.wait_for(asyncio.gather(*finished), _LIMIT_SECONDS)
        return time.perf_counter() - began

    return uvloop.run(run())
