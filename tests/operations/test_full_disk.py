"""A database whose disk is full, and one that is frozen, as readiness and the metrics show them."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from storage.embedded.account import Account
from tests.operations.common import program
from tests.support.calls import eventually, send
from tests.support.clusters import OWNER, ScratchCluster, fetch
from tests.support.processes import unavailable, wait_until
from tests.support.servers import Server


@contextmanager
def small_disk(account, folder):
    """A file system of 40 MB. It is mounted in a namespace of its own, which needs no privilege."""
    script = "mount -t tmpfs -o size=40m,mode=700 small /mnt && touch /mnt/mounted && exec cat"
    with (
        (folder / "mount.log").open("wb") as log,
        account.spawn([program("unshare"), "-rm", "sh", "-c", script], log.fileno()) as holder,
    ):
        disk = Path(f"/proc/{holder.pid}/root/mnt")
        wait_until(lambda: holder.poll() is not None or (disk / "mounted").exists(), "the disk")
        if holder.poll() is not None:
            unavailable(f"cannot mount a small disk: {(folder / 'mount.log').read_text()}")
        yield disk


def database_up(server):
    return "fleetgauge_database_up 1.0" in server.http.get("/metrics").text


def test_a_full_disk_shows_on_every_server_until_there_is_room(engine, tmp_path):
    with ScratchCluster(engine) as cluster, small_disk(account := Account.for_folder(cluster.data), tmp_path) as disk:
        fetch(cluster.url(), f"CREATE TABLESPACE small LOCATION '{disk}'")
        fetch(cluster.url(), f"CREATE DATABASE fleet OWNER {OWNER} TABLESPACE small")
        with Server(cluster.url("fleet")) as server, Server(cluster.url("fleet")) as idle:
            send(server, "workers", {"name": "a", "cores": 4})
            eventually(idle, "workers", lambda answer: answer["items"])
            assert database_up(idle)

            with account.spawn(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=64k"], subprocess.DEVNULL) as filling:
                assert filling.wait() != 0
            many = [{"name": f"host-{number}"} for number in range(1000)]
            refused = server.http.post("/v1/ingest/workers", json=many)
            assert (refused.status_code, refused.json()["code"]) == (503, "database_unavailable")
            for one in (server, idle):
                assert not one.is_ready() and not database_up(one)
            assert "disk is full" in idle.http.get("/readyz").text
            assert 'fleetgauge_pool_cores{amount="total",pool="default"} 4.0' in idle.http.get("/metrics").text

            with account.spawn(["rm", disk / "filler"], subprocess.DEVNULL):
                wait_until(lambda: server.is_ready() and database_up(idle), "room")
            assert send(server, "workers", many)["accepted"] == len(many)
        cluster.stop()  # While it still has its disk.


def test_metrics_report_a_frozen_database(any_cluster):
    with ScratchCluster(any_cluster.engine) as cluster, Server(cluster.create_database()) as server:
        assert database_up(server)
        with cluster.frozen():
            assert "fleetgauge_database_up 0.0" in server.http.get("/metrics").text
        wait_until(lambda: database_up(server), "recovery")
