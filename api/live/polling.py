"""Replies that carry an ETag, and requests that wait for it to change."""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any, TypeVar

from litestar import Response

from api.access.guard import GuardedRequest, check_access
from api.http.problems import HttpError
from api.live.shared_load import SharedLoad
from api.live.snapshots import Picker, Snapshot
from api.services import services_of
from models.records import Queue
from models.rules.fleet import Fleet
from models.selection import Among

MAX_HELD_REQUESTS = 5_000
_ANSWER_BYTES_PER_SNAPSHOT = 32 * 2**20
_SHORTEST_PAUSE_SECONDS = 0.05
_Value = TypeVar("_Value")
_Reply = TypeVar("_Reply")


class Poll:
    """One request for a "now" answer. The answer is worked out once for all who ask the same of one snapshot."""

    def __init__(self, request: GuardedRequest, at: datetime | None, pools: Among[str], wait: timedelta | None) -> None:
        self._request = request
        self._question = request.scope["path"], request.scope["query_string"], request.auth.pools
        self._at, self._pools = at, pools
        self._deadline = time.monotonic() + (wait.total_seconds() if wait else 0)
        self._snapshots = services_of(request).snapshots
        tags = dict(request.scope["headers"]).get(b"if-none-match")
        self._is_repeated = tags is not None
        self._known_tags = {tag.strip().removeprefix("W/") for tag in (tags or b"").decode("latin-1").split(",")}

    @property
    def named_pools(self) -> frozenset[str]:
        """Those that the request itself names, unlike those to which its token limits it."""
        return self._pools if self._pools and "pool" in self._request.query_params else frozenset()

    async def of_fleet(
        self, answer: Callable[[Fleet], Response[_Reply]], *, readings: Picker | None = None
    ) -> Response[_Reply]:
        """`readings` picks the workers whose devices' numbers the answer needs."""
        poll = self._question if self._is_repeated else None
        return await self._wait(
            lambda: self._snapshots.fleet(self._at, self._pools, readings=readings, poll=poll), answer
        )

    async def of_queues(self, answer: Callable[[list[Queue]], Response[_Reply]]) -> Response[_Reply]:
        return await self._wait(lambda: self._snapshots.queues(self._at, polls=self._is_repeated), answer)

    async def _wait(
        self, source: Callable[[], SharedLoad[Snapshot[_Value]]], answer: Callable[[_Value], Response[Any]]
    ) -> Response[Any]:
        """Answer from the current snapshot. With `wait`, hold the request while the caller has that answer."""
        while True:
            load = source()
            response = self._shared_answer(await load.get(), answer)
            if self._known_tags.isdisjoint((response.headers["ETag"], "*")):
                return response
            if (left := self._deadline - time.monotonic()) <= 0:
                return Response(b"", status_code=304, headers=response.headers)
            await self._hold(min(left, max(load.seconds_left, _SHORTEST_PAUSE_SECONDS)))
            # The token may have been revoked meanwhile.
            await check_access(self._request, self._request.route_handler)

    async def _hold(self, seconds: float) -> None:
        if self._snapshots.held_requests >= MAX_HELD_REQUESTS:
            raise HttpError(
                429, "overloaded", f"past the limit of {MAX_HELD_REQUESTS} long polls on one server process"
            )
        self._snapshots.held_requests += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self._snapshots.held_requests -= 1

    def _shared_answer(self, snapshot: Snapshot[_Value], answer: Callable[[_Value], Response[Any]]) -> Response[bytes]:
        response: Response[bytes] | None = snapshot.answers.get(self._question)
        if response is None:
            response = _tagged(answer(snapshot.value))
            if snapshot.answer_bytes < _ANSWER_BYTES_PER_SNAPSHOT:
                snapshot.answers[self._question] = response
                snapshot.answer_bytes += len(response.content)
        return response


def _tagged(response: Response[Any]) -> Response[bytes]:
    body = response.render(response.content, response.media_type or "application/json")
    # A hash of the answer alone, so that every process gives the same tag.
    headers = {"ETag": f'"{blake2b(body, digest_size=12).hexdigest()}"', "Cache-Control": "private, no-cache"}
    return Response(body, media_type=response.media_type, headers=headers)
