"""`fields` and gzip make a reply smaller, and change nothing in it."""

import csv
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import fleets, plain
from tests.support.calls import get, points, refresh, send

START = datetime(2025, 3, 3, tzinfo=UTC)
DAY = {"start": START.isoformat(), "end": (START + timedelta(days=1)).isoformat()}


@pytest.mark.parametrize("path", [path.removeprefix("/v1/") for path in plain.KEYS])
def test_fields_leaves_the_named_keys_as_they_were(server, pool, path):
    for route, reports in fleets.generate("fields", [pool], START, timedelta(hours=9)).items():
        send(server, route, reports)
    refresh(server)
    asked = {"pool": pool, "step": "1h", "group_by": "pool", **DAY}
    whole = points(server, path, **asked)
    keys, rng = list(whole[0]), random.Random(0)
    for wanted in (*([key] for key in keys), keys, *(rng.sample(keys, 3) for _ in range(5))):
        expected = [{key: point[key] for key in keys if key in ("time", "partial", *wanted)} for point in whole]
        assert points(server, path, fields=",".join(wanted), **asked) == expected

    rows, narrow = (
        list(csv.DictReader(server.http.get(f"/v1/{path}", params=asked | {"format": "csv", **more}).text.splitlines()))
        for more in ({}, {"fields": keys[-1]})
    )
    kept = ("pool", "time", "partial", keys[-1])
    assert narrow == [{name: cell for name, cell in row.items() if name.partition(".")[0] in kept} for row in rows]


def test_an_unknown_field_is_named(any_server):
    reply = any_server.http.get("/v1/usage?fields=jobs,colour")
    assert reply.status_code == 400 and "fields 'colour' is not one of" in reply.json()["detail"]


def test_only_a_large_reply_is_gzipped_and_only_for_those_who_accept_it(any_server, pool):
    sent = [{"name": f"node-{number}", "observed_at": START.isoformat(), "cores": 4} for number in range(50)]
    send(any_server, "workers", sent, pool=pool)
    refresh(any_server)
    for path, large, small in (
        ("capacity/history", {"group_by": "worker", **DAY}, DAY),
        ("workers", {"at": DAY["start"]}, {"at": DAY["start"], "limit": 1}),
    ):
        packed, unpacked, short = (
            any_server.http.get(f"/v1/{path}", params={"pool": pool, **asked}, headers={"Accept-Encoding": accepted})
            for asked, accepted in ((large, "gzip"), (large, "identity"), (small, "gzip"))
        )
        assert [reply.headers.get("content-encoding") for reply in (packed, unpacked, short)] == ["gzip", None, None]
        assert packed.content == unpacked.content and packed.num_bytes_downloaded < len(packed.content) / 5
        assert packed.headers["vary"] == "Accept-Encoding"


@pytest.mark.parametrize("hosts", [3, 600])
@pytest.mark.parametrize("step", ["5m", "1h"])
def test_a_label_or_a_list_of_names_finds_its_workers_however_many(server, pool, hosts, step):
    def host(number, of_pool):
        labels = {"side": f"{pool}-{number % 2}"} if of_pool == pool else {}
        devices = [{"key": "cuda:0", "utilization_percent": 100 * (number % 2)}]
        return {"pool": of_pool, "name": f"{pool}-{number}", "labels": labels, "devices": devices, "cores": number}

    sent = [host(number, of_pool) for number in range(hosts) for of_pool in (pool, f"{pool}-twin")]
    send(server, "workers", sent, observed_at=DAY["start"])
    refresh(server)
    odd = range(1, hosts, 2)
    for chosen in ({"label": f"side={pool}-1"}, {"pool": pool, "worker": [f"{pool}-{number}" for number in odd]}):
        [gpus], [capacity] = (
            points(server, path, step=step, **DAY, **chosen) for path in ("gpu/utilization", "capacity/history")
        )
        assert (gpus["gpu_hours"] * 12, gpus["utilization_percent"]) == (pytest.approx(len(odd)), 100)
        assert capacity["cores"]["total"] == pytest.approx(sum(odd) / (12 if step == "1h" else 1))
    assert get(server, "gpu/utilization", label="side=nowhere", step=step, **DAY)["series"] == []
