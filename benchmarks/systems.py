"""The systems under test: each started empty on loopback, with its usage reporting off."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isclose
from pathlib import Path
from statistics import fmean
from typing import Any

import httpx
import msgspec

from benchmarks import load, readings
from benchmarks.readings import GPUS, Report
from tests.operations.common import EACH_READING
from tests.support.clusters import ScratchCluster, as_superuser, fetch
from tests.support.manual import ROOT
from tests.support.processes import free_port, wait_until
from tests.support.servers import FLEETGAUGE, Server

# What timescaledb-tune would choose for a machine of 8 GiB. Durability is untouched.
POSTGRESQL_SETTINGS = {"shared_buffers": "2GB", "max_wal_size": "4GB", "min_wal_size": "512MB", "wal_buffers": "16MB"}
RELEASE = "2acf39a"
"""The commit of release 0.2.0. On TimescaleDB Community it needs a superuser."""
_LOADS = ", ".join(f"load_{position}" for position in range(GPUS))
MeanLoads = dict[tuple[str, int], float]
"""By group, and the number of the step."""


class System:
    path: str

    def __init__(self, port: int) -> None:
        self.port = port
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=1800, trust_env=False)

    def encode(self, batch: Sequence[Report]) -> bytes:
        return readings.as_lines(batch)

    def settle(self) -> None:
        """Return once all that was acknowledged can be queried."""

    def stored(self, start: int, end: int) -> tuple[int, float]:
        """The number of GPU samples, and their mean load."""
        raise NotImplementedError

    def requests(self, reports: Sequence[Report], size: int) -> Iterator[bytes]:
        return (load.request(self.path, self.encode(batch)) for batch in readings.batches(reports, size))

    def fill(self, reports: Sequence[Report]) -> None:
        load.post_all(self.port, self.requests(reports, 500), 4)
        self.settle()

    def rate(self, reports: Sequence[Report], size: int, clients: int) -> float:
        """Reports a second, until they can all be queried."""
        requests = list(self.requests(reports, size))
        began = time.perf_counter()
        load.post_all(self.port, requests, clients)
        self.settle()
        return len(reports) / (time.perf_counter() - began)

    def check(self, reports: Sequence[Report]) -> None:
        times = [report.seconds for report in reports]
        count, mean = self.stored(min(times), max(times) + 1)
        expected = len(reports) * GPUS, fmean(report.variant.mean_load for report in reports)
        if count != expected[0] or not isclose(mean, expected[1], rel_tol=1e-6):
            raise RuntimeError(f"{type(self).__name__} has (samples, mean load) {count, mean}, not {expected}")

    def get(self, path: str, **parameters: Any) -> Any:
        return self.http.get(path, params=parameters).raise_for_status().json()


class Fleetgauge(System):
    path = "/v1/ingest/workers"

    def __init__(self, server: Server) -> None:
        super().__init__(server.port)
        self.server = server
        self.url: str = server.database_url

    def encode(self, batch: Sequence[Report]) -> bytes:
        return readings.as_json(batch)

    def settle(self) -> None:
        self.http.post("/v1/refresh").raise_for_status()

    def post(self, route: str, reports: Sequence[Any]) -> None:
        bodies = (msgspec.json.encode(reports[first : first + 500]) for first in range(0, len(reports), 500))
        load.post_all(self.port, (load.request(f"/v1/ingest/{route}", body) for body in bodies), 4)

    def rest(self) -> None:
        """Otherwise autovacuum and the checkpointer would still be at work while a question is timed."""
        self.settle()
        fetch(self.url, "VACUUM ANALYZE")
        fetch(as_superuser(self.url), "CHECKPOINT")

    def stored(self, start: int, end: int) -> tuple[int, float]:
        [(count, mean, of_slots)] = fetch(
            self.url,
            "SELECT sum(count)::bigint, sum(count * mean) / sum(count), avg(mean) FROM ("
            f"SELECT count(*), avg((ARRAY[{_LOADS}])[position + 1]) AS mean FROM {EACH_READING} "
            "GROUP BY g.device_id, date_bin('5 minutes', time, '2000-01-03Z')) slots",
        )
        [series] = self.get("/v1/gpu/utilization", start=start, end=end, step="all")["series"]
        if not isclose(series["points"][0]["utilization_percent"], of_slots, rel_tol=1e-6):
            raise RuntimeError(f"the aggregates give {series}, and the samples {of_slots}")
        return count, mean

    def load_question(self, start: int, end: int, step: int, key: str) -> str:
        return f"/v1/gpu/utilization?start={start}&end={end}&step={step}s&group_by={key}&fields=utilization_percent"

    def load_answer(self, reply: Any, key: str) -> MeanLoads:
        return {
            (series["key"][key], step): point["utilization_percent"]
            for series in reply["series"]
            for step, point in enumerate(series["points"])
        }


class InfluxDB(System):
    path = "/write?db=fleet&precision=s"

    def stored(self, start: int, end: int) -> tuple[int, float]:
        reply = self.get("/query", db="fleet", q="SELECT count(load), mean(load) FROM gpu")
        _, count, mean = reply["results"][0]["series"][0]["values"][0]
        return count, mean


class VictoriaMetrics(System):
    path = "/write?precision=s"
    folder: Path

    def settle(self) -> None:
        self.http.get("/internal/force_flush").raise_for_status()

    def stored(self, start: int, end: int) -> tuple[int, float]:
        def total(function: str) -> float:
            query = f"sum({function}(gpu_load[{end - start + 1}s]))"
            result = self.get("/api/v1/query", query=query, time=end, nocache=1)["data"]["result"]
            return float(result[0]["value"][1]) if result else 0

        time.sleep(2)  # It acknowledges before it stores, and tells no one when it has.
        self.settle()
        count = total("count_over_time")
        return int(count), total("sum_over_time") / (count or 1)

    def load_question(self, start: int, end: int, step: int, key: str) -> str:
        query = f"avg by ({key}) (avg_over_time(gpu_load[{step}s]))"
        return f"/api/v1/query_range?query={query}&start={start + step}&end={end}&step={step}&nocache=1"

    def load_answer(self, reply: Any, key: str) -> MeanLoads:
        return {
            (series["metric"][key], step): float(value)
            for series in reply["data"]["result"]
            for step, (_, value) in enumerate(series["values"])
        }


@contextmanager
def postgresql(engine: str) -> Iterator[ScratchCluster]:
    with ScratchCluster(engine, POSTGRESQL_SETTINGS) as cluster:
        yield cluster


@contextmanager
def fleetgauge(cluster: ScratchCluster, *, is_release: bool = False) -> Iterator[Fleetgauge]:
    """On a new database."""
    url = cluster.create_database()
    with serving(as_superuser(url) if is_release else url, is_release=is_release) as ours:
        yield ours
    cluster.drop_database(url)


@contextmanager
def serving(url: str, *, is_release: bool = False) -> Iterator[Fleetgauge]:
    with tempfile.TemporaryDirectory() as folder:
        command = _release_command(Path(folder)) if is_release else FLEETGAUGE
        with Server(url, 2, command=command) as server:
            yield Fleetgauge(server)


def _release_command(folder: Path) -> Path:
    """The release's own code, from this checkout's history, with this environment's libraries."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    command = folder / "fleetgauge"  # A script's own folder comes first among its imports.
    command.write_text(f"#!{sys.executable}\nfrom api.cli import main\nraise SystemExit(main())\n")
    command.chmod(0o755)
    return command


