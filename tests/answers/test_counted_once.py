"""What a source says twice, or in passing, and capacity must still get right."""

import pytest

from tests.support.calls import get, points, refresh, send

AT = "2025-03-03T10:01:00Z"
HOUR = {"start": "2025-03-03T10:00Z", "end": "2025-03-03T10:05Z", "step": "all"}
MANAGER = {"type": "wq_master", "name": "head", "port": 9000, "workers": 3, "cores_total": 24, "tasks_on_workers": 30}
FOREMAN = MANAGER | {"name": "middle", "tasks_waiting": 6, "tasks_on_workers": 24}


@pytest.mark.parametrize("key", ["my_manager", "my_master"])
def test_a_foreman_adds_nothing_to_its_manager(server, pool, key):
    send(server, "taskvine", [MANAGER, FOREMAN | {key: "head:9000"}], pool=pool, observed_at=AT)
    refresh(server)
    [group] = get(server, "capacity", pool=pool, at=AT)["groups"]
    assert (group["workers"], group["cores"]["total"]) == (3, 24)
    assert get(server, "queues/workers-wanted", pool=pool, at=AT) == {"wanted": 30, "connected": 3}
    assert points(server, "capacity/history", pool=pool, **HOUR)[0]["cores"]["total"] == 24
    assert points(server, "queues/history", pool=pool, **HOUR)[0]["tasks_running"] == 30


def test_a_foreman_asked_about_alone_wants_workers_of_its_own(any_server, pool):
    send(any_server, "taskvine", FOREMAN | {"my_manager": "head:9000"}, pool=pool, observed_at=AT)
    assert get(any_server, "queues/workers-wanted", pool=pool, at=AT) == {"wanted": 30, "connected": 3}


def test_a_manager_that_names_no_real_manager_is_no_foreman(any_server, pool):
    send(any_server, "taskvine", MANAGER | {"my_master": "127.0.0.1:-1"}, pool=pool, observed_at=AT)
    assert get(any_server, "capacity", pool=pool, at=AT)["groups"][0]["cores"]["total"] == 24


@pytest.mark.parametrize("change", [{"state": "unreachable"}, {"maintenance": {"enabled": True}}], ids=str)
@pytest.mark.parametrize("marked", ["10:00:40", "09:59:00"])
def test_a_gpustack_worker_leaves_fit_without_a_new_heartbeat(any_server, pool, change, marked):
    ready = {"name": "a", "state": "ready", "heartbeat_time": "2025-03-03T10:00:00Z", "status": {"cpu": {"total": 8}}}
    send(any_server, "gpustack", ready, pool=pool)
    assert get(any_server, "capacity/fit", pool=pool, cores=1, at=AT)["slots"] == 8
    taken_out = ready | change | {"updated_at": f"2025-03-03T{marked}Z"}
    assert [send(any_server, "gpustack", taken_out, pool=pool)["accepted"] for _ in range(2)] == [1, 0]
    assert get(any_server, "capacity/fit", pool=pool, cores=1, at=AT)["slots"] == 0


def test_a_device_that_says_it_is_allocated_is_so_without_any_bytes(server, pool):
    devices = [
        {"key": "no-memory", "allocated": True, "utilization_percent": 1},
        {"key": "whole", "allocated": True, "memory_bytes": {"total": 80, "allocated": 0}},
        {"key": "free", "allocated": False, "memory_bytes": {"total": 80}},
        {"key": "shared", "allocated": False, "memory_bytes": {"total": 80, "allocated": 40}},
    ]
    for time in (AT, "2025-03-03T10:02:00Z"):
        send(server, "workers", {"name": "a", "devices": devices}, pool=pool, observed_at=time)
    refresh(server)
    # The earlier one is read from the samples, and the later one from the worker's own row.
    for time in (AT, "2025-03-03T10:02:00Z"):
        [worker] = get(server, "workers", pool=pool, at=time)["items"]
        shown = [(device["allocated"], device["memory_bytes"]["allocated"]) for device in worker["devices"]]
        assert shown == [(True, None), (True, None), (False, 0), (False, 40)]
        assert (worker["gpus"]["allocated"], worker["gpus"]["available"]) == (3, 1)
        assert get(server, "capacity/fit", pool=pool, at=time, gpus=1)["slots"] == 1
        assert get(server, "capacity/fit", pool=pool, at=time, gpu_memory_bytes=40)["slots"] == 3
    [point] = points(server, "gpu/utilization", pool=pool, **HOUR)
    assert (point["allocated_gpu_hours"], point["idle_allocated_gpu_hours"]) == pytest.approx((3 / 12, 1 / 12))
