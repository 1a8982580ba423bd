"""A table of results: a row for each figure, a column for each engine."""

from collections.abc import Sequence
from statistics import median


class Table:
    def __init__(self, engines: Sequence[str]) -> None:
        self.engines = engines
        self._rows: dict[tuple[str, str], dict[str, str]] = {}

    def add(self, figure: str, target: str, engine: str, result: str) -> None:
        self._rows.setdefault((figure, target), {})[engine] = result
        print(f"{engine}: {figure}: {result}", flush=True)

    def __str__(self) -> str:
        rows = [["Figure", "Target", *self.engines], ["---"] * (len(self.engines) + 2)]
        rows += [[*row, *(results.get(engine, "") for engine in self.engines)] for row, results in self._rows.items()]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def ratio(ours: Sequence[float], theirs: Sequence[float], unit: str) -> str:
    """The median and the range of the ratios of paired rounds, then both medians."""
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    spread = f"{median(ratios):.2f} x ({min(ratios):.2f}-{max(ratios):.2f})"
    return f"{spread}: {number(median(ours))} to {number(median(theirs))} {unit}"


def number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
