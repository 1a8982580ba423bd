"""One PostgreSQL cluster in a folder: create it, start it, stop it."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from storage.embedded.account import Account
from storage.embedded.locks import is_locked, locked
from storage.embedded.programs import Programs, find_programs
from storage.errors import StorageError

USER = DATABASE = "fleetgauge"

_POLL_SECONDS = 0.05
_STOP_SECONDS = 120
_LOG_LIMIT_BYTES = 10 * 2**20
# A socket's whole path may have 103 bytes on macOS, and lists of hosts are split at commas.
_USABLE_SOCKET_FOLDER = re.compile(r"[\w./ -]{1,85}", re.ASCII)


class Cluster:
    """In the folder, `postgres/` is the data, `socket/` the only way in, and `postgres.log` the log.

    `settings` are PostgreSQL's, and win over its configuration files.
    """

    def __init__(self, folder: Path, pg_bin: Path | None = None, settings: Mapping[str, object] | None = None) -> None:
        self.folder = folder.expanduser().resolve()
        self.data = self.folder / "postgres"
        self.log_file = self.folder / "postgres.log"
        self.settings: dict[str, object] = {"listen_addresses": "", "port": 5432, **(settings or {})}
        self._pg_bin = pg_bin
        self._socket_link = self.folder / "socket"
        self._pid_file = self.data / "postmaster.pid"
        self._last_bin_file = self.folder / "programs"
        # Every process of the cluster inherits this lock, so it is free exactly when all of them are gone.
        self._running_lock = self.folder / "running.lock"
        self._child: subprocess.Popen[bytes] | None = None

    def url(self, database: str = DATABASE) -> str:
        host = quote(str(self._socket_link.resolve()), safe="")
        return f"postgresql://{USER}@/{database}?host={host}&port={self.settings['port']}"

    @cached_property
    def programs(self) -> Programs:
        """The programs that suit the data: only the major version that wrote it can read it."""
        version_file = self.data / "PG_VERSION"
        major = int(version_file.read_text()) if version_file.exists() else None
        if self._pg_bin is None:
            return find_programs(self._account, major, preferred=self._last_bin())
        programs = Programs.at(self._pg_bin)
        if major not in (None, programs.major):
            raise StorageError(
                f"the data in {self.folder} was made by PostgreSQL {major}, "
                f"but FLEETGAUGE_PG_BIN holds PostgreSQL {programs.major}"
            )
        return programs

    @property
    def pid(self) -> int | None:
        lines = self._pid_file_lines()
        return int(lines[0]) if lines and lines[0].isdecimal() else None

    def is_running(self) -> bool:
        if self._child is not None:
            self._child.poll()  # Leaves no zombie.
        return self.folder.exists() and is_locked(self._running_lock)

    def is_listening(self) -> bool:
        """Whether a server answers on the socket that the data's PID file names, whoever started it."""
        lines = self._pid_file_lines()
        if len(lines) < 5:
            return False
        port, named_folder = lines[3:5]
        folder = self._socket_link.resolve() if named_folder.startswith("/proc/self/") else named_folder
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(f"{folder}/.s.PGSQL.{port}")
            except OSError:
                return False
        return True

    def start(self) -> None:
        """Creates the cluster if need be, and returns once it takes connections, however long recovery takes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._wait_until_gone():
            raise StorageError(f"an earlier PostgreSQL in {self.folder} is still running")
        if self.is_listening():
            raise StorageError(f"another program started the PostgreSQL in {self.data} (process {self.pid}): stop it")
        if not self._account.can_reach(self.programs.bin / "postgres"):
            raise StorageError(
                f"PostgreSQL runs as user {self._account.uid}, who cannot run the programs in {self.programs.bin}: "
                "install them in a folder that every user can enter"
            )
        self.trim_log()
        if not self.data.exists():
            self._create()
        self._launch()
        self._last_bin_file.unlink(missing_ok=True)
        self._last_bin_file.write_text(str(self.programs.bin))

    def stop(self) -> None:
        # A fast shutdown, then an immediate one, after which the next start replays the log.
        for request in (signal.SIGINT, signal.SIGQUIT):
            if self.is_running() and (pid := self.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, request)
            if self._wait_until_gone():
                return
        raise StorageError(f"the PostgreSQL in {self.folder} does not stop; see {self.log_file}")

    def remove_socket_folder(self) -> None:
        """Tidies up after the last stop. The next start may have another URL."""
        if self._socket_link.is_symlink():
            with suppress(OSError):
                self._socket_link.resolve().rmdir()
            self._socket_link.unlink()

    def trim_log(self) -> None:
        with self._open_log() as log:
            if os.fstat(log).st_size > _LOG_LIMIT_BYTES:
                previous = self.log_file.with_suffix(".log.1")
                previous.unlink(missing_ok=True)
                shutil.copy(self.log_file, previous)
                os.ftruncate(log, 0)

    @cached_property
    def _account(self) -> Account:
        return Account.for_folder(self.data)

    def _last_bin(self) -> Path | None:
        # The file names programs to run, so another user's is not believed.
        if self._last_bin_file.exists() and self._last_bin_file.lstat().st_uid == os.geteuid():
            return Path(self._last_bin_file.read_text())
        return None

    def _create(self) -> None:
        # Built aside and renamed, so that an interrupted first start leaves no half-made cluster.
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._account.take(draft)
        with self._account.route_to(draft) as (path, descriptors):
            # No password: only the owner and root can enter the socket's folder. The C locale exists everywhere,
            # and no upgrade of the system reorders its indexes.
            options = ["--username", USER, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-instructions"]
            self._run("initdb", ["-D", path, *options], descriptors)
            with (draft / "postgresql.conf").open("a") as configuration:
                configuration.writelines(f"{name} = '{value}'\n" for name, value in _initial_settings().items())
            single_user = ["--single", "-D", path, "-c", "exit_on_error=on", "postgres"]
            self._run("postgres", single_user, descriptors, f"CREATE DATABASE {DATABASE}\n")
        draft.rename(self.data)

    def _launch(self) -> None:
        socket_folder = self._make_socket_folder()
        # Nothing is running, but PostgreSQL would believe these files if their process id had been reused.
        for stale in (self._pid_file, *socket_folder.glob(".s.PGSQL.*")):
            stale.unlink(missing_ok=True)
        with (
            self._account.route_to(self.data) as (data_path, data_descriptors),
            self._account.route_to(socket_folder) as (socket_path, socket_descriptors),
        ):
            settings: dict[str, object] = {"unix_socket_directories": socket_path}
            if self.programs.has_timescaledb:
                settings |= {"shared_preload_libraries": "timescaledb", "timescaledb.telemetry_level": "off"}
            arguments = ["-D", data_path, *(f"--{name}={value}" for name, value in (settings | self.settings).items())]
            self._child = self._spawn("postgres", arguments, data_descriptors + socket_descriptors)
        while self._pid_file_lines()[7:8] not in (["ready"], ["standby"]):
            if self._child.poll() is not None:
                raise self._failure("PostgreSQL did not start")
            time.sleep(_POLL_SECONDS)

    def _make_socket_folder(self) -> Path:
        folder = self._socket_link.resolve()
        if folder.is_dir() and _USABLE_SOCKET_FOLDER.fullmatch(str(folder)):
            status = folder.stat()
            if status.st_uid == self._account.uid and not status.st_mode & 0o077:
                return folder
        if self._socket_link.is_symlink():
            self._socket_link.unlink()
        shutil.rmtree(self._socket_link, ignore_errors=True)
        if _USABLE_SOCKET_FOLDER.fullmatch(str(self._socket_link)):
            self._socket_link.mkdir(mode=0o700)
        else:
            self._socket_link.symlink_to(tempfile.mkdtemp(prefix="fleetgauge-socket-", dir="/tmp"))
        folder = self._socket_link.resolve()
        self._account.take(folder)
        return folder

    def _spawn(
        self, program: str, arguments: Sequence[str], descriptors: Sequence[int], script: str = ""
    ) -> subprocess.Popen[bytes]:
        with locked(self._running_lock) as lock, self._open_log() as log:
            process = self._account.spawn([self.programs.bin / program, *arguments], log, [lock, *descriptors])
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(script.encode())
        return process

    def _run(self, program: str, arguments: Sequence[str], descriptors: Sequence[int], script: str = "") -> None:
        if self._spawn(program, arguments, descriptors, script).wait() != 0:
            raise self._failure("could not create the database")

    @contextmanager
    def _open_log(self) -> Iterator[int]:
        log = os.open(self.log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            yield log
        finally:
            os.close(log)

    def _failure(self, what: str) -> StorageError:
        last_lines = self.log_file.read_text(errors="replace").splitlines()[-10:]
        reasons = [match[1] for line in last_lines if (match := re.search(r"(?:FATAL|PANIC|error): +(.*)", line))]
        reason = (reasons or last_lines or ["no message"])[-1]
        return StorageError(f"{what}: {reason} (see {self.log_file})")

    def _pid_file_lines(self) -> list[str]:
        try:
            return [line.strip() for line in self._pid_file.read_text(errors="replace").splitlines()]
        except FileNotFoundError:
            return []

    def _wait_until_gone(self) -> bool:
        deadline = time.monotonic() + _STOP_SECONDS
        while self.is_running():
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True


def _initial_settings() -> dict[str, object]:
    """Written once to postgresql.conf, where the operator may change them. Durability keeps its safe defaults."""
    memory_megabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    return {
        "listen_addresses": "",
        "max_connections": 200,
        "shared_buffers": f"{min(max(memory_megabytes // 16, 128), 1024)}MB",
        "work_mem": "16MB",
        "maintenance_work_mem": "128MB",
        "max_wal_size": "2GB",
        "max_locks_per_transaction": 512,  # A query locks every chunk that it reads, and their indexes.
        "max_worker_processes": 32,  # TimescaleDB's background jobs come out of these.
        "jit": "off",  # Compiling takes longer than these queries do.
        "timezone": "UTC",
        "log_checkpoints": "off",
    }
