"""Gives every request an id, for its reply and its log lines, and counts the replies."""

import os
import re
from functools import cache
from typing import Any

from litestar.types import ASGIApp, Receive, Scope, Send

from api import logs, metrics

_HEADER = b"x-request-id"
_PLAIN_ID = re.compile(rb"[\w.:-]{1,64}")
_responses = cache(metrics.RESPONSES.labels)


def traced(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope["headers"]).get(_HEADER)
        identifier = given if given and _PLAIN_ID.fullmatch(given) else os.urandom(8).hex().encode()
        logs.request_id.set(identifier.decode())

        async def send_with_id(message: Any) -> None:
            if message["type"] == "http.response.start":
                added = ((_HEADER, identifier), (b"x-content-type-options", b"nosniff"))
                message["headers"] = [*message["headers"], *added]
                _responses(message["status"]).inc()
            await send(message)

        await app(scope, receive, send_with_id)

    return serve
