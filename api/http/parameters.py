"""Query parameters. One declaration both reads a parameter and documents it.

A route's query is a Struct whose fields are annotated with a `Parameter`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar, cast, get_type_hints
from urllib.parse import parse_qsl, unquote_to_bytes
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from models import limits
from models.errors import ParameterError
from models.reading.fields import quoted
from models.units import format_duration, parse_duration, parse_size, parse_time

_Query = TypeVar("_Query", bound=Struct)
_MOST_VALUES = 1_000
_REMEMBERED_BYTES = 1_000
_TIME_FORMS = "RFC 3339, a date, epoch seconds or milliseconds, `now` or `now-36h`."


class Clock(NamedTuple):
    now: datetime
    zone: tzinfo = UTC


@dataclass(frozen=True, eq=False)
class Parameter:
    description: str
    read: Callable[[str, Clock], Any]
    """Raises ValueError with the rest of a sentence about the value."""
    schema: dict[str, Any] = field(default_factory=lambda: {"type": "string"})
    gather: Callable[[list[Any]], Any] | None = None
    """Set if the parameter may repeat: makes one value of all that were given."""
    is_comma_list: bool = False
    example: Any = None


def text(description: str, example: str | None = None) -> Parameter:
    def read(value: str, _: Clock) -> str:
        if len(value) > limits.TEXT_LENGTH:
            raise ValueError(f"is past the limit of {limits.TEXT_LENGTH} characters")
        return value

    return Parameter(description, read, example=example)


def choice(description: str, allowed: Sequence[str]) -> Parameter:
    def read(value: str, _: Clock) -> str:
        if value not in allowed:
            raise ValueError(f"is not one of {', '.join(allowed)}")
        return value

    return Parameter(description, read, {"type": "string", "enum": list(allowed)})


def flag(description: str) -> Parameter:
    def read(value: str, _: Clock) -> bool:
        if value.lower() not in ("true", "false", "1", "0"):
            raise ValueError("is not true or false")
        return value.lower() in ("true", "1")

    return Parameter(description, read, {"type": "boolean"})


def number(
    description: str, least: int = 0, most: int = limits.MAX_COUNT, *, whole: bool = True, example: int | None = None
) -> Parameter:
    def read(value: str, _: Clock) -> float:
        try:
            parsed = float(value)
        except ValueError:
            parsed = math.nan
        if not least <= parsed <= most or (whole and parsed % 1):
            raise ValueError(f"is not a {'whole ' if whole else ''}number from {least} to {most}")
        if 0 < parsed < 1e-6:
            raise ValueError("is too small: use 0, or at least 0.000001")
        return int(parsed) if whole else parsed

    schema = {"type": "integer" if whole else "number", "minimum": least, "maximum": most}
    return Parameter(description, read, schema, example=example)


def size(description: str) -> Parameter:
    return Parameter(f"{description} Bytes, or a size such as `40GiB`.", lambda value, _: parse_size(value))


def duration(description: str, least: timedelta, most: timedelta) -> Parameter:
    span = f"from {format_duration(least) if least else '0s'} to {format_duration(most)}"

    def read(value: str, _: Clock) -> timedelta:
        if not least <= (parsed := parse_duration(value)) <= most:
            raise ValueError(f"is not {span}")
        return parsed

    return Parameter(f"{description} A duration such as `30s`, `5m`, `1h` or `7d`, {span}.", read)


def time(description: str, example: str | None = None) -> Parameter:
    def read(value: str, clock: Clock) -> datetime:
        parsed = parse_time(value, clock.now, clock.zone)
        if not 1900 <= parsed.year < limits.LATEST_TIME.year:
            raise ValueError(f"is not between the years 1900 and {limits.LATEST_TIME.year}")
        return parsed

    return Parameter(f"{description} {_TIME_FORMS}", read, example=example)


def zone(description: str) -> Parameter:
    def read(value: str, _: Clock) -> tzinfo:
        try:
            # A + that was not escaped in a URL arrives as a space.
            return UTC if value.upper() == "UTC" else ZoneInfo(value.replace(" ", "+"))
        except (LookupError, ValueError, OSError, TypeError):
            raise ValueError("is not an IANA time zone such as Europe/Berlin") from None

    return Parameter(description, read)


def labels(description: str, gather: Callable[[list[tuple[str, str]]], Any]) -> Parameter:
    def read(value: str, _: Clock) -> tuple[str, str]:
        key, equals, label = (part.strip() for part in value.partition("="))
        if not key or not equals or max(len(key), len(label)) > limits.NAME_LENGTH:
            raise ValueError(f"is not key=value, each of at most {limits.NAME_LENGTH} characters")
        return key, label

    return Parameter(description, read, gather=gather)


def alternatives_by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: frozenset(allowed) for key, allowed in values.items()}


def repeated(parameter: Parameter) -> Parameter:
    return replace(parameter, description=f"{parameter.description} Repeat it to allow several.", gather=frozenset)


def grouping(keys: Sequence[str]) -> Parameter:
    keyed = choice("What to group by, as a comma list. Without it there is one group.", keys)
    return replace(keyed, gather=lambda values: tuple(dict.fromkeys(values)), is_comma_list=True)


def fields_of(point: type[Struct]) -> Parameter:
    description = "The keys wanted in each point, as a comma list. Only they are given, with `time` and `partial`."
    return replace(choice(description, point.__struct_fields__), gather=frozenset, is_comma_list=True)


class Declared(NamedTuple):
    parameter: Parameter
    is_required: bool
    default: Any


@cache
def declared(query: type[Struct]) -> dict[str, Declared]:
    hints = get_type_hints(query, include_extras=True)
    return {
        one.name: Declared(hints[one.name].__metadata__[-1], one.required, one.default)
        for one in msgspec.structs.fields(query)
    }


def parse(query: type[_Query], query_string: bytes, now: datetime) -> _Query:
    """The result may be shared between requests, so leave it as it is."""
    if len(query_string) > _REMEMBERED_BYTES or b"now" in unquote_to_bytes(query_string).replace(b"\0", b""):
        return _parse(query, query_string, now)
    return cast("_Query", _parse_without_clock(query, query_string))


@lru_cache(maxsize=1024)
def _parse_without_clock(query: type[Struct], query_string: bytes) -> Struct:
    return _parse(query, query_string, limits.EARLIEST_TIME)


def _parse(query: type[_Query], query_string: bytes, now: datetime) -> _Query:
    parameters = declared(query)
    given: dict[str, list[str]] = {}
    for name, value in _pairs(query_string):
        if name not in parameters:
            known = f"this route takes {', '.join(parameters) or 'none'}"
            raise ParameterError(f"unknown parameter {quoted(name)}: {known}")
        given.setdefault(name, []).extend(value.split(",") if parameters[name].parameter.is_comma_list else [value])
    for name, one in parameters.items():
        if one.is_required and name not in given:
            raise ParameterError(f"the parameter {name} is required")
    clock = Clock(now)
    if "tz" in given:
        clock = Clock(now, _value("tz", parameters["tz"].parameter, given["tz"], clock))
    return query(**{name: _value(name, parameters[name].parameter, texts, clock) for name, texts in given.items()})


def _pairs(query_string: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_VALUES)
    except UnicodeError:
        raise ParameterError("the query string is not UTF-8") from None
    except ValueError:
        raise ParameterError(f"the query string is past the limit of {_MOST_VALUES} parameters") from None


def _value(name: str, parameter: Parameter, texts: list[str], clock: Clock) -> Any:
    if len(texts) > 1 and parameter.gather is None:
        raise ParameterError(f"{name} is given {len(texts)} times, and takes one value")
    values = []
    for given in texts:
        if not (value := given.replace("\0", "").strip()):
            raise ParameterError(f"{name} is empty: give it a value, or leave it out")
        try:
            values.append(parameter.read(value, clock))
        except ValueError as error:
            raise ParameterError(f"{name} {quoted(value)} {error}") from None
    return parameter.gather(values) if parameter.gather else values[0]
