"""The backup file: a ZIP of `manifest.json` and, for each table, its rows in the text format of COPY."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from storage.errors import StorageError

FORMAT = 1
_MANIFEST = "manifest.json"
_FASTEST = 1
_FIRST_SCHEMA = 2


class Table(Struct):
    name: str
    columns: list[str]
    rows: int

    @property
    def member(self) -> str:
        return f"tables/{self.name}.tsv"


class _Heading(Struct):
    """What every format will have."""

    format: int
    written_by: str


class Manifest(_Heading):
    taken_at: datetime
    engine: str
    migrations: dict[int, str]
    """The checksum of each that was applied. The highest number is the schema's version."""
    tables: list[Table]

    def __post_init__(self) -> None:
        if max(self.migrations, default=0) < _FIRST_SCHEMA:
            raise ValueError("no release had its schema")


@contextmanager
def create(path: Path) -> Iterator[ZipFile]:
    """The file appears, or replaces an earlier one, only once it is whole and on disk. Only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=_FASTEST) as archive:
                yield archive
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_manifest(archive: ZipFile, manifest: Manifest) -> None:
    archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))


@contextmanager
def read(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Damage that is found while the block reads the tables is reported in the same way."""
    try:
        with ZipFile(path) as archive:
            with open_member(archive, _MANIFEST) as member:
                text = member.read()
            if (heading := msgspec.json.decode(text, type=_Heading)).format > FORMAT:
                raise StorageError(f"{path} is in a later format: restore it with Fleetgauge {heading.written_by!r}")
            yield archive, msgspec.json.decode(text, type=Manifest)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, msgspec.DecodeError) as error:
        raise StorageError(f"{path} is damaged, or is not a Fleetgauge backup: {error}") from None


def open_member(archive: ZipFile, name: str) -> IO[bytes]:
    if name not in archive.namelist():
        raise BadZipFile(f"it lacks {name!r}")
    return archive.open(name)
