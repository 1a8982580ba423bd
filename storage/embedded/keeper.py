"""Watches the embedded database for `fleetgauge serve`: `python -m storage.embedded.keeper FOLDER PG_BIN LOCK`.

Its standard input is a pipe that closes when the server's last process is gone, however that came about.
"""

import select
import signal
import sys
from contextlib import suppress
from pathlib import Path

from storage.embedded.cluster import Cluster
from storage.embedded.lifetime import release, restart_if_dead
from storage.errors import StorageError

_CHECK_SECONDS = 0.5
_RETRY_SECONDS = 5.0


def keep(cluster: Cluster, users_lock: int) -> None:
    pause = _CHECK_SECONDS
    while not select.select([sys.stdin], [], [], pause)[0]:
        try:
            if restart_if_dead(cluster):
                _say(f"the embedded database had stopped, and was started again (see {cluster.log_file})")
            cluster.trim_log()
            pause = _CHECK_SECONDS
        except (StorageError, OSError) as error:
            _say(str(error))
            pause = _RETRY_SECONDS
    release(cluster, users_lock)


def _say(message: str) -> None:
    with suppress(OSError):  # The terminal may have gone with the server.
        print(f"fleetgauge: {message}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    # A service manager signals every process at once; the keeper still has to leave last.
    signal.signal(signal.SIGTERM, lambda *_: None)
    keep(Cluster(Path(sys.argv[1]), Path(sys.argv[2])), int(sys.argv[3]))
