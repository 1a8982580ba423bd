import gzip
import json
import math
from datetime import UTC, datetime

import pytest
from fleetgauge_client._bodies import text as client_text
from hypothesis import given
from hypothesis import strategies as st

from models import limits
from models.errors import InputError, TooLargeError
from models.reading.bodies import inflate, to_text
from models.reading.documents import BrokenReport, json_reports
from models.reading.fields import Context
from models.sources import gpustack, native, taskvine
from tests.sources.mutation import quick

A, B = {"name": "nöde", "sizes": [1, {"x": 2}]}, {"name": "b"}
LINE_A, LINE_B = json.dumps(A, ensure_ascii=False), json.dumps(B)
PRETTY_A = json.dumps(A, indent=2)


@pytest.mark.parametrize(
    "text",
    [
        f"[{LINE_A}, {LINE_B}]",
        f"{LINE_A}\n{LINE_B}\n",
        f"{LINE_A}\r\n\r\n{LINE_B}",
        f"{LINE_A}{LINE_B}",
        f"{LINE_A},\n{LINE_B},\n",
        f"[{LINE_A}]\n[]\n[{LINE_B}]",
        f"\ufeff{LINE_A}\n\ufeff{LINE_B}\n\x1a",
        f"\x1e{LINE_A}\n\x1e{LINE_B}\n",
        f"{PRETTY_A}\n{LINE_B}",
        f"[rack 4] reports\n\n{PRETTY_A}\n  {LINE_B}\n[me@login ~]$ ",
        f"```json\n[{PRETTY_A},\n{LINE_B}]\n```",
    ],
)
def test_ways_to_hold_two_reports(text):
    assert json_reports(text.encode()) == [A, B]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(encoding):
    assert json_reports(LINE_A.encode(encoding)) == [A]


@pytest.mark.parametrize("decode", [to_text, client_text.to_text], ids=["server", "client"])
@pytest.mark.parametrize(
    "text", ["{}", LINE_A, f"\x1b[32m$\x1b[0m cat\n{LINE_B}", "type\xa0\xa0vine_manager\n"], ids=range(4)
)
def test_short_or_odd_text_is_never_taken_for_another_encoding(decode, text):
    marked = [f"\ufeff{text}".encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")]
    bare = [text.encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")]
    assert {decode(body) for body in marked + bare} == {text}


def test_what_is_not_unicode_is_read_as_a_legacy_encoding():
    assert (to_text(b"\x80\r\n\xff\r"), to_text(b"a\x81")) == ("€\nÿ\n", "a\x81")


def test_bare_nan_and_infinity_are_read():
    (report,) = json_reports(b'{"a": NaN, "b": -Infinity, "c": 1e999}')
    assert math.isnan(report["a"])
    assert (report["b"], report["c"]) == (-math.inf, math.inf)


@pytest.mark.parametrize("broken", ['{"name": "cut', '{"name":', 'me": "b"}', "{oops}", '{"a":' * 5000], ids=range(5))
def test_a_broken_line_leaves_the_others(broken):
    first, second, third = json_reports(f"{LINE_A}\n\n{broken}\n  {LINE_B}\n".encode())
    assert (first, third) == (A, B)
    assert second.reason.startswith("line 3 is not valid JSON")


def test_a_broken_first_line_is_not_a_title():
    first, second = json_reports(f'{{"name": "cut\n{LINE_B}'.encode())
    assert (type(first), second) == (BrokenReport, B)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "the body is empty"),
        ("<html></html>", "not JSON: it begins '<html>"),
        ('{\n "a": 1,\n "b": }', "at line 3, column 7"),
        (f"[\n{LINE_A}\n{LINE_B}\n", "not valid JSON"),
        (f'{{"items": [\n{LINE_A}\n{LINE_B}\n]}}', "not valid JSON"),
        ('{\n "a": 1,\n}', "trailing comma"),
        ("{oops}\n{again}", "line 1 is not valid JSON"),
        ('{"a":' + "[" * 50_000 + "]" * 50_000 + "}", "nested too deeply"),
        ('{"a":' + "9" * 5000 + "}", "too many digits"),
    ],
    ids=range(9),
)
def test_an_unreadable_body_names_its_fault(text, message):
    with pytest.raises(InputError, match=message) as caught:
        json_reports(text.encode())
    assert caught.type is InputError


@pytest.mark.parametrize("form", [b"[%s{}]", b"%s{}"])
def test_the_limit_on_reports(form):
    assert len(json_reports(form % (b"{}," * (limits.REPORTS_PER_REQUEST - 1)))) == limits.REPORTS_PER_REQUEST
    with pytest.raises(TooLargeError, match="reports per request"):
        json_reports(form % (b"{}," * limits.REPORTS_PER_REQUEST))


def test_the_limit_on_values():
    with pytest.raises(TooLargeError, match="JSON values"):
        json_reports(b'{"a": [' + b"0," * limits.JSON_VALUES + b"0]}")


def test_gzip_is_found_from_the_bytes_and_may_have_several_members():
    assert inflate(b"{}") == b"{}"
    assert inflate(gzip.compress(b"one") + gzip.compress(b"two") + b"\0\0") == b"onetwo"


@pytest.mark.parametrize(
    ("body", "message"), [(gzip.compress(b"one")[:-4], "cut short"), (b"\x1f\x8bnonsense", "damaged")], ids=range(2)
)
def test_bad_gzip(body, message):
    with pytest.raises(InputError, match=message):
        inflate(body)


def test_gzip_stops_at_the_body_limit(monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    assert len(inflate(gzip.compress(bytes(1000)))) == 1000
    with pytest.raises(TooLargeError, match="limit of 1000 bytes"):
        inflate(gzip.compress(bytes(600)) * 2)


@quick
@given(st.lists(st.sampled_from([*'{}[]",: \n\ufeff\0', '":', "title", LINE_B])), st.binary(max_size=2))
def test_any_text_gives_reports_or_an_input_error(pieces, tail):
    try:
        reports = json_reports("".join(pieces).encode() + tail)
    except InputError as error:
        assert str(error)
    else:
        assert reports == [] or not all(isinstance(report, BrokenReport) for report in reports)


@pytest.mark.parametrize("read", [native.read_workers, native.read_queues, gpustack.read, taskvine.read])
@pytest.mark.parametrize("stray", ["502 Bad Gateway", "<html>\n</html>", "}"])
def test_a_line_between_reports_draws_a_warning(read, stray):
    extra = {gpustack.read: {"state": "ready", "status": {}}, taskvine.read: {"type": "vine_manager", "port": 1}}
    first, second = (json.dumps({"name": name} | extra.get(read, {})) for name in "ab")
    context = Context(received_at=datetime(2025, 1, 1, tzinfo=UTC))
    assert read(f"a title\n{first}\n{second}\n$ ".encode(), context).warnings == []
    batch = read(f"{first}\n{stray}\n{second}\n".encode(), context)
    assert ([report.index for report in batch.reports], batch.rejected) == ([0, 1], [])
    [warning] = batch.warnings
    assert (warning.index, warning.code, warning.message[:7]) == (1, "line_ignored", "line 2 ")
