import json
import math
import pickle
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models import limits
from models.errors import InputError, TooLargeError, UnsupportedFormatError
from models.reading.fields import Context
from models.records import JobError
from models.sources import wmcore
from models.sources.wmcore import literals
from tests.sources.mutation import assert_refused_or_storable, quick, with_odd_bytes, with_odd_values

EXAMPLES = Path(__file__).parents[2] / "openapi/examples/wmcore"
NOW = datetime(2025, 7, 1, tzinfo=UTC)
START = datetime(2025, 3, 1, tzinfo=UTC)
T0 = START.timestamp()
MIB = 2**20
DETAILS = "couldn't read 'x.root'\n\nD:\\new | tries = 3\ngave up"
TREE = {
    "task": "/top_pairs/Digi",
    "WMAgentJobID": 77,
    "siteName": "T1_ZZ_Lake",
    "hostName": "n4.example.org",
    "steps": ["cmsRun1", "cmsRun2"],
    "cmsRun1": {
        "status": 0,
        "startTime": T0,
        "stopTime": T0 + 100,
        "performance": {
            "cpu": {"TotalJobCPU": "1.5e+02", "NumberOfThreads": "2", "EventSetup Get (s)": "-nan"},
            "memory": {"PeakValueRss": "800"},
            "storage": {"readTotalMB": 3.0, "writeTotalMB": 1.5},
        },
        "input": {"source": {"files": {"fileCount": 2, "file0": {"runs": {"9": [1, 2]}}, "file1": {"lfn": "b"}}}},
        "output": {"pfn": "c", "RAW": {"files": {"fileCount": 1, "file0": {"lfn": "c"}}}},
    },
    "cmsRun2": {
        "status": 1,
        "startTime": T0 + 100,
        "stopTime": T0 + 250.5,
        "performance": {"memory": {"PeakValueRss": "0"}},
        "WMCMSSWSubprocess": {"userTime": 40.0, "sysTime": 2.0},
        "errors": {"errorCount": 1, "error0": {"exitCode": "8028", "type": "Fatal", "details": DETAILS}},
    },
}
XML = (EXAMPLES / "cmssw-report.xml").read_text()


def entries(section=TREE, path="FrameworkJobReport"):
    for key, value in section.items():
        if isinstance(value, dict):
            yield f"{path}.section_('{key}')\n"
            yield from entries(value, f"{path}.{key}")
        else:
            yield f"{path}.{key} = '{value}'\n" if isinstance(value, str) else f"{path}.{key} = {value}\n"


def printed(tree=TREE):
    return "".join(entries(tree))


def step(status=0, *codes, **more):
    errors = [{"exitCode": code} for code in codes]
    return {"status": status, "errors": errors, "site": "T1_ZZ_Lake"} | more


def report(**steps):
    return {"task": "/top_pairs/Digi", "steps": steps or {"cmsRun1": step(start=T0, stop=T0 + 60)}}


def couch(**changes):
    return {"_id": "77-1", "jobid": 77, "retrycount": 1, "timestamp": T0 + 900, "fwjr": report()} | changes


def archived(**meta):
    meta = {"host": "agent-a", "wn_name": "n4", "fwjr_id": "77-1", "jobstate": "success", "ts": T0 + 900} | meta
    return {"steps": [step(name="cmsRun1", start=T0, stop=T0 + 60, input=[{}, {}])], "meta_data": meta}


def read(body, **context):
    if isinstance(body, dict | list):
        body = json.dumps(body)
    context = Context(**{"received_at": NOW} | context)
    return wmcore.read(body.encode() if isinstance(body, str) else body, context)


def jobs(body, **context):
    batch = read(body, **context)
    assert not batch.rejected
    return [report.completion for report in batch.reports]


def one(body, **context):
    (job,) = jobs(body, **context)
    return job


