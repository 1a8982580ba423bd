import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st
from opencue_proto import report_pb2

from models import limits
from models.errors import InputError, TooLargeError
from models.reading.fields import Context, Fields
from models.records import Resource
from models.sources import opencue
from models.sources.opencue.frame_info import FrameInfo, read_frame, read_frame_carefully
from models.sources.opencue.message import camel_case
from tests.sources.mutation import assert_refused_or_storable, quick, with_odd_bytes, with_odd_values

NOW = datetime(2026, 5, 4, 12, tzinfo=UTC)
START = datetime(2026, 5, 4, 11, 0, 0, 250_000, tzinfo=UTC)
START_SECONDS = int(START.timestamp())
JSON = Context(received_at=NOW)
BINARY = Context(received_at=NOW, is_protobuf=True)
EXAMPLES = Path(__file__).parents[2] / "openapi" / "examples"
READERS = {"boot": opencue.read_boot, "status": opencue.read_status, "completion": opencue.read_completion}
MESSAGES = {
    "boot": (report_pb2.BootReport, report_pb2.RqdReportRqdStartupRequest),
    "status": (report_pb2.HostReport, report_pb2.RqdReportStatusRequest),
    "completion": (report_pb2.FrameCompleteReport, report_pb2.RqdReportRunningFrameCompletionRequest),
}


def host(**changes):
    return {
        "name": "blade7",
        "facility": "west",
        "numProcs": 2,
        "coresPerProc": 600,
        "totalMem": "4000",
        "freeMem": "3000",
        "totalMcp": "9000",
        "freeMcp": "5000",
        "numGpus": 4,
        "totalGpuMem": "800",
        "freeGpuMem": "600",
        "tags": ["general"],
        "attributes": {"SP_OS": "rocky"},
    } | changes


def frame(**changes):
    return {
        "frameId": "frame-1",
        "resourceId": "booking-1",
        "jobName": "orbit-a12-kim_fx_v3",
        "frameName": "0017-smoke",
        "startTime": str(START_SECONDS * 1000 + 250),
        "numCores": 250,
        "numGpus": 2,
        "rss": "100",
        "maxRss": "150",
        "usedGpuMemory": "70",
        "maxUsedGpuMemory": "90",
        "attributes": {"GPU_LIST": "1,3"},
        "children": {"children": [{"cmdline": "render --secret"}]},
    } | changes


def status(*frames, cores=None, **host_changes):
    counts = cores or {"totalCores": 1200, "idleCores": 950, "bookedCores": 250}
    return {"host": host(**host_changes), "frames": list(frames), "coreInfo": counts}


def completion(finished=None, **changes):
    return {"host": host(), "frame": finished or frame(), "runTime": 90} | changes


REPORTS = {
    "boot": {"host": host(), "coreInfo": {"totalCores": 1200, "idleCores": 1200}},
    "status": status(frame()),
    "completion": completion(exitStatus=-2),
}


def message(kind, document=None):
    return json_format.ParseDict(document or REPORTS[kind], MESSAGES[kind][0]())


def read(kind, document):
    return READERS[kind](json.dumps(document).encode(), JSON)


def read_one(kind, document):
    batch = read(kind, document)
    assert batch.rejected == []
    (report,) = batch.reports
    return report, " | ".join(warning.message for warning in batch.warnings)


def finish(finished=None, **changes):
    return read_one("completion", completion(finished, **changes))[0].completion


def test_a_host_in_true_units():
    report, warnings = read_one("status", status(frame()))
    blade = report.worker
    assert (blade.pool, blade.name, blade.state, blade.observed_at, warnings) == ("west", "blade7", "ready", NOW, "")
    assert blade.cores == Resource(12, 2.5, None, 9.5)
    assert blade.memory_bytes == Resource(4_096_000, None, 1_024_000, 3_072_000)
    assert blade.disk_bytes == Resource(9_216_000, None, 4_096_000, 5_120_000)
    assert blade.gpus == Resource(4, 2, None, 2)
    assert blade.gpu_memory_bytes == Resource(800_000, None, 200_000, 600_000)
    assert (blade.devices, blade.labels) == ([], {"os": "rocky", "tag.general": "true"})


def test_a_running_frame_in_true_units():
    (running,) = read_one("status", status(frame()))[0].frames
    assert (running.worker, running.project, running.user, running.part) == ("blade7", "orbit", "kim", "0017-smoke")
    assert (running.outcome, running.observed_at, running.started_at, running.ended_at) == (None, NOW, START, None)
    assert (running.cores, running.gpus, running.devices) == (2.5, 2, ["cuda:1", "cuda:3"])
    assert (running.rss_bytes, running.peak_rss_bytes) == (102_400, 153_600)
    assert (running.gpu_memory_bytes, running.peak_gpu_memory_bytes) == (70_000, 90_000)


