"""Findings, each beside the nearest case that is none."""

from datetime import UTC, datetime, timedelta

from tests.support.calls import get, refresh, send

AT = datetime(2025, 3, 3, 12, tzinfo=UTC)


def ago(minutes):
    return (AT - timedelta(minutes=minutes)).isoformat()


def found(server, pool, kind, at=AT, **more):
    refresh(server)
    return get(server, "findings", pool=pool, kind=kind, at=at.isoformat(), **more)["items"]


def test_an_idle_gpu_is_charged_to_its_last_holder(server, pool):
    for minutes in range(1, 30, 5):
        loads = {"cuda:0": 3, "cuda:1": 40 if minutes == 11 else 0, "cuda:2": 0}
        devices = [{"key": key, "utilization_percent": load} for key, load in loads.items()]
        send(server, "devices", {"name": "a", "devices": devices}, pool=pool, observed_at=ago(minutes))
        user = "lighting" if minutes < 10 else "fx"
        frame = {"id": user, "worker": "a", "project": "film", "user": user, "devices": ["cuda:0", "cuda:1"]}
        send(server, "frames", frame, pool=pool, observed_at=ago(minutes))
    [idle] = found(server, pool, "idle_allocated_gpu")
    assert (idle["name"], idle["device"], idle["project"], idle["user"]) == ("a", "cuda:0", "film", "lighting")
    assert (idle["evidence"]["utilization_percent"], idle["evidence"]["idle_allocated_gpu_hours"]) == (3, 0.5)
    assert found(server, pool, "idle_allocated_gpu", window="65m") == []
    assert [one["device"] for one in found(server, pool, "idle_allocated_gpu", window="10m")] == ["cuda:0", "cuda:1"]


def test_a_gpu_is_missing_on_a_live_host_that_had_it_in_the_last_day(server, pool):
    histories = {
        "lost": [(600, 8), (1, 7)],
        "just-lost": [(2, 2), (1, 0)],
        "long-ago": [(1441, 8), (1, 7)],
        "gains-later": [(1, 7), (-1, 8)],
        "unknown-now": [(600, 8), (1, None)],
        "manager": [(600, 8), (1, 2)],
    }
    workers = [
        {"name": name, "kind": "manager" if name == "manager" else "host", "observed_at": ago(minutes), "gpus": gpus}
        for name, history in histories.items()
        for minutes, gpus in history
    ]
    send(server, "workers", workers, pool=pool)
    missing = found(server, pool, "gpu_missing", at=AT + timedelta(seconds=30))
    assert [(one["name"], one["evidence"]["gpus"], one["evidence"]["most_gpus"]) for one in missing] == [
        ("just-lost", 0, 2),
        ("lost", 7, 8),
    ]


def test_stale_and_doubled_workers(server, pool):
    ages = {"live": 5, "silent": 5.1, "long-gone": 1441, "twice": 1}
    send(server, "workers", [{"name": name, "observed_at": ago(age)} for name, age in ages.items()], pool=pool)
    for name in ("twice", "silent"):
        send(server, "gpustack", {"name": name, "state": "ready", "status": {}}, pool=pool, observed_at=ago(1))
    assert [(one["kind"], one["name"]) for one in found(server, pool, ["worker_stale", "worker_doubled"])] == [
        ("worker_doubled", "twice"),
        ("worker_stale", "silent"),
    ]


def test_a_queue_starves_only_if_every_sample_says_so(server, pool):
    for name, running in (("starved", 0), ("ran-once", 1), ("did-not-say", None)):
        samples = [{"observed_at": ago(minutes), "tasks_running": 0} for minutes in range(1, 30, 5)]
        samples.append({"observed_at": ago(12), "tasks_running": running})
        send(server, "queues", [sample | {"name": name, "tasks_waiting": 9} for sample in samples], pool=pool)
    assert [(one["name"], one["evidence"]["sampled_slots"]) for one in found(server, pool, "queue_starved")] == [
        ("starved", 6)
    ]
    assert found(server, pool, "queue_starved", window="2h") == []


def test_a_worker_fails_only_where_the_rest_of_its_pool_does_not(server, pool):
    def attempts(worker, failed, succeeded):
        outcomes = ["killed"] * failed + ["succeeded"] * succeeded
        jobs = [{"id": f"{worker}-{n}", "worker": worker, "outcome": one} for n, one in enumerate(outcomes)]
        send(server, "jobs", jobs, pool=pool, observed_at=ago(20))

    attempts("bad", 8, 2)
    assert found(server, pool, "worker_failing") == []
    attempts("mixed", 7, 2)
    attempts("good", 0, 6)
    [failing] = found(server, pool, "worker_failing")
    assert failing["message"] == "bad failed 8 of 10 attempts, while the rest of its pool failed 7 of 15"
    attempts("other", 1, 0)
    assert found(server, pool, "worker_failing") == []


def test_a_retired_host_with_only_readings_returns_with_its_next_ones(server, pool):
    host = {"name": "a", "devices": [{"key": "cuda:0", "utilization_percent": 0, "memory_bytes": {"allocated": 1}}]}
    send(server, "devices", [host | {"observed_at": f"now-{minutes}m"} for minutes in range(1, 50, 4)], pool=pool)
    server.http.delete("/v1/workers", params={"pool": pool, "name": "a"}).raise_for_status()
    assert found(server, pool, "idle_allocated_gpu", at=datetime.now(UTC)) == []
    send(server, "devices", host, pool=pool)
    assert len(found(server, pool, "idle_allocated_gpu", at=datetime.now(UTC))) == 1