def test_printed_report():
    job = one(printed())
    assert (job.pool, job.worker, job.part) == ("T1_ZZ_Lake", "n4.example.org", "77")
    assert (job.project, job.name, job.outcome, job.exit_code) == ("top_pairs", "/top_pairs/Digi", "failed", 8028)
    assert (job.started_at, job.ended_at, job.wall_seconds) == (START, START + timedelta(seconds=250.5), 250.5)
    assert (job.cpu_seconds, job.cores, job.peak_rss_bytes, job.gpus) == (192, 2, 800 * MIB, None)
    assert (job.details.input_files, job.details.output_files) == (2, 1)
    assert job.details.errors == [JobError(step="cmsRun2", exit_code=8028, type="Fatal", details=DETAILS)]
    first, second = job.details.steps
    assert (first.succeeded, first.read_bytes, first.written_bytes) == (True, 3 * MIB, 1.5 * MIB)
    assert (second.succeeded, second.peak_rss_bytes) == (False, None)


SAVED = {
    "crlf": "\ufeff" + printed().replace("\n", "\r\n"),
    "utf-16": printed().encode("utf-16"),
    "session": f">>> print(report)\n{printed()}\n>>> name = 'x'\n",
    "web table": "A gist\n" + "".join(f"| {line} | |\n" for line in printed().splitlines()) + "Sign in",
    "quoted": "".join(f"> {line}\n" for line in printed().splitlines()),
    "indented": "".join(f"    {line}\n" for line in printed().splitlines()),
    "numbered": "".join(f"{n:6}\t{line}\n" for n, line in enumerate(printed().splitlines(), 1)),
    "sorted": "".join(sorted(entries())),
    "reversed": "".join(reversed(list(entries()))),
    "line twice": printed() + "FrameworkJobReport.WMAgentJobID = 77\n",
    "no section lines": "".join(entry for entry in entries() if "section_" not in entry),
    "bytes": printed().replace("'T1_ZZ_Lake'", "b'T1_ZZ_Lake'").replace("'800'", "'b'800''"),
    "python 2": printed().replace("['cmsRun1', ", "[u'cmsRun1', ").replace("[1, 2]", "[1L, 2L]"),
    "json tree": json.dumps({"FrameworkJobReport": TREE}, sort_keys=True),
    "bare json tree": json.dumps(TREE),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_report_saved_again_is_the_same_job(form):
    assert one(SAVED[form], received_at=NOW + timedelta(days=1)) == one(printed())


def test_json_tree_and_text_agree_on_what_json_cannot_spell():
    text = printed() + "FrameworkJobReport.rate = nan\nFrameworkJobReport.a.b = {7: (1.0, 'x')}\n"
    assert one(text).key == one({"FrameworkJobReport": TREE | {"rate": None, "a.b": {"7": [1, "x"]}}}).key


@pytest.mark.parametrize("gap", ["", "\n", "\n==> Report.1.txt <==\n"])
def test_several_printed_reports(gap):
    retry = {"Extra": {"status": 0}} | TREE | {"steps": ["Extra", "cmsRun1", "cmsRun2"]}
    assert jobs(printed() + gap + printed(retry)) == [one(printed()), one(printed(retry))]


def test_a_gap_decides_whose_an_unshared_key_is():
    second = {"campaign": "Spring"} | TREE
    assert jobs(f"{printed()}\n{printed(second)}") == [one(printed()), one(printed(second))]


def test_text_is_never_evaluated():
    assert one(printed().replace("= 77", "= int('7') * 11")).part == "int('7') * 11"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{'a': [1L, -2.5e-3, None], 3: (True,)}", {"a": [1, -0.0025, None], "3": [True]}),
        (r"""["it's", u'\xe9\n', b'\xc3\xa9', inf]""", ["it's", "é\n", "é", math.inf]),
        ("[1, 2", "[1, 2"),
        ("{{'a': 1}: 2}", "{{'a': 1}: 2}"),
        ("[" * 5000, "[" * 5000),
    ],
    ids=["containers", "strings", "unclosed", "nested key", "deep"],
)
def test_literals(text, value):
    assert literals.parse(text) == value


def test_wrapper_times_and_allotted_cores_win():
    job = one(
        printed(TREE | {"WMTiming": {"WMJobStart": T0 - 10, "WMJobEnd": T0 + 290}, "jobFeatures": {"allocated_cpu": 8}})
    )
    assert (job.wall_seconds, job.cores) == (300, 8)


def test_an_end_before_the_start_is_dropped():
    batch = read(report(a=step(start=T0, stop=T0 - 5)))
    job = batch.reports[0].completion
    assert (job.started_at, job.ended_at, job.wall_seconds) == (START, None, None)
    assert "before its start" in batch.warnings[0].message


