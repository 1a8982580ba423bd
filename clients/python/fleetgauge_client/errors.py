"""What the SDK raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetgauge_client.replies import IngestResult, Rejection


class FleetgaugeError(Exception):
    """The parent of every error here. By itself: input or a reply that cannot be read."""

    stored: IngestResult | None = None
    """If reports went in several requests and a later one failed, the result of those before it."""


class UnreachableError(FleetgaugeError):
    """No reply came. The server may have acted on the request all the same."""


class ApiError(FleetgaugeError):
    """The server answered with an error. `retry_after` is in seconds.

    `code` is the kind of cause, for programs to match on. A proxy, and a server up to 0.2.0, give none.
    """

    def __init__(
        self,
        status: int,
        detail: str,
        retry_after: float | None = None,
        rejected: Sequence[Rejection] = (),
        code: str | None = None,
    ) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail
        self.retry_after = retry_after
        self.rejected = list(rejected)
        self.code = code

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"