def test_a_completion_is_an_attempt_and_no_worker_sample():
    report, _ = read_one("completion", completion())
    done = report.completion
    assert report.worker is None
    assert (done.pool, done.outcome, done.exit_code, done.peak_rss_bytes) == ("west", "succeeded", 0, 153_600)
    assert (done.started_at, done.wall_seconds, done.ended_at) == (START, 90, START + timedelta(seconds=90))


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("wrapped", [False, True])
def test_every_encoding_reads_alike(kind, wrapped):
    sent = message(kind)
    if wrapped:
        request = MESSAGES[kind][1]
        sent = request(**{request.DESCRIPTOR.fields[0].name: sent})
    expected = read(kind, REPORTS[kind])
    assert len(expected.reports) == 1
    snake = json_format.MessageToJson(
        sent, preserving_proto_field_name=True, use_integers_for_enums=True, always_print_fields_with_no_presence=True
    )
    for body in (json_format.MessageToJson(sent).encode(), snake.encode(), sent.SerializeToString()):
        assert READERS[kind](body, JSON) == READERS[kind](body, BINARY) == expected


def test_the_pool_and_time_on_a_request_hold_for_its_report():
    report, _ = read_one("status", {"hostReport": status(frame()), "pool": "east", "observed_at": START.isoformat()})
    assert {(record.pool, record.observed_at) for record in (report.worker, *report.frames)} == {("east", START)}


@pytest.mark.parametrize(
    ("counts", "state", "available"),
    [
        ({"idleCores": 800, "bookedCores": 300}, "ready", 5),
        ({"idleCores": 800, "lockedCores": 600}, "ready", 2),
        ({"idleCores": -100, "bookedCores": 300}, "ready", 0),
        ({"bookedCores": 900}, "ready", 0),
        ({"idleCores": 800, "lockedCores": 800}, "unavailable", 0),
    ],
)
def test_the_strictest_core_count_decides(counts, state, available):
    blade = read_one("status", status(cores={"totalCores": 800} | counts))[0].worker
    assert (blade.state, blade.cores.total, blade.cores.available) == (state, 8, available)


def test_cores_come_from_the_sockets_without_core_info():
    report, warnings = read_one("status", {"host": host(), "frames": [frame()]})
    assert report.worker.cores == Resource(12, 2.5, None, 9.5)
    assert "core_info is missing" in warnings


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({"state": "DOWN"}, "offline"),
        ({"state": 1, "nimbyLocked": True}, "offline"),
        ({"state": "REPAIR"}, "unavailable"),
        ({"state": 17}, "unavailable"),
        ({"nimbyLocked": True}, "unavailable"),
    ],
)
def test_a_host_that_is_not_ready_offers_nothing(changes, state):
    blade = read_one("status", status(**changes))[0].worker
    assert (blade.state, [resource.available for resource in blade.resources()]) == (state, [0] * 5)


def test_no_free_gpu_memory_is_believed_only_while_a_frame_holds_a_gpu():
    idle, warnings = read_one("status", status(freeGpuMem=None))
    assert idle.worker.gpu_memory_bytes == Resource(total=800_000)
    assert "nvidia-smi" in warnings
    assert read_one("status", status(frame(), freeGpuMem=None))[0].worker.gpu_memory_bytes.used == 800_000


def test_free_over_total_is_unknown():
    report, warnings = read_one("status", status(freeMem="4001"))
    assert report.worker.memory_bytes == Resource(total=4_096_000)
    assert "host.free_mem" in warnings


@pytest.mark.parametrize(
    ("count", "listed", "gpus", "devices"),
    [(0, "2, 0,2", 2, ["cuda:2", "cuda:0"]), (1, "", 1, []), (1, "all", 1, []), (0, None, 0, [])],
)
def test_held_gpus(count, listed, gpus, devices):
    report, _ = read_one("status", status(frame(numGpus=count, attributes={"GPU_LIST": listed})))
    assert (report.worker.gpus.allocated, report.frames[0].gpus, report.frames[0].devices) == (gpus, gpus, devices)


def test_a_frame_that_was_never_sampled_has_unknown_memory():
    done = finish(frame(rss=None, maxRss=None, usedGpuMemory=None, maxUsedGpuMemory=None), runTime=0)
    assert (done.peak_rss_bytes, done.peak_gpu_memory_bytes, done.wall_seconds, done.ended_at) == (None, None, 0, START)