@pytest.mark.parametrize("bad", [-1, "-nan", "inf", math.nan, "", None])
def test_impossible_readings_are_unknown(bad):
    figures = {"cpu": {"TotalJobCPU": bad, "NumberOfThreads": bad}, "memory": {"PeakValueRss": bad}}
    job = one(report(a=step(start=bad, stop=bad, performance=figures)))
    assert (job.started_at, job.ended_at, job.cpu_seconds, job.cores, job.peak_rss_bytes) == (None,) * 5


@pytest.mark.parametrize(
    ("steps", "outcome", "exit_code"),
    [
        ({"a": step("0"), "b": step("Success")}, "succeeded", 0),
        ({"a": step(), "logArch1": step(1, 60307)}, "succeeded", 60307),
        ({"a": step(2)}, "failed", 0),
        ({"a": step(None, None)}, "failed", 99999),
        ({"a": step(1, 99999), "b": step(1, 0, "84")}, "failed", 84),
        ({"b": step(1, 99108, start=T0 + 5), "a": step(1, 139, start=T0)}, "failed", 139),
        ({}, "failed", 0),
    ],
)
def test_outcome_and_exit_code(steps, outcome, exit_code):
    job = one({"task": "None", "steps": steps})
    assert (job.outcome, job.exit_code, job.name, job.project) == (outcome, exit_code, None, None)


def test_the_agents_verdict_wins():
    assert one(couch(jobstate="jobfailed")).outcome == "failed"
    emptied = one(couch(jobstate="success", fwjr={}))
    assert (emptied.outcome, emptied.exit_code, emptied.details.input_files) == ("succeeded", None, None)


def test_observed_at_dates_only_a_report_without_times():
    assert one(couch(), observed_at=NOW).filed_at == START + timedelta(seconds=60)
    assert one(couch(fwjr={})).filed_at == START + timedelta(seconds=900)
    assert one(couch(fwjr={}), observed_at=START).filed_at == START
    assert one(XML).filed_at == NOW


@pytest.mark.parametrize("site", [{}, "Unknown", "NoReportedSite", None])
def test_a_missing_site_is_the_default_pool(site):
    assert one(report(a=step(site=site))).pool == "default"


def test_wmarchive():
    job = one(archived())
    assert (job.worker, job.part, job.pool, job.details.input_files) == ("n4", "77", "T1_ZZ_Lake", 2)


def test_different_attempts_never_share_a_key():
    documents = [
        *(couch(), couch(jobid=78), couch(retrycount=2), couch(fwjr={}), couch(fwjr={}, timestamp=T0)),
        *(archived(), archived(host="agent-b"), archived(fwjr_id="77-2"), archived(crab_id="9")),
        *(TREE, TREE | {"WMAgentJobName": "other-0"}),
    ]
    assert len({job.key for job in jobs(documents)}) == len(documents)
    assert one(XML).key != one(XML.replace("raw-19", "raw-20")).key


def test_database_bookkeeping_leaves_the_key_alone():
    assert one(couch(_rev="2-b", archivestatus="uploaded")).key == one(couch()).key
    assert one(archived() | {"wmaid": "f0", "wmats": T0}).key == one(archived()).key
    assert one(XML, observed_at=START).key == one(XML.replace("\n", "\r\n").replace("  ", "")).key


def test_respelt_values_give_the_same_job():
    assert one(couch(jobid=77.0, retrycount="1.0")) == one(couch())
    assert one(TREE | {"campaign": "\u00e9t\u00e9"}).key == one(TREE | {"campaign": "e\u0301te\u0301"}).key


def test_view_reply():
    rows = [
        {"id": "77-1", "key": 1, "value": None, "doc": couch()},
        {"id": "_design/views", "key": 2, "value": {}, "doc": {}},
        {"id": "78-0", "key": 3, "value": {"rev": "1-a"}},
    ]
    batch = read({"total_rows": 3, "rows": rows})
    assert ([report.completion for report in batch.reports], batch.skipped) == ([one(couch())], 1)
    assert "include_docs=true" in batch.rejected[0].reason


