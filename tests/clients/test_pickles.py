"""Report.pkl to JSON."""

import json
import pickle
import sys
from collections import OrderedDict
from contextlib import suppress

import pytest
from fleetgauge_client import FleetgaugeError
from fleetgauge_client.pickles import is_pickle, to_json
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clients.reports import pickled, printed


def with_value(opcodes):
    """A report whose `extra` is what these opcodes leave on the stack."""
    section = b"ccopy_reg\n_reconstructor\np0\n(cWMCore.Configuration\nConfigSection\nc__builtin__\nobject\nNtR"
    return section + b"(dS'steps'\n(lsS'extra'\n" + opcodes + b"sb."


def extra_of(data):
    return json.loads(to_json(data))["FrameworkJobReport"]["extra"]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol_gives_the_same_tree(protocol):
    shared = [1, (2.5, None, True)]
    extra = ["é\n€", "é".encode(), b"", float("nan"), 2**70, {3: {"a"}}, OrderedDict(a=1), shared, shared]
    data = pickled(protocol, extra=extra)
    assert is_pickle(data)
    assert json.loads(to_json(data)) == {
        "FrameworkJobReport": {
            "steps": ["cmsRun1"],
            "cmsRun1": {"status": 0, "startTime": 1741000000, "stopTime": 1741000090.5},
            "task": "/zee/Reco",
            "WMAgentJobID": 7,
            "extra": ["é\n€", "é", "", None, 2**70, {"3": ["a"]}, {"a": 1}, *[[1, [2.5, None, True]]] * 2],
        }
    }


@pytest.mark.parametrize(
    ("opcodes", "value"),
    [
        (b"S'caf\\xc3\\xa9 \\xff\\n\\\\n\\''\n", "café \ufffd\n\\n'"),
        (b"U\x02\xc3\xa9", "é"),
        (b"L12L\n", 12),
        (b"ccopy_reg\n_reconstructor\n(cfuture.types.newstr\nnewstr\nc__builtin__\nunicode\nV30\ntR", "30"),
    ],
)
def test_python_2_values(opcodes, value):
    assert extra_of(with_value(opcodes)) == value
    if b"U" not in opcodes:
        assert extra_of(with_value(opcodes).replace(b"\n", b"\r\n")) == value


def test_nothing_that_a_pickle_names_is_imported_or_called(tmp_path, monkeypatch):
    (tmp_path / "named_by_a_pickle.py").write_text("def call(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    folder = tmp_path / "made"
    for call in (b"cnamed_by_a_pickle\ncall\n)R", b"cos\nmkdir\n(V%s\ntR" % bytes(folder), b"(Vx\nios\nmkdir\n"):
        with pytest.raises(FleetgaugeError, match="never holds"):
            to_json(with_value(call))
    assert "named_by_a_pickle" not in sys.modules
    assert not folder.exists()


DOUBLING = b"N" + b"2\x86" * 60
BAD = {
    "a list in itself": (with_value(b"]2a"), "contains itself"),
    "deep nesting": (with_value(b"N" + b"\x85" * 100_000), "100 levels"),
    "shared tuples": (with_value(DOUBLING), "expands past"),
    "shared tuples as a key": (with_value(b"}" + DOUBLING + b"Ns"), "expands past"),
    "shared text": (with_value(b"(V" + b"x" * 2**20 + b"\n" + b"2" * 1000 + b"l"), "expands past"),
    "keys in keys": (with_value(b"}" * 45 + b"V'\\u005c\"\n" + b"Ns" * 45), "expands past"),
    "a length that lies": (with_value(b"\x8e" + (2**50).to_bytes(8, "little")), "cut short"),
    "an endless number": (with_value(b"L" + b"9" * 100_000 + b"\n"), "damaged"),
    "an extension": (with_value(b"\x82\x01"), "EXT1"),
    "cut short": (pickled()[:-20], "cut short"),
    "two in a file": (pickled() * 2, "more data follows"),
    "empty": (b"", "empty"),
    "no report": (pickle.dumps({"steps": []}), "not a WMCore job report"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_pickle_is_refused_with_its_cause(name):
    data, cause = BAD[name]
    with pytest.raises(FleetgaugeError, match=cause):
        to_json(data)


def test_a_huge_memo_index_costs_nothing():
    assert extra_of(with_value(b"K\x05r\xff\xff\xff\xff")) == 5


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.sampled_from([0, 2, 4]), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=4))
def test_damage_raises_no_other_error(protocol, changes):
    data = bytearray(pickled(protocol))
    for position, byte in changes:
        data[position % len(data)] = byte
    with suppress(FleetgaugeError):
        assert "steps" in json.loads(to_json(bytes(data)))["FrameworkJobReport"]


def test_other_forms_are_not_pickles():
    assert not any(map(is_pickle, (printed().encode(), b"{}", b"<?xml", b"", b"cores_total\n4\nport\n")))
