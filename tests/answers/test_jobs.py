"""Attempts: running, lost and finished, in any order of arrival."""

from itertools import permutations

import pytest

from tests.support.calls import get, points, refresh, send

START_MS = 1_741_000_000_000  # 2025-03-03T11:06:40Z
DAY = {"start": "2025-03-03", "end": "2025-03-04", "step": "all"}


def jobs(server, pool, **filters):
    return get(server, "jobs", pool=pool, **filters)["items"]


def frame(start_ms, **more):
    ids = {"frameId": "f", "resourceId": "r", "jobName": "show-shot-td_job", "frameName": "0001-layer"}
    return ids | {"numCores": 200, "startTime": str(start_ms)} | more


def status(start_ms, seconds, rss=1):
    host = {"name": "node", "totalMem": "1000", "freeMem": "500"}
    report = {"host": host, "coreInfo": {"totalCores": 800}, "frames": [frame(start_ms, rss=str(rss))]}
    return "opencue/status", report | {"observed_at": START_MS / 1000 + seconds}


def completion(start_ms, run_time, exit_status=0):
    report = {"host": {"name": "node"}, "frame": frame(start_ms), "runTime": run_time, "exitStatus": exit_status}
    return "opencue/completion", report


def test_a_running_attempt_is_lost_when_unseen_and_a_late_completion_wins(server, pool):
    sample = {"id": "j", "name": "train", "cores": 2, "devices": ["cuda:1"]}
    send(server, "frames", sample | {"observed_at": "now-20m", "rss_bytes": 900}, pool=pool)
    [lost] = jobs(server, pool, outcome="lost")
    assert jobs(server, pool, outcome="running") == []

    send(server, "frames", {"id": "j", "rss_bytes": 300, "gpu_memory_bytes": 5}, pool=pool)
    [running] = jobs(server, pool, outcome="running")
    assert (running["id"], running["name"], running["devices"]) == (lost["id"], "train", ["cuda:1"])
    assert (running["peak_rss_bytes"], running["source_id"], running["wall_seconds"]) == (900, "j", None)

    errors = [{"step": "load", "exit_code": 3, "type": "Missing", "details": "no input"}]
    finished = sample | {"outcome": "failed", "steps": [{"name": "load"}], "errors": errors, "input_files": 2}
    send(server, "jobs", finished, pool=pool)
    send(server, "frames", sample | {"name": "late sample"}, pool=pool)
    assert send(server, "jobs", finished | {"outcome": "succeeded"}, pool=pool)["duplicates"] == 1
    detail = get(server, f"jobs/{lost['id']}")
    assert (detail["outcome"], detail["name"], detail["errors"], detail["input_files"]) == (
        "failed",
        "train",
        errors,
        2,
    )
    assert [step["name"] for step in detail["steps"]] == ["load"]

    first = get(server, f"jobs/{lost['id']}/samples", limit=2)
    rest = get(server, f"jobs/{lost['id']}/samples", cursor=first["next_cursor"])
    assert [one["rss_bytes"] for one in first["items"] + rest["items"]] == [900, 300, None]


@pytest.mark.parametrize(
    "starts",
    [(START_MS + 123,) * 3, (START_MS - 2000, START_MS, START_MS), (0, START_MS, START_MS), (0, 0, START_MS)],
    ids=["exact", "revised", "unknown at first", "unknown while it runs"],
)
def test_opencue_frames_become_their_completion_in_any_order(server, pool, starts):
    reports = [status(starts[0], 3, rss=1), status(starts[1], 60, rss=2), completion(starts[2], 1800)]
    pools = []
    for number, order in enumerate(permutations(reports)):
        pools.append(f"{pool}-{number}")
        for route, report in order:
            send(server, route, report, pool=pools[-1])
        [job] = jobs(server, pools[-1])
        assert (job["outcome"], job["wall_seconds"]) == ("succeeded", 1800)
        assert [one["rss_bytes"] for one in get(server, f"jobs/{job['id']}/samples")["items"]] == [1024, 2048]
    refresh(server)
    [usage] = points(server, "usage", pool=pools, **DAY)
    assert (usage["jobs"], usage["core_hours"], usage["unfinished_core_hours"]) == (6, pytest.approx(6), 0)


