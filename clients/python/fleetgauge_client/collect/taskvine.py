"""TaskVine and Work Queue managers: from a catalog's listing, or from their own updates."""

from __future__ import annotations

import argparse
import asyncio
import json
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fleetgauge_client._bodies.parts import COMPRESSED_UPDATE, UPDATE_BYTES, inflated_update
from fleetgauge_client._bodies.routes import MANAGER_TYPES
from fleetgauge_client.collect.access import Access
from fleetgauge_client.collect.fetching import fetch, open_session
from fleetgauge_client.collect.inbox import Inbox
from fleetgauge_client.collect.notices import CollectorError, log
from fleetgauge_client.collect.options import Address
from fleetgauge_client.collect.running import JsonObject, Outlet, Source
from fleetgauge_client.collect.spool import Entry

_UPDATE_SECONDS = 15
_MOST_CONNECTIONS = 500
_LISTING_SECONDS = 30
# Applications add keys of their own to a record, and must not choose its pool or its time with them.
_RESERVED_KEYS = ("pool", "observed_at")
_CATALOG_KEYS = ("name", "address", "lastheardfrom")
_STRING_OR_C_FLOAT = re.compile(rb'"(?:[^"\\]|\\.)*"?|-?\b(?:nan|inf)\b', re.DOTALL)
_ESCAPE = re.compile(rb"\\(?:uffffff([89a-f][0-9a-f])|.)", re.DOTALL)

Filter = Callable[[Any], bool]


def make_source(arguments: argparse.Namespace) -> Source:
    wanted = partial(_is_wanted, arguments.project)
    if arguments.catalog:
        access = Access.of(arguments)
        return lambda outlet: outlet.poll(lambda: _poll(arguments.catalog, access, wanted, outlet), arguments.interval)
    if arguments.source_user or arguments.source_password_file or arguments.source_ca_file:
        raise CollectorError("the --source-* options need --catalog: managers' updates have no password and no TLS")
    if arguments.once:
        raise CollectorError("--once needs --catalog: with --listen the managers decide when to report")
    if arguments.listen.port == 65535:
        raise CollectorError("--listen needs a port below 65535, since TCP updates go to the next one")
    return partial(_listen, arguments.listen, wanted)


def _is_wanted(project: re.Pattern[str] | None, record: Any) -> bool:
    if not isinstance(record, dict) or record.get("type") not in MANAGER_TYPES:
        return False
    return project is None or bool(project.fullmatch(str(record.get("project", ""))))


def _poll(catalogs: list[str], access: Access, wanted: Filter, outlet: Outlet) -> None:
    listing = asyncio.run(_listing(catalogs, access))
    managers = [_without(record, _RESERVED_KEYS) for record in listing if wanted(record)]
    if not managers:
        outlet.notices.warn("empty", "the catalog lists no manager to report; one without a name is never listed")
    now = time.time()
    # The catalog goes on listing a dead manager for half an hour: only its lastheardfrom lets it turn stale.
    outlet.spool.add([outlet.entry("taskvine", one, now, stamp="lastheardfrom" not in one) for one in managers])


async def _listing(catalogs: list[str], access: Access) -> list[Any]:
    failures = []
    async with open_session(access) as session:
        for catalog in catalogs:
            try:
                listing = _parse(await fetch(session, f"{catalog}/query.json", _LISTING_SECONDS))
            except CollectorError as error:
                failures.append(str(error))
                continue
            if isinstance(listing, list):
                return listing
            failures.append(f"the answer of {catalog} is not a catalog's listing, or is cut short")
    raise CollectorError("; ".join(failures))


def _listen(address: Address, wanted: Filter, outlet: Outlet) -> None:
    with Inbox(outlet, partial(_entry, outlet, wanted)) as inbox:
        asyncio.run(_serve(address, inbox, outlet))


async def _serve(address: Address, inbox: Inbox, outlet: Outlet) -> None:
    receiver = _Receiver(inbox, outlet)  # Here, because on Python 3.9 its semaphore needs a running loop.
    try:
        server = await asyncio.start_server(receiver.stream_received, address.host, address.port + 1)
        datagrams, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: receiver, address)
    except OSError as error:
        raise CollectorError(f"cannot listen on {address} (UDP) and the next port (TCP): {error}") from None
    log.info(f"listening on {address} (UDP) and on port {address.port + 1} (TCP)")
    while not outlet.stopping.is_set():
        await asyncio.sleep(0.1)
    server.close()
    datagrams.close()


class _Receiver(asyncio.DatagramProtocol):
    def __init__(self, inbox: Inbox, outlet: Outlet) -> None:
        self._inbox = inbox
        self._outlet = outlet
        self._reading = asyncio.Semaphore(_MOST_CONNECTIONS)

    def datagram_received(self, data: bytes, addr: tuple[Any, ...]) -> None:
        self._inbox.offer(addr[0], data, time.time())

    async def stream_received(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sender = (writer.get_extra_info("peername") or ["an unknown address"])[0]
        try:
            async with self._reading:
                await asyncio.wait_for(reader.readexactly(UPDATE_BYTES + 1), _UPDATE_SECONDS)
            self._outlet.trouble(f"from {sender}", f"an update from {sender} is past the limit of 1 MiB")
        except asyncio.IncompleteReadError as end:
            # The close is what ends an update.
            if end.partial:
                self._inbox.offer(sender, end.partial, time.time())
        except (OSError, asyncio.TimeoutError):
            self._outlet.trouble(f"from {sender}", f"an update from {sender} was never finished")
        except asyncio.CancelledError:
            pass  # The collector is stopping, and asyncio would log a traceback.
        finally:
            writer.close()


def _entry(outlet: Outlet, wanted: Filter, sender: str, update: bytes, received_at: float) -> Entry | None:
    if update.startswith(COMPRESSED_UPDATE):
        update = inflated_update(update)
    if not isinstance(record := _parse(update), dict):
        raise CollectorError(f"an update from {sender} is not a JSON object, or is cut short")
    if not wanted(record):
        return None
    # The server would otherwise name the manager after this collector.
    return outlet.entry("taskvine", _without(record, _RESERVED_KEYS + _CATALOG_KEYS) | {"address": sender}, received_at)


def _without(record: JsonObject, keys: tuple[str, ...]) -> JsonObject:
    return {key: value for key, value in record.items() if key not in keys}


def _parse(printed: bytes) -> Any:
    """What cctools prints is nearly JSON, and of a repeated key the first counts. None if it cannot be read."""
    text = _STRING_OR_C_FLOAT.sub(_repair_token, printed.rstrip(b"\0")).decode("utf-8", "replace")
    try:
        return json.loads(text, strict=False, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    except (ValueError, RecursionError):
        return None


def _repair_token(token: re.Match[bytes]) -> bytes:
    return _ESCAPE.sub(_repair_escape, token[0]) if token[0].startswith(b'"') else b"null"


def _repair_escape(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        # A byte of a UTF-8 character, printed as a negative number.
        return bytes.fromhex(escape[1].decode())
    return b"'" if escape[0] == b"\\'" else escape[0]
