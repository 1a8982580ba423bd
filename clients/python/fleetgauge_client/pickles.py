"""WMCore's Report.pkl as JSON, without WMCore and without `pickle`.

The opcodes are read as data. A name in the pickle is only looked up in a table of text: it is never imported or called.
"""

from __future__ import annotations

import io
import json
import math
import pickletools
import re
from dataclasses import dataclass, field
from typing import Any

from fleetgauge_client.errors import FleetgaugeError

__all__ = ["is_pickle", "to_json"]

JOB_REPORT_PATTERN = "Report.[0-9]*.pkl"
"""A whole job's report. A Report.pkl beside or below it is one step's, and would count the job twice."""

MAX_BYTES = 64 * 2**20
MAX_OPCODES = 2_000_000
MAX_VALUES = 1_000_000
MAX_JSON_CHARACTERS = 30 * 2**20
MAX_DEPTH = 100
_LONGEST_NUMBER = 400

# Protocols 2 and later have a header; 0 and 1 begin by naming a class, or with an empty container.
_START = re.compile(
    rb"\x80[\x02-\x09]|\(?[ci][\w.]{1,200}\r?\n\w{1,200}\r?\n(?:p[0-9]|q|\()|\([dl]p[0-9]|[}\]]q[\x00\x01]"
)
_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_ROLES = {
    "WMCore.Configuration.ConfigSection": "section",
    "WMCore.FwkJobReport.Report.Report": "report",
    "copy_reg._reconstructor": "reconstructor",
    "copyreg._reconstructor": "reconstructor",
    "_codecs.encode": "encode",
    "collections.OrderedDict": "dict",
    "future.types.newstr.newstr": "scalar",
    "future.types.newbytes.newbytes": "scalar",
    "future.types.newint.newint": "scalar",
    "future.types.newdict.newdict": "dict",
    "future.types.newlist.newlist": "list",
    **{
        f"{module}.{name}": role
        for module in ("__builtin__", "builtins")
        for role, names in {
            "object": ["object"],
            "dict": ["dict"],
            "list": ["set", "frozenset", "list", "tuple"],
            "scalar": ["str", "unicode", "bytes", "int", "long", "float"],
        }.items()
        for name in names
    },
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TEXT_NUMBERS = ("INT", "LONG", "FLOAT", "GET", "PUT")
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
}
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|(.))")
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "EMPTY_LIST": 0, "EMPTY_SET": 0}


@dataclass(eq=False)
class _Name:
    role: str


@dataclass(eq=False)
class _Pairs:
    """A dict or an object, as keys and values in turn. Nothing is hashed: a hostile key can make that take years."""

    role: str = "dict"
    items: list[Any] = field(default_factory=list)
    state: _Pairs | None = None


@dataclass(eq=False)
class _Latin1:
    """Bytes as protocols 0 to 2 spell them. They are converted on output, where their size is counted."""

    text: str


def is_pickle(data: bytes) -> bool:
    return _START.match(data) is not None


