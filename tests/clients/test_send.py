"""`fleetgauge-client send`."""

import gzip
import json
import os
import zlib

import pytest
from fleetgauge_client._bodies.routes import route_of_protobuf
from google.protobuf.json_format import ParseDict
from opencue_proto import report_pb2

from models import limits
from tests.clients.reports import pickled, printed
from tests.clients.support import EXAMPLES, example, listed, proxy, run_client, stored_reports
from tests.support.processes import free_port


@pytest.fixture
def send(any_server, pool):
    return lambda *arguments, url=any_server.url, **options: run_client(
        url, "send", "--pool", pool, *arguments, **options
    )


def host(name="node", cores=8):
    return json.dumps({"name": name, "cores": {"total": cores}})


def message(kind):
    name = {"boot": "BootReport", "status": "HostReport", "completion": "FrameCompleteReport"}[kind]
    return ParseDict(example(f"opencue-{kind}"), getattr(report_pb2, name)(), ignore_unknown_fields=True)


def test_every_example_finds_its_route_and_is_stored_once(send, pool, tmp_path):
    files = {}
    for source in (path for path in EXAMPLES.rglob("*.*") if path.name != "schema.json"):
        copy = tmp_path / str(len(files))  # The name gives no hint.
        copy.write_bytes(source.read_bytes().replace(b'"pool"', b'"former_pool"'))
        files[copy] = source.parent.name.replace("boot", "status").replace("-", "/")
    first, second = send(tmp_path), send(tmp_path)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    for copy, route in files.items():
        assert f"{copy} ({route}): " in first.stderr
    assert " 0 accepted" in second.stdout
    assert " 0 accepted" not in first.stdout


@pytest.mark.parametrize("kind", ["boot", "status", "completion"])
def test_binary_opencue_reports_are_told_apart(send, kind):
    bare = message(kind).SerializeToString()
    call = {"boot": "RqdStartup", "status": "Status", "completion": "RunningFrameCompletion"}[kind]
    request = getattr(report_pb2, f"RqdReport{call}Request")()
    getattr(request, request.DESCRIPTOR.fields[0].name).CopyFrom(message(kind))
    assert route_of_protobuf(request.SerializeToString()) == f"opencue/{kind}"
    assert f"(opencue/{kind}): 1 accepted" in send(stdin=bare).stderr


ARRAY = json.dumps([json.loads(host("a")), json.loads(host("bé"))], indent=2, ensure_ascii=False)
LINES = f"{host('a')}\n{host('bé')}\n"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(ARRAY.encode("utf-16"), id="utf-16"),
        pytest.param(ARRAY.encode("cp1252"), id="cp1252"),
        pytest.param(f"Hosts [today]\n\n{ARRAY}\nthe end".replace("\n", "\r\n").encode("utf-8-sig"), id="pasted"),
        pytest.param(b"".join(gzip.compress(line.encode()) for line in LINES.splitlines(True)), id="gzip members"),
    ],
)
def test_standard_input_in_any_dress(send, any_server, pool, body):
    assert send("-", stdin=body).returncode == 0
    assert [one["name"] for one in listed(any_server, "/v1/workers", pool, 2)] == ["a", "bé"]


def test_taskvines_dialect_and_raw_updates(send, tmp_path):
    record = '{"type":"vine_manager","name":"m","port":%d,"project":"it\\\'s","capacity_weighted":-nan}'
    (tmp_path / "plain").write_text(record % 1)
    (tmp_path / "packed").write_bytes(b"\x1a" + zlib.compress((record % 2).encode()))
    assert " 2 accepted" in send(tmp_path).stdout
    assert " 2 duplicates" in send(tmp_path).stdout


def test_a_pickle_is_the_same_job_as_its_printed_text(send, any_server, pool):
    assert "(wmcore): 1 accepted" in send(stdin=gzip.compress(pickled())).stderr
    assert "(wmcore): 1 duplicates" in send(stdin=printed().encode()).stderr
    (job,) = listed(any_server, "/v1/jobs", pool, 1)
    assert (job["project"], job["part"], job["outcome"], job["wall_seconds"]) == ("zee", "7", "succeeded", 90.5)


def test_undated_samples_take_their_files_time(send, any_server, pool, tmp_path):
    for cores in (1, 2):
        (tmp_path / str(cores)).write_text(host(cores=cores))
        os.utime(tmp_path / str(cores), (1741000000, 1741000000))
    result = send(tmp_path)
    assert " 2 accepted" in result.stdout
    assert "--observed-at now" in result.stderr
    assert listed(any_server, "/v1/workers", pool, 1)[0]["observed_at"].startswith("2025-03-03T11:06:40")
    assert " 2 accepted" in send(tmp_path, "--observed-at", "now").stdout


