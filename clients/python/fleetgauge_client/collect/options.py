"""The types of the collectors' options."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from typing import NamedTuple
from urllib.parse import urlsplit

from humanfriendly import InvalidSize, InvalidTimespan, parse_size, parse_timespan

_SMALLEST_SPOOL = 2**20
_NAME_LENGTH = 512


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def duration(text: str) -> float:
    try:
        seconds = parse_timespan(text)
    except (InvalidTimespan, OverflowError):
        raise ArgumentTypeError(f"{text!r} is not a duration such as 30s or 5m") from None
    if seconds > 86_400:
        raise ArgumentTypeError(f"{text!r} is longer than a day")
    return seconds


def interval(text: str) -> float:
    if (seconds := duration(text)) < 0.1:
        raise ArgumentTypeError(f"{text!r} is shorter than 100ms")
    return seconds


def spool_size(text: str) -> int:
    try:
        size = parse_size(text)
    except InvalidSize:
        raise ArgumentTypeError(f"{text!r} is not a size such as 512MiB") from None
    if size < _SMALLEST_SPOOL:
        raise ArgumentTypeError(f"{text!r} is less than 1MiB")
    return size


def name(text: str) -> str:
    if not 0 < len(text.strip()) <= _NAME_LENGTH or not text.isprintable():
        raise ArgumentTypeError(f"a name is 1 to {_NAME_LENGTH} printable characters")
    return text.strip()


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no =")
    return name(key), name(value)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def address(text: str, default_port: int) -> Address:
    try:
        parts = urlsplit(f"//{text}")
        port = default_port if parts.port is None else parts.port
        if parts.hostname and port and parts.netloc == text and "@" not in text:
            return Address(parts.hostname, port)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not HOST or HOST:PORT (put an IPv6 address in brackets)")


def web_address(text: str, default_port: int | None = None, default_path: str = "") -> str:
    """A URL, or HOST[:PORT]. Errors do not repeat it, since it may hold a password."""
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        has_port = parts.port is not None
    except ValueError:
        raise ArgumentTypeError("its host or port is malformed") from None
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ArgumentTypeError("an address may hold no user, password or query: for basic auth, see --source-user")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ArgumentTypeError("give HOST, HOST:PORT or an http(s) URL")
    port = f":{default_port}" if default_port and not has_port and "://" not in text else ""
    return f"{parts.scheme}://{parts.netloc}{port}{parts.path.rstrip('/') or default_path}"