def test_errors_are_bounded():
    errors = [{"exitCode": 0, "details": "x\0" * 9000}] * 60 + [{"exitCode": 7}]
    job = one(report(a=step(1, errors=errors)))
    assert (job.exit_code, len(job.details.errors)) == (7, 50)
    assert job.details.errors[0].details == "x" * limits.TEXT_LENGTH


def test_text_is_bounded():
    with pytest.raises(TooLargeError, match=str(limits.TEXT_VALUES)):
        read(XML + "<a/>" * limits.TEXT_VALUES)


def test_xml():
    job = one(f'<?xml version="1.0" encoding="ISO-8859-1"?>\n{XML}')
    assert (job.outcome, job.exit_code, job.started_at, job.wall_seconds) == ("succeeded", 0, None, 1800)
    assert (job.cpu_seconds, job.cores, job.peak_rss_bytes) == (6480, 4, 5120 * MIB)
    assert (job.details.input_files, job.details.output_files, job.details.steps[0].read_bytes) == (1, 1, 1024 * MIB)


def test_xml_error_that_quotes_other_forms():
    error = '<FrameworkError ExitStatus="65" Type="T"><![CDATA[a\0\x1b\nFrameworkJobReport.x = 1\n{"a": 1}]]>'
    job = one(XML.replace("<File>", f"{error}</FrameworkError><File>"))
    assert (job.outcome, job.exit_code) == ("failed", 65)
    assert job.details.errors[0].details == 'a\nFrameworkJobReport.x = 1\n{"a": 1}'


def test_a_cut_xml_report_does_not_sink_the_one_before():
    batch = read(XML + XML[:200])
    assert len(batch.reports) == 1
    assert "cut short" in batch.rejected[0].reason


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("value", [TREE, object()], ids=["dict", "instance"])
def test_pickles_are_refused(protocol, value):
    with pytest.raises(UnsupportedFormatError, match="fleetgauge-client send"):
        read(pickle.dumps(value, protocol))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "empty"),
        ("all good", "not a job report"),
        ("FrameworkJobReport.task = '/a/b'", "steps"),
        (XML.replace("raw-19", "a&b"), "line 3"),
        ('<!DOCTYPE FrameworkJobReport [<!ENTITY a "b">]>\n' + XML, "DOCTYPE"),
        ('<?xml version="1.0"?><other/>', "no <FrameworkJobReport>"),
    ],
    ids=["empty", "prose", "fragment", "ampersand", "doctype", "other xml"],
)
def test_unreadable_bodies(body, cause):
    with pytest.raises(InputError, match=cause):
        read(body)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"type": "vine_manager"}, "ingest/taskvine"),
        ({"name": "gpu-1", "status": {}}, "ingest/gpustack"),
        ({"steps": ["build", "test"]}, "not a WMCore job report"),
        (couch(fwjr=[]), "fwjr must be an object"),
        (printed().partition("FrameworkJobReport.section_('cmsRun2')")[0], "'cmsRun2', which the report lacks"),
        (report(a=step(start=T0 - 400 * 86400, stop=T0)), "longer than a year"),
    ],
    ids=["taskvine", "gpustack", "other steps", "fwjr", "cut short", "too long"],
)
def test_rejections(body, cause):
    batch = read(body)
    assert not batch.reports
    assert cause in batch.rejected[0].reason


@pytest.mark.parametrize(
    ("name", "outcome", "wall_seconds"),
    [
        ("example.json", "succeeded", 3600),
        ("printed-report.txt", "failed", 900),
        ("cmssw-report.xml", "succeeded", 1800),
    ],
)
def test_examples(name, outcome, wall_seconds):
    batch = read((EXAMPLES / name).read_bytes())
    job = batch.reports[0].completion
    assert (job.outcome, job.wall_seconds, job.cores, batch.warnings) == (outcome, wall_seconds, 4, [])


BODIES = [text.encode() for text in (printed() * 2, SAVED["web table"], XML, json.dumps(couch()))]
REPORTS = [{"FrameworkJobReport": TREE}, couch(), archived()]


@quick
@given(st.sampled_from(BODIES).flatmap(with_odd_bytes) | st.sampled_from(REPORTS).flatmap(with_odd_values))
def test_damaged_reports_never_crash(body):
    assert_refused_or_storable(wmcore.read, body, Context(received_at=NOW))
