"""Collectors, and the programs that they read, as processes with a log."""

import signal
import subprocess
import sysconfig
from datetime import datetime, timedelta
from pathlib import Path

from tests.support.processes import DEADLINE_SECONDS, family_of, kill_all, wait_until

CLIENT = Path(sysconfig.get_path("scripts"), "fleetgauge-client")
SCRIPTS = Path(__file__).with_name("scripts")


class Process:
    def __init__(self, command, log_file, **options):
        self._command, self._log_file, self._options = [str(word) for word in command], log_file, options
        self.start()

    def start(self):
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0, **self._options
            )

    @property
    def log(self):
        """All that it has printed since it was last started."""
        return self._log_file.read_text(errors="replace")

    def wait_for(self, text):
        def check():
            has_ended = self.process.poll() is not None
            assert text in self.log or not has_ended, f"it ended without printing {text!r}:\n{self.log}"
            return text in self.log

        wait_until(check, repr(text))
        return self

    def wait(self):
        return self.process.wait(DEADLINE_SECONDS)

    def stop(self):
        """Returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        if self.process.poll() is None:
            kill_all(family_of(self.process.pid))
            self.process.wait()


def listed(server, route, **query):
    reply = server.http.get(f"/v1/{route}", params={"limit": 1000, **query})
    assert reply.status_code == 200, reply.text
    return reply.json()["items"]


def wait_for_items(server, route, count=1, where=lambda item: True, **query):
    """The items that pass `where`, once there are `count` of them."""

    def check():
        items = [item for item in listed(server, route, **query) if where(item)]
        return len(items) >= count and items

    return wait_until(check, f"{count} of /v1/{route}")


def stored_reports(server, pool, **query):
    """Without `confirm`, a removal only counts."""
    reply = server.http.delete("/v1/data", params={"pool": pool, **query})
    assert reply.status_code == 200, reply.text
    return reply.json()["reports"]


def samples_of(server, pool, name):
    """Every stored sample of a worker, oldest first."""
    samples, query = [], {}
    while found := listed(server, "workers", pool=pool, name=name, **query):
        samples += found
        query = {"at": (time_of(found[0]) - timedelta(microseconds=1)).isoformat()}
    return samples[::-1]


def time_of(item, key="observed_at"):
    return datetime.fromisoformat(item[key])