def test_an_id_given_before_the_start_was_revised_still_finds_the_attempt(server, pool):
    send(server, *status(START_MS - 2000, 3), pool=pool)
    [early] = jobs(server, pool)
    send(server, *completion(START_MS, 50), pool=pool)
    assert get(server, f"jobs/{early['id']}")["outcome"] == "succeeded"


def test_a_quick_retry_on_the_same_booking_is_another_attempt(server, pool):
    for report in (completion(START_MS, 1, 3), completion(START_MS + 2000, 1, 3), status(START_MS + 4000, 9)):
        send(server, *report, pool=pool)
    assert [job["outcome"] for job in jobs(server, pool)] == ["lost", "failed", "failed"]


def test_jobs_are_paged_newest_first_and_filtered_by_when_they_are_filed(server, pool):
    sent = [{"id": f"tied-{n}", "outcome": "succeeded", "ended_at": "2025-03-03T12:00:00Z"} for n in range(5)]
    sent += [
        {"id": "start-only", "outcome": "killed", "started_at": "2025-03-03T11:00:00Z", "user": "ops"},
        {
            "id": "no-times",
            "outcome": "failed",
            "observed_at": "2025-03-03T13:00:00Z",
            "wall_seconds": 1800,
            "cores": 4,
        },
    ]
    send(server, "jobs", sent, pool=pool)
    listed, page = [], {}
    while page is not None:
        answer = get(server, "jobs", pool=pool, limit=2, **page)
        listed += answer["items"]
        page = answer["next_cursor"] and {"cursor": answer["next_cursor"]}
    names = [job["source_id"] for job in listed]
    assert (names[0], sorted(names[1:6]), names[6:]) == ("no-times", [f"tied-{n}" for n in range(5)], ["start-only"])
    assert (listed[0]["started_at"], listed[0]["ended_at"]) == (None, None)
    assert len(jobs(server, pool, start="2025-03-03T12:00", end="2025-03-03T13:00")) == 5
    assert len(jobs(server, pool, outcome=["failed", "killed", "running"])) == 2
    assert [job["source_id"] for job in jobs(server, pool, user="ops")] == ["start-only"]

    refresh(server)
    last = points(server, "usage", pool=pool, **DAY | {"step": "1h"})[-1]
    assert (last["time"], last["jobs"], last["wasted_core_hours"]) == ("2025-03-03T13:00:00Z", 1, 2)


@pytest.mark.parametrize("path", ["0" * 32, "nonsense", f"{'0' * 32}/samples"])
def test_an_unknown_job_is_a_404(any_server, path):
    assert any_server.http.get(f"/v1/jobs/{path}").status_code == 404


def test_deleting_a_completion_restores_what_the_samples_said(server, pool):
    sample = {"id": "j", "project": "right", "cores": 4, "started_at": "2025-03-03T10:00:00Z"}
    send(server, "frames", sample, pool=pool, observed_at="2025-03-03T11:00:00Z")
    [before] = jobs(server, pool)
    mistake = {"id": "j", "outcome": "failed", "project": "wrong", "cores": 400, "ended_at": "2025-03-03T15:00:00Z"}
    send(server, "jobs", mistake, pool=pool)
    deletion = {"pool": pool, "start": "2025-03-03T14:00:00Z", "confirm": "true"}
    assert server.http.delete("/v1/data", params=deletion).json()["reports"] == 1
    refresh(server)
    assert jobs(server, pool) == [before]
    assert points(server, "usage", pool=pool, project="right", **DAY)[0]["unfinished_core_hours"] == 4
