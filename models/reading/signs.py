"""How the keys of a JSON report show which ingest route it belongs on.

Signs are data, so that the OpenAPI document can carry them to the clients.
"""

from msgspec import Struct

from models.records import JsonObject


class Sign(Struct, frozen=True, kw_only=True):
    """It fits a report if all that it states is true of it."""

    has: list[list[str]] = []
    """The report has a key of each list."""
    has_object: list[str] = []
    """One of these keys holds an object."""
    has_value: dict[str, list[str | None]] = {}
    """Each of these keys holds one of its values."""
    lacks: list[str] = []
    has_only: list[str] = []
    rank: int = 0
    """Of the signs that fit, the lowest rank decides. 0 suits keys that no other system has."""
    is_proof: bool = True
    """A mere hint is enough to guess a route, but not to reject a report that was sent to another."""

    def fits(self, report: JsonObject) -> bool:
        keys = report.keys()
        return (
            not any(map(keys.isdisjoint, self.has))
            and (not self.has_object or any(isinstance(report.get(key), dict) for key in self.has_object))
            and all(key in keys and report[key] in values for key, values in self.has_value.items())
            and keys.isdisjoint(self.lacks)
            and (not self.has_only or keys <= set(self.has_only))
        )
