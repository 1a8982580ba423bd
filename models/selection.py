"""Filters. Values of one filter are alternatives; different filters must all hold. None lets everything pass."""

from collections.abc import Mapping
from typing import TypeAlias, TypeVar

from msgspec import Struct

from models.records import Worker

_T = TypeVar("_T")
Among: TypeAlias = frozenset[_T] | None
Labels: TypeAlias = Mapping[str, frozenset[str]]


def passes(value: _T, allowed: Among[_T]) -> bool:
    return allowed is None or value in allowed


class WorkerFilter(Struct, frozen=True, kw_only=True):
    pool: Among[str] = None
    source: Among[str] = None
    name: Among[str] = None
    label: Labels | None = None

    def apply(self, workers: list[Worker]) -> list[Worker]:
        if self.pool is not None:
            workers = [worker for worker in workers if worker.pool in self.pool]
        if self.source is not None:
            workers = [worker for worker in workers if worker.source in self.source]
        if self.name is not None:
            workers = [worker for worker in workers if worker.name in self.name]
        for key, values in (self.label or {}).items():
            workers = [worker for worker in workers if worker.labels.get(key) in values]
        return workers
