"""Under load, every part is killed in turn. docs/operations.md gives the figures that this prints."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.operations.common import check_history, session, value
from tests.operations.traffic import Traffic
from tests.support.calls import refresh
from tests.support.clusters import ScratchCluster, fetch
from tests.support.processes import kill_all, wait_until
from tests.support.servers import Server

ROUNDS = int(os.environ.get("FLEETGAUGE_TEST_FAULT_ROUNDS", "1"))
# A database that would lose its last seconds in a crash, unless Fleetgauge asks for more.
CARELESS = {"synchronous_commit": "off", "wal_writer_delay": "10s"}
NOW_ANSWERS = ("workers", "capacity", "capacity/fit?cores=1", "queues", "queues/workers-wanted?cores=1")
OURS = "FROM pg_stat_activity WHERE application_name = 'fleetgauge'"


def kill_a_process(server, cluster):
    wait_until(lambda: len(server.workers) == 2, "both processes")
    kill_all(server.workers[:1])


def kill_the_server(server, cluster):
    server.kill()
    server.start()


def kill_the_database(server, cluster):
    with away(server):
        cluster.kill()
    cluster.start()


def kill_the_refresher(server, cluster):
    with refresh_half_done(server.database_url):
        kill_all(server.workers)


def cut_the_refresh(server, cluster):
    with refresh_half_done(server.database_url) as backend:
        fetch(server.database_url, "SELECT pg_terminate_backend($1)", backend)


def cut_the_connections(server, cluster):
    assert value(server.database_url, f"SELECT count(pg_terminate_backend(pid)) {OURS}") > 0


def freeze_the_database(server, cluster):
    with ExitStack() as thaw, away(server):
        thaw.enter_context(cluster.frozen())


FAULTS = (
    *(kill_a_process, kill_the_server, kill_the_database, kill_the_refresher),
    *(cut_the_refresh, cut_the_connections, freeze_the_database),
)


@contextmanager
def refresh_half_done(url):
    """Stops a refresh once it has rewritten the slots and not yet the hours. Gives its backend's process id."""
    with session(url) as execute:
        execute("BEGIN; LOCK gpu_hours IN EXCLUSIVE MODE")
        waiting = f"SELECT min(pid) {OURS} AND wait_event = 'relation' AND query LIKE '%gpu_hours%'"
        yield wait_until(lambda: value(url, waiting), "a refresh")


@contextmanager
def away(server):
    """After the block, which takes the database away, nothing may be served as if it were there."""

    def tag(path):
        return wait_until(lambda: server.http.get(f"/v1/{path}").headers.get("ETag"), f"an answer of {path}")

    tags = {path: tag(path) for path in NOW_ANSWERS}
    yield
    time.sleep(1)  # The age that a "now" answer is allowed to have.
    with ThreadPoolExecutor(8) as clients:
        asked = [
            clients.submit(server.http.post, "/v1/ingest/workers", json={"name": "unheard"}),
            clients.submit(server.http.get, "/readyz"),
            *(clients.submit(server.http.get, f"/v1/{path}", headers={"If-None-Match": tags[path]}) for path in tags),
        ]
        assert [reply.result().status_code for reply in asked] == [503] * len(asked)
    assert server.http.get("/healthz").status_code == 200


def test_no_acknowledged_report_is_lost_or_doubled(engine):
    with ScratchCluster(engine, CARELESS) as cluster, Server(cluster.create_database(), workers=2) as server:
        with Traffic(server.url) as traffic:
            for fault in FAULTS * ROUNDS:
                fault(server, cluster)
                wait_until(server.is_ready, f"recovery from {fault.__name__}")
                traffic.wait_for_progress(40)
        sent, lost, doubled = traffic.audit(server.database_url)
        print(
            f"\n{engine} (PostgreSQL {cluster.programs.major}): {sent} reports sent, {len(FAULTS) * ROUNDS} faults "
            f"injected, {len(traffic.retries)} requests sent again, {lost} lost, {doubled} doubled"
        )
        assert (lost, doubled) == (0, 0) and 503 in traffic.retries
        refresh(server)
        check_history(server, traffic.reports)
        assert "Traceback" not in server.log, server.log
