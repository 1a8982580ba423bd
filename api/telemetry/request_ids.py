"""Gives every request an id, for its reply and its log lines, and counts the replies."""

import logging
import random
import re
import time
from collections.abc import Awaitable
from typing import Any

from litestar.enums import ScopeType
from litestar.types import ASGIApp, Receive, Scope, Send

from api.telemetry import logs, metrics

_HEADER = b"x-request-id"
_PLAIN_ID = re.compile(rb"[\w.:-]{1,64}")
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_log = logging.getLogger(__name__)


def with_request_ids(app: ASGIApp) -> ASGIApp:
    responses = metrics.ByStatus(metrics.RESPONSES, metrics.RESPONSE_STATUSES)
    logs_requests = _log.isEnabledFor(logging.DEBUG)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            await app(scope, receive, send)
            return
        given = dict(scope["headers"]).get(_HEADER)
        identifier = given if given and _PLAIN_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        logs.request_id.set(identifier.decode())
        began = time.monotonic()

        def send_with_id(message: Any) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (_HEADER, identifier), _NO_SNIFFING]
                responses[message["status"]].inc()
                if logs_requests:
                    # Without the query string, where someone may have put a token by mistake.
                    facts = {"status": message["status"], "seconds": round(time.monotonic() - began, 4)}
                    _log.debug("%s %s", scope.get("method"), scope["path"][:200], extra=facts)
            return send(message)

        await app(scope, receive, send_with_id)

    return serve
