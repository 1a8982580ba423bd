"""The embedded database runs while any command uses it: the first one starts it, and the last one stops it.

Each user holds `users.lock` shared. Starting and stopping take turns under `control.lock`.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from storage.embedded.cluster import Cluster
from storage.embedded.locks import is_locked, lock_file, locked
from storage.errors import StorageError


def default_data_dir() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/fleetgauge")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "fleetgauge"


@contextmanager
def attach(cluster: Cluster) -> Iterator[str]:
    """Yields the URL of the database, which is started and stopped if no other command has it running."""
    with _use(cluster):
        yield cluster.url()


@contextmanager
def supervise(cluster: Cluster) -> Iterator[str]:
    """Like `attach`, for the one server of a folder: the database is restarted if it dies, and stopped if we do."""
    with _only_server(cluster), _use(cluster) as users_lock:
        with _explained(cluster):
            pg_bin = cluster.programs.bin
        # Not a thread: gunicorn forks, and the keeper must outlive a `kill -9` of this process.
        command = [sys.executable, "-P", "-m", "storage.embedded.keeper", cluster.folder, pg_bin, str(users_lock)]
        with subprocess.Popen(
            [str(part) for part in command], stdin=subprocess.PIPE, pass_fds=[users_lock], start_new_session=True
        ):
            yield cluster.url()


def restart_if_dead(cluster: Cluster) -> bool:
    with locked(cluster.folder / "control.lock"):
        if cluster.is_running():
            return False
        cluster.start()
        return True


def release(cluster: Cluster, users_lock: int) -> None:
    with locked(cluster.folder / "control.lock"):
        fcntl.flock(users_lock, fcntl.LOCK_UN)
        if not is_locked(cluster.folder / "users.lock"):
            cluster.stop()
            cluster.remove_socket_folder()


@contextmanager
def _use(cluster: Cluster) -> Iterator[int]:
    with ExitStack() as cleanup:
        with _explained(cluster):
            cluster.folder.mkdir(parents=True, exist_ok=True)
            users_lock = cleanup.enter_context(lock_file(cluster.folder / "users.lock"))
            with locked(cluster.folder / "control.lock"):
                cleanup.callback(release, cluster, users_lock)
                if not is_locked(cluster.folder / "users.lock"):
                    cluster.stop()  # One left by a killed command may run other programs than those now asked for.
                fcntl.flock(users_lock, fcntl.LOCK_SH)
                if not cluster.is_running() or not cluster.is_listening():
                    cluster.start()
        yield users_lock


@contextmanager
def _only_server(cluster: Cluster) -> Iterator[None]:
    with ExitStack() as cleanup:
        with _explained(cluster):
            cluster.folder.mkdir(parents=True, exist_ok=True)
            lock = cleanup.enter_context(lock_file(cluster.folder / "server.lock"))
        try:
            # Unlike flock, lockf is not inherited, so the workers of a killed server do not keep its successor out.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise StorageError(
                f"another `fleetgauge serve` is using {cluster.folder}: stop it, or set another FLEETGAUGE_DATA_DIR"
            ) from None
        yield


@contextmanager
def _explained(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot run the database in {cluster.folder} (FLEETGAUGE_DATA_DIR): {error}") from error
