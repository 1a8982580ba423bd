"""Thirty days of utilization, and a day of capacity by label, over HTTP."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from math import isclose
from statistics import fmean, median
from typing import Any

from benchmarks import readings, systems
from benchmarks.figures import Table, ratio
from benchmarks.readings import Report
from benchmarks.systems import Fleetgauge, VictoriaMetrics
from tests.operations.common import compress

_DAY = 86_400
_WORKERS = 100


def last_30_days() -> tuple[int, int]:
    end = int(time.time()) // _DAY * _DAY
    return end - 30 * _DAY, end


def run_against_peer(table: Table, rounds: int) -> None:
    start, end = last_30_days()
    sparse, dense = (readings.reports(_WORKERS, start, every, 30 * _DAY // every) for every in (1800, 300))
    with systems.victoriametrics() as peer:
        peer.fill(sparse)
        peer.check(sparse)
        for engine in table.engines:
            with systems.postgresql(engine) as cluster, ExitStack() as running:
                ours, denser = (running.enter_context(systems.fleetgauge(cluster)) for _ in range(2))
                fill(ours, sparse)
                fill(denser, dense)
                hourly = alternate([asker(one, sparse, start, end) for one in (ours, peer)], rounds)
                filled: list[tuple[Any, list[Report]]] = [(ours, sparse), (peer, sparse), (denser, dense)]
                daily = alternate([asker(one, sent, start, end, _DAY, "worker") for one, sent in filled], rounds)
            for figure, target, times in (
                ("30 days hourly by pool, 800 GPUs: time to VictoriaMetrics'", "at most 1.0 x", hourly),
                ("30 days daily by worker: time to VictoriaMetrics'", "at most 4 x", daily[:2]),
                ("Daily by worker with six times the samples", "no slower", (daily[2], daily[0])),
            ):
                table.add(figure, target, engine, ratio(times[0], times[1], "ms"))


def run_by_label(table: Table, rounds: int) -> None:
    """200 workers of one pool, of which half have the label."""
    start = last_30_days()[1] - 2 * _DAY
    sent = [
        {"name": f"node-{worker}", "observed_at": seconds, "labels": {"rack": str(worker % 2)}, "cores": seconds % 64}
        for seconds in range(start, start + _DAY, 300)
        for worker in range(200)
    ]
    for engine in table.engines:
        with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
            ours.post("workers", sent)
            ours.settle()
            compress(ours.url)
            ours.rest()
            # The extreme of a step takes the finest level, where the mean would take the hours.
            day = f"/v1/capacity/history?start={start}&end={start + _DAY}&step=1h&stat=max"
            if {point["workers"] for point in ours.http.get(f"{day}&label=rack=0").json()["series"][0]["points"]} != {
                100
            }:
                raise RuntimeError("the label does not give its 100 workers")
            questions = f"{day}&label=rack=0", f"{day}&group_by=worker"
            by_label, by_worker = alternate([partial(milliseconds, ours, one) for one in questions], rounds, asks=5)
        figure = "Capacity history by `label` on a compressed day: time to `group_by=worker`"
        table.add(figure, "at most 2 x", engine, ratio(by_label, by_worker, "ms"))


def run_at_scale(table: Table, rounds: int) -> None:
    """With one sample an hour, which gives the same hourly rows and loads twelve times as quickly."""
    start, end = last_30_days()
    fleets = [
        readings.reports(workers, end - days * _DAY, 3600, days * 24)
        for workers, days in ((_WORKERS, 30), (_WORKERS, 300), (_WORKERS * 10, 30))
    ]
    for engine in table.engines:
        with ExitStack() as running:
            cluster = running.enter_context(systems.postgresql(engine))
            askers = []
            for sent in fleets:
                ours = running.enter_context(systems.fleetgauge(cluster))
                fill(ours, sent)
                askers.append(asker(ours, sent, start, end))
            usual, longer, larger = alternate(askers, rounds)
        for name, times in (("the history", longer), ("the fleet", larger)):
            table.add(f"Hourly by pool with ten times {name}", "at most 1.5 x", engine, ratio(times, usual, "ms"))


def fill(ours: Fleetgauge, sent: Sequence[Report]) -> None:
    """Up to the state in which a server leaves its old days."""
    ours.fill(sent)
    compress(ours.url)
    ours.rest()


def asker(
    system: Fleetgauge | VictoriaMetrics,
    sent: Sequence[Report],
    start: int,
    end: int,
    step: int = 3600,
    key: str = "pool",
) -> Callable[[], float]:
    """Checks the system's answer against the readings. The result asks again, and gives the milliseconds."""
    question = system.load_question(start, end, step, key)
    loads = defaultdict(list)
    for report in sent:
        if report.seconds >= start:
            group = report.pool if key == "pool" else report.name
            loads[group, (report.seconds - start) // step].append(report.variant.mean_load)
    answer = system.load_answer(system.http.get(question).raise_for_status().json(), key)
    if answer.keys() != loads.keys() or not all(isclose(answer[one], fmean(loads[one]), rel_tol=1e-6) for one in loads):
        raise RuntimeError(f"{type(system).__name__} gives a wrong answer to {question}")
    return partial(milliseconds, system, question)


def milliseconds(system: systems.System, question: str) -> float:
    """Until a client that accepts gzip has decoded the reply."""
    began = time.perf_counter()
    system.http.get(question).raise_for_status().json()
    return (time.perf_counter() - began) * 1000


def alternate(askers: Sequence[Callable[[], float]], rounds: int, asks: int = 30) -> list[list[float]]:
    """For each asker, its median in each round."""
    medians = [[median(ask() for _ in range(asks)) for ask in askers] for _ in range(rounds)]
    return [list(column) for column in zip(*medians, strict=True)]