def test_bad_frames_do_not_sink_their_host():
    late = frame(frameId="frame-2", startTime=str(4 * 10**12), numGpus=0, attributes={})
    report, warnings = read_one("status", status("junk", {"numGpus": 1}, frame(), frame(), late))
    assert [running.started_at for running in report.frames] == [START, None]
    assert report.worker.gpus.allocated == 3
    for part in ("frames[0]", "frames[1] has no frame_id", "frames[3] repeats", "in the future"):
        assert part in warnings


@pytest.mark.parametrize(
    ("name", "project", "user"),
    [("a-b-c_d-e", "a", "c"), ("my_show-s_1-jo-ann_x", "my_show", "jo-ann"), ("a-b", "a", None), ("plain", None, None)],
)
def test_show_and_user_come_from_the_job_name(name, project, user):
    done = finish(frame(jobName=name))
    assert (done.name, done.project, done.user) == (name, project, user)


@pytest.mark.parametrize(
    ("exit_status", "signal", "changes", "outcome"),
    [
        (0, 9, {}, "succeeded"),
        (286, 9, {}, "preempted"),
        (1, 119, {}, "preempted"),
        (1, 15, {"host": host(nimbyLocked=True)}, "preempted"),
        (256, 0, {}, "launch_failed"),
        (1, 256, {}, "launch_failed"),
        (1, 10, {"runTime": 0}, "launch_failed"),
        (1, 10, {}, "failed"),
        (33, 0, {}, "out_of_memory"),
        (137, 33, {}, "out_of_memory"),
        (137, 0, {}, "killed"),
        (1, 9, {}, "killed"),
        (1, 15, {}, "killed"),
        (139, 0, {}, "failed"),
        (-1073741819, -1073741819, {}, "failed"),
    ],
)
def test_outcomes(exit_status, signal, changes, outcome):
    done = finish(exitStatus=exit_status, exitSignal=signal, **changes)
    assert (done.outcome, done.exit_code) == (outcome, exit_status)


@pytest.mark.parametrize("changes", [{"lluTime": START_SECONDS + 600}, {"startTime": START_SECONDS * 1000}])
def test_a_run_time_of_zero_is_unknown_if_the_frame_plainly_ran(changes):
    report, warnings = read_one("completion", completion(frame(**changes), runTime=0))
    assert (report.completion.wall_seconds, report.completion.ended_at) == (None, None)
    assert "run_time" in warnings


def test_an_attempt_is_its_frame_booking_and_start():
    (running,) = read_one("status", status(frame(rss="1")))[0].frames
    assert running.key == finish().key == finish(host=host(freeMem="1")).key
    assert running.lineage is finish().lineage is None
    others = [{}, {"frameId": "other"}, {"resourceId": "other"}, {"startTime": START_SECONDS * 1000 + 251}]
    assert len({finish(frame(**changes)).key for changes in others}) == 4


def test_an_inexact_start_gives_a_lineage():
    seconds, milliseconds, revised, unknown = (
        finish(frame(startTime=start)) for start in (START_SECONDS, START_SECONDS * 1000, START_SECONDS + 1, 0)
    )
    (running,) = read_one("status", status(frame(startTime=0)))[0].frames
    assert seconds.key == milliseconds.key != revised.key
    assert seconds.lineage == revised.lineage == unknown.lineage == running.lineage is not None
    assert (unknown.started_at, unknown.ended_at, unknown.wall_seconds) == (None, None, 90)


def test_without_a_start_the_frames_content_tells_tries_apart():
    undated = frame(startTime=0)
    assert finish(undated).key == finish(undated, host=host(freeMem="1")).key != finish(undated, runTime=91).key


@pytest.mark.parametrize(
    ("kind", "document", "reason"),
    [
        ("status", status(name=""), "host.name"),
        ("completion", completion(exitStatus="bad"), "exit_status"),
        ("completion", completion({"numCores": 100}), "frame_id"),
        ("completion", completion(frame(startTime=4 * 10**12)), "ahead of the server's clock"),
        ("boot", REPORTS["status"], "/v1/ingest/opencue/status"),
        ("status", REPORTS["completion"], "/v1/ingest/opencue/completion"),
        ("completion", REPORTS["status"], "/v1/ingest/opencue/status"),
        ("completion", {"bootReport": REPORTS["boot"]}, "/v1/ingest/opencue/boot"),
        ("status", {"name": "a", "status": {}}, "/v1/ingest/gpustack"),
        ("boot", {}, "not an OpenCue BootReport"),
    ],
)
def test_rejections_name_their_cause(kind, document, reason):
    batch = read(kind, document)
    assert batch.reports == []
    assert reason in batch.rejected[0].reason


