"""Finds PostgreSQL's programs: the ones asked for, else the machine's, else conda-forge's."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from storage.embedded.account import Account
from storage.embedded.locks import locked
from storage.errors import StorageError

OLDEST_MAJOR = 15
DOWNLOADED_MAJOR = 18

# Debian, the PostgreSQL project's RPMs, Alpine, a build from source and Homebrew keep the server off PATH.
_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    "usr/local/pgsql/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)


@dataclass(frozen=True)
class Programs:
    bin: Path
    major: int

    @classmethod
    def at(cls, folder: Path) -> Self:
        folder = folder.expanduser().absolute()
        version = re.search(r"\(PostgreSQL\) (\d+)", _output(folder / "postgres", "--version"))
        if version is None or not (folder / "initdb").exists():
            raise StorageError(f"{folder} does not hold PostgreSQL's programs: no working postgres and initdb")
        major = int(version[1])
        if major < OLDEST_MAJOR:
            raise StorageError(f"{folder} holds PostgreSQL {major}; {OLDEST_MAJOR} or later is needed")
        return cls(folder, major)

    def has_library(self, pattern: str) -> bool:
        folder = _output(self.bin / "pg_config", "--pkglibdir").strip() or self.bin.parent / "lib"
        return any(Path(folder).glob(pattern))

    @property
    def has_timescaledb(self) -> bool:
        return self.has_library("timescaledb.*")


def find_programs(account: Account, major: int | None = None, preferred: Path | None = None) -> Programs:
    """Programs that the account can run, of this major version if one is given. Downloads them as a last resort."""
    for programs in _installed_programs(preferred):
        if major in (None, programs.major) and account.can_reach(programs.bin / "postgres"):
            return programs
    return download_programs(major or DOWNLOADED_MAJOR)


def _installed_programs(preferred: Path | None) -> Iterator[Programs]:
    folders = [preferred] if preferred else []
    if on_path := shutil.which("postgres"):
        folders.append(Path(on_path).resolve().parent)
    for pattern in _USUAL_PLACES:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    for folder in folders:
        with suppress(StorageError):
            yield Programs.at(folder)


def download_programs(major: int) -> Programs:
    """conda-forge's build, fetched once. Its path is written into its files, so it stays where it is put."""
    cache = _cache_dir()
    prefix = cache / f"postgresql-{major}"
    complete = prefix / ".complete"
    if not complete.exists():
        _make_readable_folder(cache)
        with locked(cache / "download.lock") as lock:
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                # A process of its own: the downloader starts threads, and the server forks later.
                command = [sys.executable, "-P", "-m", "storage.embedded.download", str(major), str(prefix)]
                if subprocess.run(command, umask=0o022, pass_fds=[lock], check=False).returncode != 0:
                    raise StorageError(
                        f"could not download PostgreSQL {major}: install it, "
                        "or set FLEETGAUGE_PG_BIN or FLEETGAUGE_DATABASE_URL"
                    )
                complete.touch()
    return Programs.at(prefix / "bin")


def _cache_dir() -> Path:
    if os.geteuid() == 0:  # The account that runs the programs cannot enter root's home.
        return Path("/var/cache/fleetgauge")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetgauge"


def _make_readable_folder(folder: Path) -> None:
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o755)


def _output(program: Path, argument: str) -> str:
    try:
        return subprocess.run([program, argument], capture_output=True, text=True, cwd="/", check=False).stdout
    except OSError:
        return ""
