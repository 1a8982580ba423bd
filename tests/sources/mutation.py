"""Hypothesis strategies that damage a good report, and what must hold for whatever is read from one."""

import copy
import json
import math

import msgspec
from hypothesis import settings
from hypothesis import strategies as st

from models.errors import InputError

quick = settings(max_examples=250, derandomize=True, deadline=None, database=None)

_ODD_VALUES = st.sampled_from(
    [
        *(None, True, False, 0, -1, 0.5, 1e-320, 2**31, 2**63, 10**400, math.nan, math.inf),
        *("", " ", "-1", "1e999", "NaN", "\0", "\ud800", "x" * 5000, "0001-01-01T00:00:00+14:00"),
        *([], [None], [[]], [{}], {}, {"total": {}}),
    ]
)


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@st.composite
def with_odd_values(draw, report):
    report = copy.deepcopy(report)
    for parent, key in draw(st.lists(st.sampled_from(list(_places(report))), min_size=1, max_size=4)):
        parent[key] = draw(_ODD_VALUES)
    return json.dumps(report).encode()


@st.composite
def with_odd_bytes(draw, body):
    start = draw(st.integers(0, len(body)))
    return body[:start] + draw(st.binary(max_size=3)) + body[start + draw(st.sampled_from([0, 1, 3, len(body)])) :]


def assert_refused_or_storable(read, body, context):
    try:
        batch = read(body, context)
    except InputError as error:
        assert str(error)
        return
    _assert_storable(msgspec.to_builtins(batch))


def _assert_storable(value, key=None):
    if isinstance(value, dict):
        for name, item in value.items():
            _assert_storable(name)
            _assert_storable(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            _assert_storable(item)
    elif isinstance(value, str):
        assert b"\0" not in value.encode()
    elif isinstance(value, int | float):
        assert 0 <= (abs(value) if key == "exit_code" else value) < 2**63
