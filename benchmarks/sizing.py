"""What grows with the fleet: a process's memory, the time of a new `fit` question, and the cost of ingest."""

import time
from statistics import median

from benchmarks import live, readings, systems
from benchmarks.figures import Table, number

_FLEETS = (1_000, 10_000, 100_000)
_ROUNDS = 5
_QUESTIONS = 30


def run(table: Table) -> None:
    """The rounds of reports follow one another at whatever pace the machine allows."""
    for engine in table.engines:
        for workers in _FLEETS:
            with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
                rates, megabytes = [], []
                for _ in range(_ROUNDS):
                    rates.append(ours.rate(readings.reports(workers, int(time.time()) - 2, 2, 1), size=500, clients=4))
                    megabytes += live.watch_memory(ours, seconds=3)
                live.check_all_are_live(ours, workers)
                fit_ms = median(live.ask_new_questions(ours, _QUESTIONS, seed=0))
            result = f"{max(megabytes):.0f} MB; {number(fit_ms)} ms"
            table.add(f"{workers:,} workers: memory of a process, and a new `fit` when idle", "", engine, result)
        # A small fleet's round is over too soon to be timed.
        result = f"{number(rates[0])} reports/s in the first round, {number(rates[-1])} in the last"
        table.add(f"{_FLEETS[-1]:,} workers: ingest in batches", "", engine, result)