def test_it_goes_on_past_bad_files_and_reports(send, any_server, pool, tmp_path):
    (tmp_path / "a\x1b[2J").write_bytes(b"")
    (tmp_path / "b").write_bytes(gzip.compress(host().encode())[:-9])
    (tmp_path / "c").write_text(f'{host("c")}\n{{"name": "cut\n{{"type": "module"}}\n{json.dumps(example("gpustack"))}')
    (tmp_path / "d").write_text(ARRAY[:-1])
    (tmp_path / ".hidden").write_text("no report")
    (tmp_path / "e").mkdir()
    (tmp_path / "e/loop").symlink_to(tmp_path)
    (tmp_path / "e/good").write_text(host("e"))
    result = send(tmp_path / "absent", tmp_path)
    assert result.returncode == 1
    assert result.stdout.startswith("6 files, 5 failed: 3 accepted, 0 duplicates, 0 skipped, 2 rejected")
    causes = ("No such file", "a\\x1b[2J: error: it is empty", "gzip", "line 2 is not", "report 3: rej", "array is cut")
    assert [cause for cause in causes if cause not in result.stderr] == []
    assert stored_reports(any_server, pool) == 3


def test_a_trailing_comma_is_named(send):
    assert "trailing comma" in send(stdin=b'{"name": "a",\n}').stderr


def test_one_rejected_report_fails_the_command(send):
    result = send("--route", "workers", stdin=f"[{host()}, {{}}]".encode())
    assert (result.returncode, "report 2: rejected" in result.stderr) == (1, True)


def test_it_stops_when_no_file_could_be_sent(send, any_server, tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(host(name))
    with proxy(any_server, None, (401, {})) as front:
        result = send(tmp_path, url=front.url)
    assert (result.returncode, "3 files, 1 failed, 1 not tried: 1 accepted" in result.stdout) == (1, True)
    with proxy(any_server, (401, {})) as front:
        assert send(tmp_path, "--token", "secret", url=front.url).returncode == 1
    assert [request.headers["Authorization"] for request in front.requests] == ["Bearer secret"]
    result = send(tmp_path, url=f"http://127.0.0.1:{free_port()}")
    assert (result.returncode, "2 not tried" in result.stdout, "no reply from" in result.stderr) == (1, True, True)


@pytest.mark.parametrize("form", ["lines", "page"])
def test_json_past_the_servers_limit_is_split(send, tmp_path, form):
    workers = [example("gpustack") | {"name": f"w{index}", "notes": "x" * 2**20} for index in range(34)]
    text = json.dumps({"items": workers}) if form == "page" else "\n".join(map(json.dumps, workers))
    assert len(text) > limits.BODY_BYTES
    (tmp_path / "big.gz").write_bytes(gzip.compress(text.encode(), 1))
    assert "0 failed: 34 accepted" in send(tmp_path).stdout


@pytest.mark.parametrize("form", ["printed", "printed without gaps", "xml"])
def test_text_past_a_proxys_limit_is_split_between_reports(send, any_server, form):
    xml = '<?xml version="1.0"?>\n<FrameworkJobReport><FrameworkError ExitStatus="%d" Type="T"/></FrameworkJobReport>'
    reports = [xml % number if form == "xml" else printed(number) for number in range(1, 8)]
    body = ("" if "gaps" in form else "\n").join(reports).encode()
    with proxy(any_server, body_limit=len(body) // 3) as front:
        assert "0 failed: 7 accepted" in send(url=front.url, stdin=body).stdout
    assert "0 accepted, 7 duplicates" in send(stdin=body).stdout


def test_a_steps_report_below_its_jobs_is_left_out(send, tmp_path):
    (tmp_path / "cmsRun1").mkdir()
    (tmp_path / "Report.0.pkl").write_bytes((EXAMPLES / "wmcore/printed-report.txt").read_bytes())
    (tmp_path / "cmsRun1/FrameworkJobReport.xml").write_bytes((EXAMPLES / "wmcore/cmssw-report.xml").read_bytes())
    result = send(tmp_path)
    assert (result.returncode, " 1 accepted" in result.stdout, "left out" in result.stderr) == (0, True, True)
    assert " 1 accepted" in send(tmp_path / "cmsRun1").stdout
