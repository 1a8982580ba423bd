"""Reports a second, in batches and one by one."""

import asyncio
import time
from collections import defaultdict
from io import BytesIO

import asyncpg

from benchmarks import readings, systems
from benchmarks.figures import Table, ratio
from storage import schema
from tests.support.clusters import ScratchCluster, as_superuser

_WORKERS = 2_000
_INTERVAL = 15


def run_batches(table: Table, rounds: int) -> None:
    rates = _measure(table, rounds, reports=120_000, size=500, clients=4)
    for engine in table.engines:
        for figure, target, peer in (
            ("InfluxDB", "at least 1.5 x", "influxdb"),
            ("bare COPY", "", f"copy {engine}"),
            ("VictoriaMetrics", "", "victoriametrics"),
        ):
            table.add(
                f"Ingest, batches of 500, to {figure}", target, engine, ratio(rates[engine], rates[peer], "reports/s")
            )
        resent = ratio(rates[f"again {engine}"], rates[engine], "reports/s")
        table.add("The same again, all duplicates, to the first time", "no cliff", engine, resent)


def run_singles(table: Table, rounds: int) -> None:
    rates = _measure(table, rounds, reports=40_000, size=1, clients=64)
    for engine in table.engines:
        result = ratio(rates[engine], rates["influxdb"], "reports/s")
        table.add("Ingest, one report a request, 64 clients, to InfluxDB", "at least 0.75 x", engine, result)


def _measure(table: Table, rounds: int, reports: int, size: int, clients: int) -> dict[str, list[float]]:
    rates = defaultdict(list)
    count = reports // _WORKERS + 1
    for _ in range(rounds):
        sent = readings.reports(_WORKERS, int(time.time()) - count * _INTERVAL, _INTERVAL, count)

        def rate(system: systems.System, sent: list[readings.Report] = sent) -> float:
            # Each worker's first report, which makes its series, is not timed.
            system.fill(sent[:_WORKERS])
            result = system.rate(sent[_WORKERS:], size, clients)
            system.check(sent)
            return result

        with systems.influxdb() as influxdb:
            rates["influxdb"].append(rate(influxdb))
        for engine in table.engines:
            with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
                rates[engine].append(rate(ours))
                if size > 1:
                    rates[f"again {engine}"].append(ours.rate(sent[: reports // 4], size, clients))
                    rates[f"copy {engine}"].append(asyncio.run(_copy_rate(cluster, ours.url, sent[0].seconds, count)))
        if size > 1:
            with systems.victoriametrics() as victoriametrics:
                rates["victoriametrics"].append(rate(victoriametrics))
    return rates


async def _copy_rate(cluster: ScratchCluster, filled_url: str, start: int, count: int) -> float:
    """The same rows, already in COPY's binary form, into the same tables over two connections, and nothing else."""
    tables = ("worker_samples", "device_samples")
    source = await asyncpg.connect(as_superuser(filled_url))
    parts = []
    for second in range(start, start + count * _INTERVAL, _INTERVAL):
        parts.append({table: BytesIO() for table in tables})
        for table, data in parts[-1].items():
            span = f"time >= to_timestamp({second}) AND time < to_timestamp({second + _INTERVAL})"
            await source.copy_from_query(f"SELECT * FROM {table} WHERE {span}", output=data, format="binary")
            data.seek(0)
    reports = await source.fetchval("SELECT count(*) FROM worker_samples")
    await source.execute("CHECKPOINT")
    await source.close()
    url = cluster.create_database()
    await schema.prepare(url)

    async def copy(waiting: list[dict[str, BytesIO]]) -> None:
        connection = await asyncpg.connect(url)
        for part in waiting:
            async with connection.transaction():
                for table, data in part.items():
                    await connection.copy_to_table(table, source=data, format="binary")
        await connection.close()

    began = time.perf_counter()
    await copy(parts[:1])
    await asyncio.gather(copy(parts[1::2]), copy(parts[2::2]))
    return float(reports / (time.perf_counter() - began))
