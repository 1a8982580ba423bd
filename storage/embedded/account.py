"""The account that PostgreSQL runs as. It refuses to be root, so root lends it an unprivileged one."""

import os
import pwd
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from storage.errors import StorageError

UNPRIVILEGED_NAMES = ("fleetgauge", "postgres", "nobody")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_folder(cls, folder: Path) -> Self:
        """Ourselves; for root, the folder's owner, or an unprivileged account if there is no folder yet."""
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if folder.exists():
            status = folder.stat()
            if status.st_uid == 0:
                raise StorageError(f"PostgreSQL does not run as root: give {folder} to another user with chown -R")
            return cls(status.st_uid, status.st_gid)
        for name in UNPRIVILEGED_NAMES:
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return cls(entry.pw_uid, entry.pw_gid)
        raise StorageError("PostgreSQL does not run as root: add a user named fleetgauge, or run as an ordinary user")

    @property
    def is_borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def take(self, folder: Path) -> None:
        if self.is_borrowed:
            os.chown(folder, self.uid, self.gid, follow_symlinks=False)

    def spawn(
        self, command: Sequence[str | Path], output: int, descriptors: Sequence[int] = ()
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=descriptors,
            cwd="/",
            env={name: value for name, value in os.environ.items() if not name.startswith(("PG", "FLEETGAUGE_"))},
            user=self.uid if self.is_borrowed else None,
            group=self.gid if self.is_borrowed else None,
            extra_groups=[] if self.is_borrowed else None,
            # Ctrl-C must reach the web server first, which needs its database to finish its requests.
            start_new_session=True,
        )

    def can_reach(self, path: Path) -> bool:
        """Whether the account may enter this folder or run this program."""
        if not self.is_borrowed:
            return os.access(path, os.X_OK)
        with self.spawn(["/bin/sh", "-c", 'test -x "$0"', path], subprocess.DEVNULL) as probe:
            return probe.wait() == 0

    @contextmanager
    def route_to(self, folder: Path) -> Iterator[tuple[str, list[int]]]:
        """A path by which the account reaches its own folder, and the descriptors that its process must inherit.

        Where a parent is closed to it, as root's home is, it gets the folder already open. That opens nothing else.
        """
        if self.can_reach(folder):
            yield str(folder), []
            return
        if not Path("/proc/self/fd").is_dir():
            raise StorageError(
                f"PostgreSQL runs as user {self.uid}, who cannot reach {folder}: "
                "set FLEETGAUGE_DATA_DIR to a folder such as /var/lib/fleetgauge"
            )
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{descriptor}", [descriptor]
        finally:
            os.close(descriptor)
