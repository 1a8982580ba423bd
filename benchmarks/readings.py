"""The readings that every system is given, each in its own format. A report is one worker with 8 GPUs."""

import random
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import msgspec

GPUS = 8
POOLS = 4
MIB = 2**20
_GPU_MIB = 81_920
_HOST_MIB = 1_048_576
_VARIANTS = 16_384


class Variant(NamedTuple):
    """One draw of independent noise, ready to take a worker's name and a time."""

    json: bytes
    lines: bytes
    mean_load: float


class Report(NamedTuple):
    worker: int
    seconds: int
    variant: Variant

    @property
    def pool(self) -> str:
        return f"pool-{self.worker % POOLS}"

    @property
    def name(self) -> str:
        return f"node-{self.worker:05}"


def reports(workers: int, start: int, interval: int, rounds: int) -> list[Report]:
    """Each worker's report in each round, from an epoch second on."""
    rng, variants = random.Random(start), _variants()
    return [
        Report(worker, start + number * interval + 1 + worker * (interval - 1) // workers, rng.choice(variants))
        for number in range(rounds)
        for worker in range(workers)
    ]


def as_json(batch: Sequence[Report]) -> bytes:
    head = b'{"pool":"pool-%d","name":"node-%05d","observed_at":"%s",%s'
    items = (head % (one.worker % POOLS, one.worker, _rfc3339(one.seconds), one.variant.json) for one in batch)
    return b"[%s]" % b",".join(items)


def as_lines(batch: Sequence[Report]) -> bytes:
    """InfluxDB's line protocol, with its tags sorted as it likes them."""
    return b"".join(
        one.variant.lines.replace(b"@", b"%d" % (one.worker % POOLS))
        .replace(b"$", b"%05d" % one.worker)
        .replace(b"#", b"%d" % one.seconds)
        for one in batch
    )


def batches(listed: Sequence[Report], size: int) -> Iterator[Sequence[Report]]:
    return (listed[start : start + size] for start in range(0, len(listed), size))


@cache
def _rfc3339(seconds: int) -> bytes:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ").encode()


@cache
def _variants() -> list[Variant]:
    rng = random.Random(0)
    return [_variant(rng) for _ in range(_VARIANTS)]


def _variant(rng: random.Random) -> Variant:
    cores, memory = rng.randint(0, 128), rng.randint(0, _HOST_MIB) * MIB
    lines = [
        f"host,pool=pool-@,worker=node-$ cores=128i,cores_allocated=64i,cores_used={cores}i,"
        f"memory={_HOST_MIB * MIB}i,memory_used={memory}i #\n"
    ]
    devices, loads = [], []
    for index in range(GPUS):
        load, celsius, watts = rng.randint(0, 100), rng.randint(30, 85), rng.randint(60, 700)
        total, allocated, used = _GPU_MIB * MIB, _GPU_MIB * MIB * (index % 2), rng.randint(0, _GPU_MIB) * MIB
        loads.append(load)
        devices.append(
            {
                "key": f"cuda:{index}",
                "vendor": "nvidia",
                "model": "H100",
                "utilization_percent": load,
                "memory_bytes": {"total": total, "allocated": allocated, "used": used},
                "temperature_celsius": celsius,
                "power_watts": watts,
            }
        )
        lines.append(
            f"gpu,device=cuda:{index},model=H100,pool=pool-@,vendor=nvidia,worker=node-$ load={load}i,memory={total}i,"
            f"memory_allocated={allocated}i,memory_used={used}i,celsius={celsius}i,watts={watts}i #\n"
        )
    host = {
        "cores": {"total": 128, "allocated": 64, "used": cores},
        "memory_bytes": {"total": _HOST_MIB * MIB, "used": memory},
        "devices": devices,
    }
    return Variant(msgspec.json.encode(host)[1:], "".join(lines).encode(), sum(loads) / GPUS)
