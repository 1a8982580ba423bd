"""Thirty days of hourly utilization by pool, over HTTP."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from math import isclose
from statistics import fmean, median

from benchmarks import readings, systems
from benchmarks.figures import Table, ratio
from benchmarks.readings import Report
from benchmarks.systems import Fleetgauge, VictoriaMetrics
from tests.support.clusters import as_superuser, fetch

_DAY = 86_400
_WORKERS = 100
_ASKS_PER_ROUND = 30


def last_30_days() -> tuple[int, int]:
    end = int(time.time()) // 3600 * 3600
    return end - 30 * _DAY, end


def run_against_peer(table: Table, rounds: int) -> None:
    start, end = last_30_days()
    sent = readings.reports(_WORKERS, start, 300, 30 * 288)
    with systems.victoriametrics() as peer:
        peer.fill(sent)
        peer.check(sent)
        for engine in table.engines:
            with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
                fill(ours, sent)
                ours_ms, peer_ms = alternate([asker(one, sent, start, end) for one in (ours, peer)], rounds)
            figure = "30 days of hourly utilization, 800 GPUs: time to VictoriaMetrics'"
            table.add(figure, "at most 1.0 x", engine, ratio(ours_ms, peer_ms, "ms"))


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
            table.add(f"The same with ten times {name}", "at most 1.5 x", engine, ratio(times, usual, "ms"))


def fill(ours: Fleetgauge, sent: Sequence[Report]) -> None:
    ours.fill(sent)
    # Otherwise autovacuum and the checkpointer would still be at work while the question is timed.
    fetch(ours.url, "VACUUM ANALYZE")
    fetch(as_superuser(ours.url), "CHECKPOINT")


def asker(system: Fleetgauge | VictoriaMetrics, sent: Sequence[Report], start: int, end: int) -> Callable[[], float]:
    """Checks the system's answer against the readings. The result asks again, and gives the milliseconds."""
    question = system.hourly_question(start, end)
    loads = defaultdict(list)
    for report in sent:
        if report.seconds >= start:
            loads[report.pool, (report.seconds - start) // 3600].append(report.variant.mean_load)
    answer = system.hourly_answer(system.http.get(question).raise_for_status().json())
    if answer.keys() != loads.keys() or not all(isclose(answer[key], fmean(loads[key]), rel_tol=1e-6) for key in loads):
        raise RuntimeError(f"{type(system).__name__} gives a wrong answer to {question}")
    return lambda: milliseconds(system, question)


def milliseconds(system: systems.System, question: str) -> float:
    began = time.perf_counter()
    system.http.get(question, headers={"Accept-Encoding": "identity"}).raise_for_status()
    return (time.perf_counter() - began) * 1000


def alternate(askers: Sequence[Callable[[], float]], rounds: int) -> list[list[float]]:
    """For each asker, its median in each round."""
    medians = [[median(ask() for _ in range(_ASKS_PER_ROUND)) for ask in askers] for _ in range(rounds)]
    return [list(column) for column in zip(*medians, strict=True)]
