"""Replies that carry an ETag, and requests that wait for it to change."""

import asyncio
import time
from collections.abc import Callable
from hashlib import blake2b
from typing import Any, TypeVar

from api.endpoints import Call, Reply
from api.fresh import Fresh
from api.moments import Moment
from api.problems import HttpError
from models.fleet import Fleet
from models.records import Queue

MAX_HELD_REQUESTS = 5_000
_ANSWER_BYTES_PER_MOMENT = 32 * 2**20
_SHORTEST_PAUSE_SECONDS = 0.05
_IF_NONE_MATCH = b"if-none-match"
_T = TypeVar("_T")


async def poll_fleet(call: Call[Any], answer: Callable[[Fleet], Reply], *, readings: bool) -> Reply:
    query, polls = call.query, _IF_NONE_MATCH in call.headers
    return await _poll(
        call, lambda: call.services.moments.fleet(query.at, query.pool, polls=polls, readings=readings), answer
    )


async def poll_queues(call: Call[Any], answer: Callable[[list[Queue]], Reply]) -> Reply:
    polls = _IF_NONE_MATCH in call.headers
    return await _poll(call, lambda: call.services.moments.queues(call.query.at, polls=polls), answer)


async def _poll(call: Call[Any], source: Callable[[], Fresh[Moment[_T]]], answer: Callable[[_T], Reply]) -> Reply:
    """Answer from the current moment. With `wait`, hold the request while the answer is one that the caller has."""
    known = {
        tag.strip().removeprefix("W/") for tag in call.headers.get(_IF_NONE_MATCH, b"").decode("latin-1").split(",")
    }
    deadline = time.monotonic() + (call.query.wait.total_seconds() if call.query.wait else 0)
    moments = call.services.moments
    while True:
        fresh = source()
        reply = _shared_answer(call, await fresh.get(), answer)
        if known.isdisjoint((reply.headers["ETag"], "*")):
            return reply
        left = deadline - time.monotonic()
        if left <= 0:
            return reply._replace(body=b"", status=304)
        if moments.held_requests >= MAX_HELD_REQUESTS:
            raise HttpError(
                429, "overloaded", f"past the limit of {MAX_HELD_REQUESTS} long polls on one server process"
            )
        moments.held_requests += 1
        try:
            await asyncio.sleep(min(left, max(fresh.seconds_left, _SHORTEST_PAUSE_SECONDS)))
        finally:
            moments.held_requests -= 1
        # The token may have been revoked meanwhile.
        await call.services.gate.admit(call.headers, call.peer, "read")


def _shared_answer(call: Call[Any], moment: Moment[_T], answer: Callable[[_T], Reply]) -> Reply:
    key = call.scope["path"], call.scope["query_string"], call.grant.pools
    reply: Reply | None = moment.answers.get(key)
    if reply is None:
        reply = answer(moment.value)
        # A hash of the answer alone, so that every process gives the same tag.
        tag = f'"{blake2b(reply.body, digest_size=12).hexdigest()}"'
        reply = reply._replace(headers={**reply.headers, "ETag": tag, "Cache-Control": "private, no-cache"})
        if moment.answer_bytes < _ANSWER_BYTES_PER_MOMENT:
            moment.answers[key] = reply
            moment.answer_bytes += len(reply.body)
    return reply
