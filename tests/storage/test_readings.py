"""However a device's readings are stored, a past moment gives them back as the present did."""

import random
from datetime import UTC, datetime, timedelta

from tests.operations.common import compress, value
from tests.support.calls import eventually, get, points, refresh, send

GIB = 2**30


def device(rng, key, usual_total):
    total = rng.choice([usual_total] * 8 + [None, 0, 24 * GIB + 1, 2**46])
    sizes = [None, 0, total, rng.randint(0, total or 9), rng.randint(0, total or 9) // 2**16 * 2**16]
    return {
        "key": key,
        "model": rng.choice(["A", "B", None]),
        "utilization_percent": rng.choice([None, 0, 37, 99.25]),
        "temperature_celsius": rng.choice([None, 61, 45.5]),
        "power_watts": rng.choice([None, 250.3, 100_000]),
        "allocated": rng.choice([None] * 4 + [True, False]),
        "memory_bytes": {
            "total": total,
            "allocated": rng.choice(sizes),
            "used": rng.choice(sizes),
            "available": rng.choice([None] * 9 + sizes),
        },
    }


def test_every_reading_comes_back_to_the_byte(start_server, database_url):
    server, rng = start_server(database_url, stale_after="100d"), random.Random(0)
    at = (datetime.now(UTC) - timedelta(days=9)).isoformat()
    sent = []
    for number in range(300):
        usual_total, count = rng.choice([80 * GIB, 85_899_345_921]), rng.choice([1, 1, 2, 8, 9, 17])
        devices = [device(rng, f"cuda:{index}", usual_total) for index in range(count)]
        cores = {amount: rng.choice([None, 0, 0.1, 0.3, 8]) for amount in ("total", "allocated", "available")}
        sent.append({"name": str(number), "observed_at": at, "devices": devices, "cores": cores})
    send(server, "workers", sent)
    then = eventually(server, "workers", lambda answer: len(answer["items"]) == 300, limit=1000)["items"]
    send(server, "workers", [{"name": one["name"]} for one in sent])
    assert 0 < value(database_url, "SELECT count(exact) FROM device_samples") < 300 + 100 * 2
    for _ in ("as written", "compressed"):
        assert get(server, "workers", at=at, limit=1000)["items"] == then
        first = get(server, "workers", at=at, limit=7)
        assert (
            first["items"] + get(server, "workers", at=at, limit=7, cursor=first["next_cursor"])["items"] == then[:14]
        )
        compress(database_url)


def test_eight_devices_share_a_row(server, pool):
    memory = {"total": 80 * GIB, "allocated": 80 * GIB, "used": 12_345 * 2**20}
    devices = [{"key": f"cuda:{index}", "utilization_percent": 3.5, "memory_bytes": memory} for index in range(8)]
    send(server, "workers", {"name": "a", "devices": devices}, pool=pool)
    rows = "SELECT array[count(*), count(exact), max(pg_column_size(s.*))] FROM device_samples s WHERE pool = $1"
    count, with_exact, size = value(server.database_url, rows, pool)
    assert (count, with_exact) == (1, 0) and size < 200


def test_a_worker_is_found_after_any_length_of_silence(server, pool):
    at = datetime(2025, 3, 3, tzinfo=UTC)
    hours = [0, 1, 1.01, 9, 9.01, 100, 5000, 200_000]
    for silent in hours:
        times = [at - timedelta(hours=silent + 2), at - timedelta(hours=silent), at + timedelta(seconds=1)]
        sent = [
            {"name": f"{silent:09.2f}", "observed_at": time.isoformat(), "cores": n} for n, time in enumerate(times)
        ]
        send(server, "workers", sent, pool=pool)
    listed = get(server, "workers", pool=pool, at=at.isoformat())["items"]
    assert [(float(one["name"]), one["cores"]["total"]) for one in listed] == [(silent, 1) for silent in hours]


def test_an_unknown_available_stays_unknown_beside_those_that_are_left_out(server, pool):
    at, host = "2025-03-03T10:00:00Z", {"name": "a", "totalMem": "4", "freeMem": "1", "totalGpuMem": "9", "numGpus": 1}
    for time in (at, "2025-03-04"):
        send(server, "opencue/status", {"host": host, "coreInfo": {"totalCores": 100}}, pool=pool, observed_at=time)
    refresh(server)
    [worker] = get(server, "workers", pool=pool, at=at)["items"]
    [slot] = points(server, "capacity/history", pool=pool, start=at, end="2025-03-03T11:00:00Z", step="5m")
    for amounts in (worker, slot):
        assert (amounts["gpu_memory_bytes"]["total"], amounts["gpu_memory_bytes"]["available"]) == (9000, None)
        assert amounts["memory_bytes"]["available"] == 1024