@contextmanager
def influxdb() -> Iterator[InfluxDB]:
    system = InfluxDB(free_port())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "influxdb.conf").write_text(
            f'reporting-enabled = false\nreporting-disabled = true\nbind-address = "127.0.0.1:{free_port()}"\n'
            f'[meta]\ndir = "{folder}/meta"\n'
            f'[data]\ndir = "{folder}/data"\nwal-dir = "{folder}/wal"\nquery-log-enabled = false\n'
            "[monitor]\nstore-enabled = false\n"
            f'[http]\nbind-address = "127.0.0.1:{system.port}"\nlog-enabled = false\n'
        )
        with _running(["influxd", "run", "-config", f"{folder}/influxdb.conf"], system, "/ping"):
            system.http.post("/query", params={"q": "CREATE DATABASE fleet"}).raise_for_status()
            yield system


@contextmanager
def victoriametrics() -> Iterator[VictoriaMetrics]:
    system = VictoriaMetrics(free_port())
    with tempfile.TemporaryDirectory() as folder:
        system.folder = Path(folder)
        options = [f"-storageDataPath={folder}", f"-httpListenAddr=127.0.0.1:{system.port}", "-retentionPeriod=24"]
        with _running(
            ["victoria-metrics", *options, "-search.disableCache", "-search.latencyOffset=0s"], system, "/health"
        ):
            yield system


@contextmanager
def _running(command: list[str], system: System, health: str) -> Iterator[None]:
    def is_up() -> bool:
        try:
            return system.http.get(health).is_success
        except httpx.TransportError:
            return False

    if not shutil.which(command[0]):
        raise SystemExit(f"{command[0]} is not on PATH: install Debian's influxdb, victoria-metrics and wrk")
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_until(is_up, command[0])
        yield
    finally:
        process.kill()
        process.wait()
