"""Time limits on waiting for someone else, which this process's own stalls do not use up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICKS = 50


@asynccontextmanager
async def patience(seconds: float | None) -> AsyncIterator[asyncio.Timeout]:
    """Like `asyncio.timeout`, but it counts ticks of the event loop, so a stall of any length costs only one.

    After a stall, a plain timer fires before the answer that arrived meanwhile has been read.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def count_down(ticks: int, pause: float) -> None:
        nonlocal timer
        if ticks:
            timer = loop.call_later(pause, count_down, ticks - 1, pause)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        if seconds is not None:
            count_down(_TICKS, seconds / _TICKS)
        try:
            yield limit
        finally:
            if timer:
                timer.cancel()
