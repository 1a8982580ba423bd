"""What can go wrong on the database's side. Each message is fit to show to a user."""

from typing import ClassVar

from models.codes import ProblemCode


class StorageError(Exception):
    """The database cannot be used as asked."""

    code: ClassVar[ProblemCode] = "database_unavailable"


class UnavailableError(StorageError):
    """The database is away or out of room; trying again later is safe."""


class DiskFullError(UnavailableError):
    """The database answers, but has no room for more."""


class OverloadedError(StorageError):
    """Too much is waiting; trying again later is safe."""

    code = "overloaded"


class CutShortError(OverloadedError):
    """Work was ended at a time limit; trying again later is safe."""


class QueryTimeoutError(StorageError):
    """A question ran past its time limit, as it would again."""

    code = "query_timeout"


class UnusableEngineError(StorageError):
    """The database has TimescaleDB, but too old a version, or out of its user's reach."""
