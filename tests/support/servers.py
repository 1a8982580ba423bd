"""The real `fleetgauge` command, as a process on loopback."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import httpx
import psutil

from tests.support.processes import DEADLINE_SECONDS, family_of, is_alive, kill_all, wait_until

FLEETGAUGE = Path(sysconfig.get_path("scripts"), "fleetgauge")
_TLS = httpx.create_ssl_context()  # Shared, since it is slow to make.


def environment(**settings):
    """Our environment with these settings and no others: `stale_after="2s"` is FLEETGAUGE_STALE_AFTER."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FLEETGAUGE_")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each of hundreds of processes would compile the source anew.
    return inherited | {
        f"FLEETGAUGE_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


def run_command(*arguments, cwd=None, **settings):
    """Runs `fleetgauge ARGUMENTS` to its end, by default in an empty folder, where there is no .env file."""
    with tempfile.TemporaryDirectory() as empty:
        return subprocess.run(
            [FLEETGAUGE, *arguments],
            env=environment(**settings),
            cwd=cwd or empty,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )


class Server:
    """`with Server(url, workers=2, stale_after="2s") as server:` starts it, and stops it after.

    With no database URL, pass `data_dir`. After `stop()` or `kill()`, `start()` brings it back at the same URL.
    """

    def __init__(self, database_url, workers=1, *, command=FLEETGAUGE, cwd=None, port=0, **settings):
        assert database_url or "data_dir" in settings, "a test must not use the real embedded database"
        self.folder = Path(tempfile.mkdtemp(prefix="fleetgauge-test-"))
        self.database_url = database_url
        self.port = port
        self.process = self.url = self.http = None
        self._command = [command, "serve", "--workers", str(workers)]
        self._worker_count = workers
        self._cwd = cwd or self.folder
        self._environment = environment(database_url=database_url, **settings) | {"TMPDIR": str(self.folder)}
        self._log_file = self.folder / "server.log"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.remove()
            raise
        return self

    def __exit__(self, *_):
        self.remove()

    @property
    def log(self):
        """All that it has printed since it was last started."""
        return self._log_file.read_text(errors="replace")

    @property
    def workers(self):
        """The worker processes: forks of the master, as `psutil.Process`."""
        master = psutil.Process(self.process.pid)
        return [child for child in master.children() if _is_fork(child, master)]

    def start(self):
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                env=self._environment,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        listening = self._wait_until(lambda: re.search(r"Listening: +(http://\S+:(\d+))\n", self.log), "its URL")
        self.url, self.port = listening[1], int(listening[2])
        if self.http:
            self.http.close()
        self.http = httpx.Client(base_url=self.url, timeout=DEADLINE_SECONDS, trust_env=False, verify=_TLS)
        self._wait_until(lambda: len(self.workers) == self._worker_count, "its workers")
        self._wait_until(self.is_ready, "/readyz")

    def is_ready(self):
        try:
            status = self.http.get("/readyz").status_code
        except httpx.TransportError:
            return False
        assert status in (200, 503), f"/readyz answered {status}:\n{self.log[-8000:]}"
        return status == 200

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self.process.poll() is None:
            family = family_of(self.process.pid)
            self.process.send_signal(how)
            try:
                self.process.wait(DEADLINE_SECONDS)
            except subprocess.TimeoutExpired:
                kill_all(family)
                raise
        return self.process.returncode

    def kill(self):
        """`kill -9` of the master and its workers."""
        kill_all([psutil.Process(self.process.pid), *self.workers])
        self.process.wait()

    def remove(self):
        if self.http:
            self.http.close()
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)

    def _wait_until(self, condition, what):
        def check():
            if self.process.poll() is not None:
                raise RuntimeError(f"fleetgauge serve ended with status {self.process.returncode}:\n{self.log}")
            return condition()

        try:
            return wait_until(check, what)
        except TimeoutError as error:
            error.add_note(self.log[-8000:])
            raise


def _is_fork(child, parent):
    try:
        return is_alive(child) and child.cmdline() == parent.cmdline()
    except psutil.Error:
        return False
