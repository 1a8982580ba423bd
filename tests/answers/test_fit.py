"""Fit, held to packing one copy of the job after another."""

import random
from collections import Counter

import pytest

from tests.support import plain
from tests.support.calls import get, send

AT = "2025-03-03T10:00:00Z"


def random_host(rng, number):
    def resource(total):
        sent = {
            "total": total,
            "allocated": rng.choice((0, 0, rng.randint(0, total))),
            "used": rng.randint(0, total // 2),
        }
        return {name: amount for name, amount in sent.items() if name == "total" or rng.random() < 0.8}

    host = {
        "name": f"host-{number}",
        "kind": rng.choices(("host", "manager"), (15, 1))[0],
        "state": rng.choices(("ready", "unavailable", "offline"), (10, 1, 1))[0],
        "unified_memory": rng.random() < 0.2,
        "labels": {"rack": rng.choice("12")},
    }
    sizes = {"cores": 32, "memory_bytes": 200, "disk_bytes": 500}
    host |= {name: resource(rng.randint(1, most)) for name, most in sizes.items() if rng.random() < 0.9}
    if rng.random() < 0.7:
        host["devices"] = [
            {
                "key": f"cuda:{index}",
                "model": rng.choice(("A100 PCIe", "L4")),
                "memory_bytes": resource(rng.choice((24, 80))),
            }
            for index in range(rng.randint(0, 6))
        ]
    elif rng.random() < 0.7:
        host["gpus"] = resource(rng.randint(1, 4))
    return host


def free(sent, measured=True):
    amounts = plain.resource(sent)
    if measured and amounts["used"] is not None:
        return min(amounts["available"], amounts["total"] - amounts["used"])
    return amounts["available"]


def pack(host, job):
    """Copies placed one at a time, or None if the host does not say enough."""
    left = {name: free(host.get(name), name != "cores") for name in ("cores", "memory_bytes", "disk_bytes")}
    needs = {name: job.get(name, 0) for name in left}
    gpus, gpu_memory, model = job.get("gpus", 0), job.get("gpu_memory_bytes", 0), job.get("gpu_model", "")
    if any(needs[name] and left[name] is None for name in left):
        return None
    if host["unified_memory"] and left["memory_bytes"] is not None:
        needs["memory_bytes"] += gpu_memory * (gpus or 1)
    if "devices" in host:
        devices = [
            {"free": free(device["memory_bytes"]), "taken": bool(device["memory_bytes"].get("allocated"))}
            for device in host["devices"]
            if model.lower() in device["model"].lower()
        ]
    elif gpu_memory or model or (gpus and "gpus" not in host):
        return None
    else:
        devices = [{"free": 0, "taken": False} for _ in range(free(host.get("gpus"), measured=False) or 0)]

    for copies in range(10_000):
        roomy = [device for device in devices if device["free"] >= gpu_memory and not (gpus and device["taken"])]
        wanted = gpus or int(bool(gpu_memory or model))
        if len(roomy) < wanted or any(need and left[name] < need for name, need in needs.items()):
            return copies
        for device in roomy[:wanted]:
            device["free"] -= gpu_memory
            device["taken"] |= bool(gpus)
        left = {name: amount and amount - needs[name] for name, amount in left.items()}
    raise AssertionError("the job asks for nothing")


@pytest.mark.parametrize("seed", range(3))
def test_fit_equals_a_brute_force_packing(any_server, pool, seed):
    rng = random.Random(seed)
    hosts = [random_host(rng, number) for number in range(60)]
    send(any_server, "workers", hosts, pool=pool, observed_at=AT)
    choices = {
        "cores": (0.5, 1, 6),
        "memory_bytes": (3, 40),
        "disk_bytes": (10, 200),
        "gpus": (1, 2, 3),
        "gpu_memory_bytes": (5, 20, 50),
    }
    seen = Counter()
    for _ in range(120):
        job = {name: rng.choice(choices[name]) for name in rng.sample(list(choices), rng.randint(1, 3))}
        job |= rng.choice(({}, {}, {"gpu_model": "a100"}, {"label": "rack=1"}))
        ready = [host for host in hosts if (host["state"], host["kind"]) == ("ready", "host")]
        copies = {
            host["name"]: pack(host, job) for host in ready if "label" not in job or host["labels"]["rack"] == "1"
        }
        answer = get(any_server, "capacity/fit", pool=pool, at=AT, **job)
        assert {one["name"]: one["slots"] for one in answer["workers"]} == {k: v for k, v in copies.items() if v}, job
        assert answer["slots"] == sum(filter(None, copies.values()))
        assert answer["unknown_workers"] == list(copies.values()).count(None)
        seen.update(fits=answer["slots"] > 0, unknown=answer["unknown_workers"] > 0)
    assert min(seen["fits"], seen["unknown"]) > 60


def test_limit_cuts_the_list_and_not_the_slots(any_server, pool):
    send(
        any_server, "workers", [{"name": f"h{n}", "cores": {"total": n}} for n in (1, 3, 2)], pool=pool, observed_at=AT
    )
    answer = get(any_server, "capacity/fit", pool=pool, at=AT, cores=1, limit=2)
    assert (answer["slots"], [one["name"] for one in answer["workers"]]) == (6, ["h3", "h2"])


def test_fractions_of_a_core_are_not_lost_to_rounding(any_server, pool):
    send(any_server, "workers", {"name": "a", "cores": {"total": 0.3}}, pool=pool, observed_at=AT)
    assert get(any_server, "capacity/fit", pool=pool, at=AT, cores=0.1)["slots"] == 3


def test_gpus_booked_without_naming_them_are_not_offered(any_server, pool):
    host = {"name": "a", "gpus": {"total": 2, "allocated": 1}, "devices": [{"key": "cuda:0"}, {"key": "cuda:1"}]}
    send(any_server, "workers", host, pool=pool, observed_at=AT)
    assert get(any_server, "capacity/fit", pool=pool, at=AT, gpus=1)["slots"] == 1


def test_a_job_that_needs_nothing_is_refused(any_server):
    reply = any_server.http.get("/v1/capacity/fit?cores=0")
    assert (reply.status_code, "cores" in reply.json()["detail"]) == (400, True)


def test_a_silent_pool_never_reads_as_zero(any_server, pool):
    send(any_server, "workers", {"name": "a", "cores": {"total": 4}}, pool=pool, observed_at=AT)
    for question, silent in (({"pool": [pool, "typo"], "at": AT}, "typo"), ({"pool": pool}, pool)):
        reply = any_server.http.get("/v1/capacity/fit", params={"cores": 1, **question})
        assert (reply.status_code, silent in reply.json()["detail"]) == (409, True)
    assert get(any_server, "capacity/fit", pool=[pool, "typo"], at=AT, cores=1, if_silent="zero")["slots"] == 4
