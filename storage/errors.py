"""What can go wrong on the database's side. Each message is fit to show to a user."""


class StorageError(Exception):
    """The database cannot be used as asked."""


class UnavailableError(StorageError):
    """The database is away or out of room; trying again later is safe."""


class OverloadedError(StorageError):
    """Too much is waiting; trying again later is safe."""


class QueryTimeoutError(StorageError):
    """A query ran past its time limit."""
