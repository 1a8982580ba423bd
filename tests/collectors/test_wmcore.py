import os
import shutil

import pytest
from fleetgauge_client import Client, pickles

from tests.collectors.processes import listed, stored_reports, time_of, wait_for_items
from tests.collectors.producers import wmcore

QUICKLY = ("--interval", "0.1", "--settle", "0")


def test_real_reports_match_what_wmcore_says(collect, any_server, pool, tmp_path):
    cache = tmp_path / "JobCache"
    cache.mkdir()
    collector = collect("wmcore", cache, *QUICKLY)
    said = {"1": wmcore("whole", cache / "a/job_1/Report.0.pkl", 1)}
    said["2"] = wmcore("whole", cache / "b/c/job_2/Report.3.pkl", 2, 8021)
    jobs = wait_for_items(any_server, "jobs", 2, pool=pool)
    assert sorted((job["part"], job["exit_code"]) for job in jobs) == [("1", 0), ("2", 8021)]
    for job in jobs:
        own = said[job["part"]]
        assert (job["outcome"] == "succeeded", job["exit_code"]) == (own["succeeded"], own["exit_code"])
        assert (job["name"], job["worker"]) == (own["task"], "wn07.example.org")
        assert time_of(job, "started_at").timestamp() == pytest.approx(own["startTime"], abs=0.01)
        assert job["wall_seconds"] == pytest.approx(own["stopTime"] - own["startTime"], abs=0.01)
        assert (job["cores"], job["cpu_seconds"], job["peak_rss_bytes"]) == (4, 400.5, 1536 * 2**20)
    assert collector.stop() == 0

    with Client(any_server.url) as client:
        again = client.ingest_raw("wmcore", pickles.to_json((cache / "a/job_1/Report.0.pkl").read_bytes()), pool=pool)
    assert (again.accepted, again.duplicates) == (0, 1)


def test_a_job_counts_once_through_every_rewrite_copy_and_restart(collect, any_server, pool, tmp_path):
    path = tmp_path / "jobs/1/Report.0.pkl"

    def count_after_scan():
        collect("wmcore", tmp_path / "jobs", *QUICKLY, "--once").wait()
        return stored_reports(any_server, pool)

    path.parent.mkdir(parents=True)
    path.touch()
    assert count_after_scan() == 0
    wmcore("start", path, 1)
    assert count_after_scan() == 0
    wmcore("finish", path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert count_after_scan() == 0
    path.write_bytes(whole)
    assert count_after_scan() == 1

    wmcore("time", path)
    shutil.copy(path, tmp_path / "jobs/Report.0.pkl")
    wmcore("whole", path.parent / "cmsRun1/Report.pkl", 1)
    assert count_after_scan() == 1
    wmcore("whole", path.with_name("Report.1.pkl"), 1)
    assert count_after_scan() == 2
    wmcore("whole", path, 2)
    assert count_after_scan() == 3


def test_a_file_is_left_to_settle(collect, any_server, pool, tmp_path):
    path = tmp_path / "jobs/Report.0.pkl"
    wmcore("whole", path, 1)
    assert collect("wmcore", path.parent, "--settle", "1h", "--once").wait() == 0
    assert stored_reports(any_server, pool) == 0
    os.utime(path, (path.stat().st_mtime - 3601,) * 2)
    assert collect("wmcore", path.parent, "--settle", "1h", "--once").wait() == 0
    assert stored_reports(any_server, pool) == 1


def test_other_forms_and_bad_files(collect, any_server, pool, tmp_path):
    jobs = tmp_path / "jobs"
    (jobs / "a.txt").write_text(wmcore("whole", jobs / "Report.0.pkl", 1)["printed"])
    (jobs / "b.txt").write_text("not a report")
    (jobs / "c\x1b[2J.txt").write_bytes(b"cos\nmkdir\n(S'made'\ntR.")
    os.mkfifo(jobs / "d.txt")
    collector = collect("wmcore", jobs, *QUICKLY, "--pattern", "*.txt", "--once")
    assert collector.wait() == 1
    assert [job["part"] for job in listed(any_server, "jobs", pool=pool)] == ["1"]
    assert "c\\x1b[2J.txt is left out until it changes: the pickle names 'os.mkdir'" in collector.log
    assert "1 reports delivered, 1 dropped, 0 left" in collector.log
    assert not (tmp_path / "made").exists()


def test_a_full_spool_leaves_files_for_later(collect, dead_url, any_server, pool, tmp_path):
    jobs = tmp_path / "jobs"
    printed = wmcore("whole", jobs / "Report.0.pkl", 1)["printed"]
    for number in range(30):
        (jobs / f"{number}.txt").write_text(f"{printed}\nFrameworkJobReport.note = '{os.urandom(50_000).hex()}'\n")
    options = ["--pattern", "*.txt", "--spool-limit", "1MiB", *QUICKLY]
    collector = collect("wmcore", jobs, *options, url=dead_url).wait_for("the spool has no room")
    assert (collector.stop(), " 0 dropped" in collector.log) == (0, True)
    collect("wmcore", jobs, *options)
    assert len(wait_for_items(any_server, "jobs", 30, pool=pool)) == 30
