"""A relay between RQD and Cuebot that copies the reports which pass."""

from __future__ import annotations

import argparse
import asyncio
import time
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from opencue_proto import report_pb2

from fleetgauge_client.collect.inbox import Inbox
from fleetgauge_client.collect.notices import CollectorError, log
from fleetgauge_client.collect.options import Address
from fleetgauge_client.collect.running import Outlet, Source
from fleetgauge_client.collect.spool import Entry

# Cuebot's other services manage the farm, and the relay does not open a way to them.
_SERVICE = "/report.RqdReportInterface/"
_REPORTS = {
    f"{_SERVICE}ReportRqdStartup": ("opencue/boot", report_pb2.RqdReportRqdStartupRequest),
    f"{_SERVICE}ReportStatus": ("opencue/status", report_pb2.RqdReportStatusRequest),
    f"{_SERVICE}ReportRunningFrameCompletion": (
        "opencue/completion",
        report_pb2.RqdReportRunningFrameCompletionRequest,
    ),
}
# The server reads neither, and children hold whole command lines.
_UNCOPIED_FIELDS = ("children", "reserved_cores")
_GRACE_SECONDS = 5
_MESSAGE_BYTES = ("grpc.max_receive_message_length", 128 * 2**20)
_SERVER_OPTIONS = (
    _MESSAGE_BYTES,
    ("grpc.so_reuseport", 0),
    # By default gRPC starts to cancel calls when 1,000 arrive at once, as after a power cut.
    ("grpc.server.max_pending_requests", 100_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
    # And those that have waited 30 s for their turn. Only RQD's own deadline may end a call.
    ("grpc.server_max_unrequested_time_in_server", 86_400),
)
_CHANNEL_OPTIONS = (
    _MESSAGE_BYTES,
    ("grpc.enable_http_proxy", 0),
    ("grpc.lb_policy_name", "round_robin"),
    # The default backs off for up to two minutes, and would fail calls long after Cuebot is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


def make_source(arguments: argparse.Namespace) -> Source:
    listen, cuebot = arguments.listen, arguments.cuebot
    is_local = cuebot.host in ("localhost", "127.0.0.1", "::1")
    covers_loopback = listen.host in ("localhost", "0.0.0.0", "::") or cuebot.host == "localhost"
    if cuebot.port == listen.port and (cuebot.host == listen.host or (is_local and covers_loopback)):
        raise CollectorError(f"--cuebot {cuebot} is the relay's own address: give --listen another port")
    return partial(_relay, listen, cuebot)


def _relay(listen: Address, cuebot: Address, outlet: Outlet) -> None:
    with Inbox(outlet, partial(_entry, outlet)) as inbox:
        asyncio.run(_serve(listen, cuebot, inbox, outlet))


async def _serve(listen: Address, cuebot: Address, inbox: Inbox, outlet: Outlet) -> None:
    async with grpc.aio.insecure_channel(f"dns:///{cuebot}", _CHANNEL_OPTIONS) as channel:
        server = grpc.aio.server(handlers=[_Relay(channel, inbox)], options=_SERVER_OPTIONS)
        try:
            server.add_insecure_port(str(listen))
        except RuntimeError:
            raise CollectorError(f"cannot listen on {listen}: it is in use, or not an address of this host") from None
        await server.start()
        log.info(f"listening on {listen}, and relaying to {cuebot}")
        while not outlet.stopping.is_set():
            await asyncio.sleep(0.1)
        log.info(f"stopping: calls under way have {_GRACE_SECONDS} s to finish")
        await server.stop(_GRACE_SECONDS)


class _Relay(grpc.GenericRpcHandler):  # type: ignore[misc, unused-ignore]
    """Has no serializers, so requests and replies pass as the bytes that they are."""

    def __init__(self, channel: Any, inbox: Inbox) -> None:
        self._channel = channel
        self._inbox = inbox

    def service(self, handler_call_details: Any) -> Any:
        method = handler_call_details.method
        if not method.startswith(_SERVICE):
            return None
        return grpc.unary_unary_rpc_method_handler(partial(self._forward, method))

    async def _forward(self, method: str, request: bytes, context: Any) -> bytes:
        call = self._channel.unary_unary(method)(
            request, timeout=context.time_remaining(), metadata=tuple(context.invocation_metadata() or ())
        )
        # Before Cuebot answers, because Python RQD never repeats a completion that was refused.
        if method in _REPORTS:
            self._inbox.offer(method, request, time.time())
        try:
            if headers := tuple(await call.initial_metadata() or ()):
                await context.send_initial_metadata(headers)
            reply: bytes = await call
        except grpc.aio.AioRpcError as error:
            await context.abort(error.code(), error.details() or "", tuple(error.trailing_metadata() or ()))
            raise
        finally:
            call.cancel()
        context.set_trailing_metadata(tuple(await call.trailing_metadata() or ()))
        return reply


def _entry(outlet: Outlet, method: str, request: bytes, received_at: float) -> Entry:
    """As JSON, in which a thousand reports share one request and each keeps its time."""
    route, message_type = _REPORTS[method]
    try:
        return outlet.entry(route, _as_json(message_type.FromString(request)), received_at)
    except DecodeError:
        raise CollectorError(f"a call of {method} was relayed but not copied: it is not such a report") from None


def _as_json(value: Any) -> Any:
    if isinstance(value, (str, int, float)):
        return value
    if hasattr(value, "ListFields"):
        return {field.name: _as_json(part) for field, part in value.ListFields() if field.name not in _UNCOPIED_FIELDS}
    return dict(value) if hasattr(value, "keys") else [_as_json(item) for item in value]
