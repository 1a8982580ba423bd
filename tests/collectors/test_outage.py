"""The server is stopped for a minute while all six collectors run. Each source is its own witness."""

import itertools
import json
import sys
import time
from datetime import UTC, datetime

from opencue_proto import report_pb2

from tests.collectors.processes import SCRIPTS, listed, samples_of, stored_reports, time_of, wait_for_items
from tests.collectors.producers import Island, Rqd, TaskVine, wmcore
from tests.collectors.stand_ins import dcgm_lines, gpustack_page, gpustack_worker
from tests.support.processes import wait_until

OUTAGE_SECONDS = 60


def test_nothing_is_missing_or_doubled_after_a_minute_without_the_server(
    start_server, any_database_url, spawn, collect, relay, cuebot, web, tmp_path
):
    server = start_server(any_database_url)
    heartbeats, scrapes, frames, reports = [], [], [], []

    def list_workers(request):
        heartbeats.append(datetime.now(UTC))
        return gpustack_page([gpustack_worker("w", heartbeats[-1].isoformat())], request)

    def metrics(request):
        scrapes.append(request)
        return 200, dcgm_lines({"gpu": 0, "Hostname": "g"}, GPU_UTIL=50)

    def finish_a_frame_and_a_job():
        frames.append(f"{len(frames):04}-beauty")
        rqd.launch(frames[-1], "true")
        reports.append(str(len(reports) + 1))
        wmcore("whole", tmp_path / f"jobs/{reports[-1]}/Report.0.pkl", reports[-1])
        wait_until(lambda: len(cuebot.requests("ReportRunningFrameCompletion")) == len(frames), "the frame's end")

    def start(name, *options, **more):
        return collect(name, *options, url=server.url, pool=name, **more)

    (tmp_path / "jobs").mkdir()
    gpustack, exporter, island = web(list_workers), web(metrics), Island(spawn, server)
    relayed = relay(url=server.url, pool="opencue")
    collectors = {
        "opencue": relayed.process,
        "taskvine": start("taskvine", "--listen", "127.0.0.1:19097", enter=island.enter).wait_for("listening"),
        "gpustack": start("gpustack", "--gpustack", gpustack.url, "--interval", "1"),
        "wmcore": start("wmcore", "jobs", "--interval", "1", "--settle", "1"),
        "host": start("host", "--name", "box", "--no-gpus", "--interval", "1"),
        "dcgm": start("dcgm", exporter.url, "--interval", "1"),
    }
    witness = spawn(*island.enter, sys.executable, SCRIPTS / "update_witness.py", 19198).wait_for("ready")
    vine = TaskVine(spawn, island, tmp_path, "vine", "127.0.0.1:19097,127.0.0.1:19197")
    rqd = Rqd(spawn, tmp_path, relayed.port, "farm")
    wait_until(lambda: cuebot.calls, "RQD's boot")
    finish_a_frame_and_a_job()
    wait_until(lambda: all(stored_reports(server, name) for name in collectors), "a report from each")

    assert server.stop() == 0
    stopped_at = datetime.now(UTC)
    vine.release_tasks()
    while (datetime.now(UTC) - stopped_at).total_seconds() < OUTAGE_SECONDS:
        finish_a_frame_and_a_job()
        if len(reports) == 4:
            collectors["wmcore"].kill()
            collectors["wmcore"].start()
        time.sleep(3)
    restarted_at = datetime.now(UTC)
    server.start()
    finish_a_frame_and_a_job()

    # The sources fall silent first, so that what they have said can be counted.
    vine.quit()
    rqd.process.kill()
    gpustack.answer = exporter.answer = lambda request: (503, "")
    for name in ("gpustack", "dcgm"):
        collectors[name].wait_for("answered 503")
    wait_for_items(server, "jobs", len(reports), pool="wmcore")
    for name, collector in collectors.items():
        assert collector.wait_for("the server takes reports again").stop() == 0, name
        assert " 0 dropped, 0 left in the spool" in collector.log, name

    assert sorted(job["part"] for job in listed(server, "jobs", pool="wmcore")) == sorted(reports)
    finished = listed(server, "jobs", pool="opencue")
    assert sorted((job["part"], job["outcome"]) for job in finished) == [(frame, "succeeded") for frame in frames]
    statuses = [report_pb2.RqdReportStatusRequest.FromString(one) for one in cuebot.requests("ReportStatus")]
    samples = {"opencue": samples_of(server, "opencue", "render01")}
    assert sorted(one["memory_bytes"]["available"] for one in samples["opencue"][1:]) == sorted(
        one.host_report.host.free_mem * 1024 for one in statuses
    )

    updates = [json.loads(line) for line in witness.log.splitlines()[1:]]
    samples["taskvine"] = samples_of(server, "taskvine", f"127.0.0.1:{TaskVine.PORT}")
    assert [one["gpus"]["allocated"] for one in samples["taskvine"]] == [one["gpus_inuse"] for one in updates]
    samples["gpustack"] = samples_of(server, "gpustack", "w")
    assert [time_of(one) for one in samples["gpustack"]] == heartbeats
    assert stored_reports(server, "dcgm") == len(scrapes)
    samples["host"] = samples_of(server, "host", "box")
    assert f"stopped: {len(samples['host'])} reports delivered" in collectors["host"].log

    # Dated on arrival, they would leave the outage empty.
    for name, found in samples.items():
        times = [stopped_at, *(when for when in map(time_of, found) if stopped_at < when < restarted_at), restarted_at]
        assert max((b - a).total_seconds() for a, b in itertools.pairwise(times)) < OUTAGE_SECONDS / 2, name
