"""Programs match on codes, so each has its cause, and docs/errors.md lists them all."""

import json
import re
from typing import get_args

import pytest

from models import codes
from tests.support.manual import ROOT

OLD_PICKLE = b"\x80\x02}q\x00."


@pytest.mark.parametrize(
    ("heading", "kind"),
    [("Problems", codes.ProblemCode), ("Rejections", codes.RejectionCode), ("Warnings", codes.WarningCode)],
)
def test_the_page_lists_every_code(heading, kind):
    section = (ROOT / "docs/errors.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == list(get_args(kind))


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status", "code"),
    [
        ("GET", "/v1/workers?limit=x", None, {}, 400, "invalid_parameter"),
        ("GET", "/v1/usage?start=2025-02-01&end=2025-01-01", None, {}, 400, "invalid_parameter"),
        ("POST", "/v1/ingest/workers", b"{", {}, 400, "unreadable_body"),
        ("GET", "/v1/workers", None, {"Authorization": "Bearer wrong"}, 401, "token_unknown"),
        ("GET", "/v1/workers", None, {"X-Forwarded-For": "192.0.2.1"}, 403, "not_local"),
        ("GET", "/nowhere", None, {}, 404, "not_found"),
        ("GET", "/v1/jobs/none", None, {}, 404, "not_found"),
        ("PUT", "/v1/workers", None, {}, 405, "method_not_allowed"),
        ("GET", "/v1/capacity/fit?pool=nobody&cores=1", None, {}, 409, "pool_silent"),
        ("POST", "/v1/ingest/workers", b"{}\n" * 20_001, {}, 413, "too_large"),
        ("POST", "/v1/ingest/wmcore", OLD_PICKLE, {}, 415, "unsupported_format"),
        ("POST", "/v1/ingest/workers", b"{}", {}, 422, "reports_rejected"),
        ("GET", "/v1/capacity/history?start=2001-01-01&step=5m", None, {}, 422, "reply_too_large"),
    ],
    ids=range(13),
)
def test_problems(any_server, method, path, body, headers, status, code):
    reply = any_server.http.request(method, path, content=body, headers=headers)
    assert (reply.status_code, reply.json()["code"]) == (status, code)


def test_rejections_and_warnings(any_server, pool):
    reports = [
        (7, "unreadable_report"),
        ({"host": {"name": "a"}, "coreInfo": {}}, "wrong_route"),
        ({"name": ""}, "invalid_field"),
        ({"name": "a" * 513}, "too_large"),
        ({"name": "a", "observed_at": "1999-01-01"}, "time_too_early"),
        ({"name": "a", "observed_at": "now+1h"}, "clock_ahead"),
        ({"name": "a", "cores": -1}, "value_discarded"),
        ({"name": "b", "labels": {"rack": "a" * 513}}, "value_cut"),
        ({"name": "c", "devices": [{"key": "0"}, {"key": "0"}]}, "item_left_out"),
        ({"name": "d", "colour": "red"}, "unknown_key"),
    ]
    body = json.dumps([report for report, _ in reports])
    result = any_server.http.post("/v1/ingest/workers", params={"pool": pool}, content=body).json()
    found = [(one["index"], one["code"]) for one in result["rejected"] + result["warnings"]]
    assert found == [(index, code) for index, (_, code) in enumerate(reports)]
