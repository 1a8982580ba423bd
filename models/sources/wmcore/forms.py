"""Finding which of WMCore's forms a body is in, and splitting it into reports."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from models import limits
from models.errors import InputError, TooLargeError, UnsupportedFormatError
from models.reading.bodies import to_text
from models.reading.documents import BrokenReport, json_reports
from models.sources.wmcore import cmssw_xml, printed

# Protocols 2 and later have a header; 0 and 1 begin by naming a class, or with an empty container.
_PICKLE = re.compile(rb"\x80[\x02-\x09]|\(?[ci][\w.]++\r?\n\w++\r?\n(?:p[0-9]|q|\()|\([dl]p[0-9]|[}\]]q[\x00\x01]")
# An error's text may quote another form, so the one that begins first decides.
_FIRST_FORM = re.compile(
    rf"^(?:(?P<printed>{printed.MARGIN}{printed.ROOT}\.)"
    rf"|(?P<xml>[ \t]*+<(?:\?xml|!DOCTYPE {printed.ROOT}|{printed.ROOT}\b))"
    r'|[ \t\ufeff]*+(?:\{\s*+["}]|\[\s*+[{\]]))',
    re.MULTILINE,
)
# CouchDB's views and _find, and an upload to WMArchive.
LIST_KEYS = ("rows", "docs", "data")


def job_reports(body: bytes) -> Iterable[Any]:
    if _PICKLE.match(body):
        raise UnsupportedFormatError(
            "the body is a Python pickle, which the server never loads: "
            "run `fleetgauge-client send Report.0.pkl`, which converts it"
        )
    text = to_text(body).replace("\0", "")
    first = _FIRST_FORM.search(text)
    if first and first.lastgroup:
        if sum(map(text.count, "\n,<[{(")) > limits.TEXT_VALUES:
            raise TooLargeError(f"the body is past the limit of {limits.TEXT_VALUES} lines, tags and values")
        # Each dot in a printed path can open a section, which costs as much as an object of JSON.
        if first["printed"] and text.count(".") > limits.JSON_VALUES:
            raise TooLargeError(f"the body is past the limit of {limits.JSON_VALUES} dots in printed reports")
        reports = printed.reports(text) if first["printed"] else cmssw_xml.reports(text)
        if all(isinstance(report, BrokenReport) for report in reports):
            raise InputError(reports[0].reason if reports else f"the body holds no complete line of a {printed.ROOT}")
        return reports
    if first is None and text.strip() and not text.lstrip().startswith(("{", "[")):
        raise InputError(f"the body is not a job report as printed text, JSON or XML: it begins {text.lstrip()[:40]!r}")
    return (report for document in json_reports(body) for report in _unlisted(document))


def _unlisted(document: Any) -> Iterator[Any]:
    if isinstance(document, dict) and not document.keys() & {"steps", "fwjr", printed.ROOT}:
        for key in LIST_KEYS:
            if isinstance(items := document.get(key), list):
                stated = {name: document[name] for name in ("pool", "observed_at") if name in document}
                yield from (stated | item if isinstance(item, dict) else item for item in items)
                return
    yield document