@pytest.mark.parametrize(
    ("kind", "document"), [*REPORTS.items(), ("status", status()), ("completion", completion(runTime=0))]
)
def test_binary_of_another_kind_names_its_route(kind, document):
    body = message(kind, document).SerializeToString()
    assert len(READERS[kind](body, BINARY).reports) == 1
    for other in READERS.keys() - {kind}:
        (rejection,) = READERS[other](body, BINARY).rejected
        assert rejection.reason.endswith(f"/v1/ingest/opencue/{kind}")


def test_a_binary_request_that_holds_only_a_host_is_unwrapped():
    request = report_pb2.RqdReportStatusRequest(host_report={"host": {"name": "lone"}})
    assert opencue.read_status(request.SerializeToString(), BINARY).reports[0].worker.name == "lone"


@pytest.mark.parametrize(
    ("body", "error", "text"),
    [
        (b"", InputError, "empty"),
        (message("status").SerializeToString()[:-3], InputError, "cut short"),
        (b"\x12\x00" * 10_000, TooLargeError, "fields"),
        (b"\n" * (limits.PROTOBUF_BYTES + 1), TooLargeError, "bytes"),
    ],
    ids=["empty", "cut short", "too many fields", "too large"],
)
def test_unreadable_binary(body, error, text):
    with pytest.raises(error, match=text):
        opencue.read_status(body, BINARY)


@pytest.mark.parametrize("kind", READERS)
def test_the_examples_read_cleanly_and_the_main_one_is_current(kind):
    paths = [path for path in (EXAMPLES / f"opencue-{kind}").glob("*.json") if path.stem != "schema"]
    batches = {path.stem: READERS[kind](path.read_bytes(), JSON) for path in paths}
    assert all(len(batch.reports) == 1 and not batch.warnings for batch in batches.values())
    main = batches["example"].reports[0]
    assert (main.worker.observed_at if main.worker else main.completion.filed_at) == NOW


@pytest.mark.parametrize("kind", READERS)
@quick
@given(data=st.data())
def test_damaged_reports_never_crash(kind, data):
    body = data.draw(
        with_odd_values(REPORTS[kind]) | with_odd_bytes(message(kind).SerializeToString(deterministic=True))
    )
    assert_refused_or_storable(READERS[kind], body, data.draw(st.sampled_from([JSON, BINARY])))


@pytest.mark.parametrize(
    ("changes", "is_known"),
    [
        ({"attributes": {"SP_OS": "Windows"}}, False),
        ({"tags": ["windows"]}, False),
        ({"tags": ["windows"], "freeMcp": "1000"}, True),
        ({}, True),
    ],
)
def test_the_placeholder_disk_of_windows_is_unknown(changes, is_known):
    report, _ = read_one("status", status(**{"totalMcp": "1048576", "freeMcp": "1048576"} | changes))
    assert report.worker.disk_bytes.total == (2**30 if is_known else None)


def test_a_host_of_another_system_is_no_empty_worker():
    batch = read("status", {"host": {"name": "n1", "architecture": "x86_64"}, "agent": {"type": "other"}})
    assert (batch.reports, [one.code for one in batch.rejected]) == ([], ["wrong_route"])


def test_a_frame_is_read_alike_on_the_quick_path_and_the_careful_one():
    rng = random.Random(0)
    names = [name for name in FrameInfo.__struct_fields__ if name != "gpu_list"]
    numbers = [
        0,
        7,
        "7",
        "007",
        "7.0",
        7.5,
        "1e3",
        " 7",
        "+7",
        "-0",
        -1,
        True,
        None,
        "null",
        "nan",
        2**40 + 1,
        "\u0667",
        "1_0",
    ]
    texts = ["a", " a ", "", "é", "a\0b", "\ud800", "a\tb", "\u2003a", "a" * 513, 7, None, [], "null"]
    attributes = [{"GPU_LIST": "0,1"}, {"GPU_LIST": 3}, {}, None, "x"]
    for _ in range(5000):
        spell = rng.choice([str, camel_case, lambda name: rng.choice([name, camel_case(name)])])
        frame = {
            spell(name): rng.choice(texts if name.endswith(("_name", "_id")) else numbers)
            for name in rng.sample(names, rng.randrange(4))
        } | rng.choice([{}, {"attributes": rng.choice(attributes)}])
        quick, careful = (Fields(Context(received_at=datetime.now(UTC))) for _ in range(2))
        assert read_frame(frame, "frame", quick) == read_frame_carefully(frame, "frame", careful), frame
        assert quick.warnings == careful.warnings, frame