def to_json(data: bytes) -> bytes:
    """The `{"FrameworkJobReport": {...}}` document that the wmcore route takes."""
    if not data:
        raise FleetgaugeError("the pickle is empty: the job ended before it wrote its report")
    if len(data) > MAX_BYTES:
        raise FleetgaugeError(f"the pickle is past the limit of {MAX_BYTES} bytes")
    if re.match(rb"\(?[ci][\w.]+\r\n", data):
        data = data.replace(b"\r\n", b"\n")  # Protocol 0 is text, so a copy may have changed its line ends.
    try:
        root = _Machine(data).run()
    except (ValueError, LookupError, OverflowError) as error:
        raise FleetgaugeError(f"the pickle is damaged or cut short: {str(error)[:100]}") from None
    if isinstance(root, _Pairs) and root.role == "report" and root.state:
        root = next((value for key, value in _pairs(root.state) if key == "data"), None)
    tree = _Writer().value(root, 0) if isinstance(root, _Pairs) and root.role == "section" else {}
    if "steps" not in tree:
        raise FleetgaugeError("the pickle is not a WMCore job report: it has no ConfigSection with steps")
    return json.dumps({"FrameworkJobReport": tree}, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")


class _Machine:
    """Builds plain lists, `_Pairs` and scalars. Each opcode costs no more than the bytes and values that it uses up."""

    def __init__(self, data: bytes) -> None:
        self._stream = io.BytesIO(data)
        self._stack: list[Any] = []
        self._outer_stacks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def run(self) -> Any:
        for _ in range(MAX_OPCODES):
            if (opcode := _OPCODES.get(code := self._stream.read(1))) is None:
                raise ValueError(f"{code!r} is not an opcode" if code else "it has no end")
            if opcode.name == "STOP":
                if self._stream.read().strip(b"\0\x1a \t\r\n"):
                    raise FleetgaugeError("more data follows the pickle: keep each report in a file of its own")
                return self._stack.pop()
            self._step(opcode.name, self._argument(opcode))
        raise FleetgaugeError(f"the pickle is past the limit of {MAX_OPCODES} opcodes")

    def _argument(self, opcode: pickletools.OpcodeInfo) -> Any:
        if opcode.arg is None:
            return None
        if opcode.name == "STRING":
            # Python 2's strings are bytes, which pickletools takes for ASCII.
            line = self._stream.readline()
            if len(line) < 3 or line[:1] not in b"'\"" or line[-2:] != line[:1] + b"\n":
                raise ValueError("a string has no end")
            return _ESCAPE.sub(_unescape, line[1:-2]).decode("utf-8", "replace")
        if opcode.name in _TEXT_NUMBERS:
            return opcode.arg.reader(io.BytesIO(self._stream.readline(_LONGEST_NUMBER)))
        value = opcode.arg.reader(self._stream)
        if opcode.name in ("BINSTRING", "SHORT_BINSTRING"):
            value = value.encode("latin-1")
        return value.decode("utf-8", "replace") if isinstance(value, (bytes, bytearray)) else value

    def _step(self, name: str, argument: Any) -> None:
        stack = self._stack
        if name in _LITERALS:
            stack.append(argument)
        elif name in ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"):
            index = len(self._memo) if argument is None else argument
            if not 0 <= index < 2**32:  # Larger numbers can be chosen to share a hash.
                raise ValueError("a reference is out of range")
            self._memo[index] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            stack.append(self._memo[argument])
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif name == "MARK":
            self._outer_stacks.append(stack)
            self._stack = []
        elif name in _TUPLE_SIZES:
            stack.append(self._take(_TUPLE_SIZES[name]))
        elif name in ("TUPLE", "LIST", "FROZENSET", "DICT", "EMPTY_DICT"):
            items = [] if name == "EMPTY_DICT" else self._since_mark()
            self._stack.append(_Pairs(items=items) if name.endswith("DICT") else items)
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self._take(1) if name == "APPEND" else self._since_mark()
            self._top(list).extend(items)
        elif name in ("SETITEM", "SETITEMS"):
            items = self._take(2) if name == "SETITEM" else self._since_mark()
            self._top(_Pairs).items.extend(items)
        elif name == "POP" and stack:
            stack.pop()
        elif name in ("POP", "POP_MARK"):
            self._since_mark()
        elif name == "DUP":
            stack.append(stack[-1])
        elif name not in ("PROTO", "FRAME"):
            self._object_step(name, argument)

    def _object_step(self, name: str, argument: Any) -> None:
        if name == "GLOBAL":
            self._stack.append(_named(*argument.split(" ", 1)))
        elif name == "STACK_GLOBAL":
            self._stack.append(_named(*self._take(2)))
        elif name in ("REDUCE", "NEWOBJ"):
            self._stack.append(_stand_in(*self._take(2)))
        elif name in ("INST", "OBJ"):
            items = self._since_mark()
            maker = _named(*argument.split(" ", 1)) if name == "INST" else items.pop(0)
            self._stack.append(_stand_in(maker, items))
        elif name == "BUILD":
            state = self._stack.pop()
            if isinstance(self._stack[-1], _Pairs) and isinstance(state, _Pairs):
                self._stack[-1].state = state
        else:
            raise FleetgaugeError(f"the pickle uses {name}, which a WMCore job report never does")

    def _take(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _since_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._outer_stacks.pop()
        return items

    def _top(self, kind: type) -> Any:
        if not isinstance(self._stack[-1], kind):
            raise ValueError("it adds items to what is not a container")
        return self._stack[-1]


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 16)]) if match[1] else _ESCAPED.get(match[2], match[2])


def _named(module: Any, name: Any) -> _Name:
    if not (isinstance(module, str) and isinstance(name, str)):
        raise ValueError("a name is not text")
    full_name = f"{module[:100]}.{name[:100]}"
    if full_name not in _ROLES:
        raise FleetgaugeError(f"the pickle names {full_name!r}, which a WMCore job report never holds")
    return _Name(_ROLES[full_name])


def _stand_in(maker: Any, arguments: Any) -> Any:
    if not isinstance(maker, _Name) or not isinstance(arguments, list):
        raise ValueError("it calls what is not a class")
    role, first = maker.role, arguments[0] if arguments else None
    if role == "reconstructor" and isinstance(first, _Name):
        role, first = first.role, arguments[2]
    if role in ("section", "report"):
        return _Pairs(role)
    if role == "dict" and isinstance(first, (_Pairs, type(None))):
        return first or _Pairs()
    if role == "list" and isinstance(first, (list, type(None))):
        return [] if first is None else first
    if role == "encode" and isinstance(first, str):
        return _Latin1(first)
    if role == "scalar" and not isinstance(first, (list, _Pairs, _Name)):
        return "" if first is None else first
    raise ValueError("it builds a value in a way that WMCore never does")


def _pairs(container: _Pairs) -> zip[tuple[Any, Any]]:
    items = iter(container.items)
    return zip(items, items)


class _Writer:
    """Turns the graph into a tree. A shared value is paid for each time that it is written."""

    def __init__(self) -> None:
        self._values = 0
        self._characters = 0

    def value(self, value: Any, depth: int) -> Any:
        self._spend(value)
        if depth > MAX_DEPTH:
            raise FleetgaugeError(f"the pickle contains itself, or is past the limit of {MAX_DEPTH} levels")
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, _Pairs):
            return self._object(value, depth + 1)
        if isinstance(value, _Latin1):
            return self.value(value.text, depth).encode("latin-1", "replace").decode("utf-8", "replace")
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return None if isinstance(value, _Name) or (isinstance(value, int) and value.bit_length() > 128) else value

    def _object(self, source: _Pairs, depth: int) -> dict[str, Any]:
        is_section = source.role != "dict"
        tree = {}
        for key, value in _pairs((source.state or _Pairs()) if is_section else source):
            name = self.value(key, depth)
            name = name if isinstance(name, str) else self.value(str(name), depth)
            # A section's bookkeeping includes the reference to its parent.
            if not (is_section and name.startswith("_internal_")):
                tree[name] = self.value(value, depth)
        return tree

    def _spend(self, value: Any) -> None:
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if self._values > MAX_VALUES or self._characters > MAX_JSON_CHARACTERS:
            raise FleetgaugeError(
                f"the pickle expands past the limit of {MAX_VALUES} values or {MAX_JSON_CHARACTERS} characters"
            )
