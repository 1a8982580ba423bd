"""A migration that changes an aggregate, on a database whose older samples retention has dropped."""

import asyncio
import shutil

import pytest

from storage import schema
from storage.errors import StorageError
from tests.operations.common import (
    HORIZON,
    answers,
    check_history,
    compress,
    differences,
    expire,
    load,
    merged,
    two_days,
    value,
)
from tests.support.calls import refresh
from tests.support.clusters import OWNER, fetch

SQL = """
UPDATE series SET query = replace(query, 'AS max_temperature',
    'AS max_temperature, count(*) AS samples, max(greatest(load_0, load_1, load_2, load_3)) AS peak_load')
WHERE name = 'device_slots';
UPDATE series SET query = replace(query, 'count(*) AS slots', 'max(peak_load) AS peak_load, count(*) AS slots')
WHERE name = 'gpu_slots';
"""
STEP = """
from storage.db.rebuild import redefine


async def run(connection):
    await redefine(connection, "device_slots", fill={"device_slots": {"peak_load": "load"}})
"""
SEEN = """SELECT (SELECT sum(gpu_hours) FROM reporting.gpu_utilization_1h), (SELECT count(*) FROM own_view), count(*)
FROM gpu_hours"""


@pytest.fixture
def migrate(tmp_path, monkeypatch):
    """Migrates in this process, with one more migration. Servers are then told that it never was."""

    def run(url, step=STEP):
        folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations", dirs_exist_ok=True)
        (folder / "0999_peaks.sql").write_text(SQL)
        (folder / "0999_peaks.py").write_text(step)
        with monkeypatch.context() as patch:
            patch.setattr(schema, "MIGRATIONS", folder)
            asyncio.run(schema.prepare(url))
        assert value(url, "DELETE FROM migrations WHERE number = 999 RETURNING name") == "0999_peaks.sql"

    return run


def test_history_views_and_grants_outlast_it(cluster, database_url, start_server, migrate, pool):
    url, reports, role = database_url, two_days("redefine"), pool.replace("-", "_")
    server = start_server(url)
    load(server, reports)
    expire(url)
    compress(url)
    fetch(cluster.url(), f"CREATE ROLE {role} LOGIN")
    fetch(url, "CREATE VIEW own_view AS SELECT * FROM device_slots")
    fetch(url, f"GRANT USAGE ON SCHEMA reporting TO {role}")
    fetch(url, f"GRANT SELECT ON reporting.gpu_utilization_1h, own_view, gpu_hours TO {role}")
    reader = url.replace(f"//{OWNER}@", f"//{role}@")
    before, seen = answers(server, reports), tuple(fetch(reader, SEEN)[0])
    assert all(seen)

    with pytest.raises(StorageError, match="stop every one first"):
        migrate(url)
    server.stop()
    migrate(url)
    assert tuple(fetch(reader, SEEN)[0]) == pytest.approx(seen)
    server.start()
    refresh(server)
    assert list(differences(before, answers(server, reports))) == []

    old, new = (f"FROM device_slots WHERE time {test} $1 AND load IS NOT NULL" for test in ("<", ">="))
    assert value(url, f"SELECT bool_and(samples IS NULL AND peak_load = load) {old}", HORIZON)
    assert value(url, f"SELECT bool_and(samples IS NOT NULL) AND bool_or(peak_load > load) {new}", HORIZON)
    assert value(url, "SELECT bool_and(peak_load IS NOT NULL) FROM gpu_slots WHERE load IS NOT NULL")
    assert value(url, "SELECT count(*) FROM pg_class WHERE relname LIKE '%\\_before'") == 0

    time = max(report["observed_at"] for report in reports["workers"])
    devices = [{"key": "cuda:0", "utilization_percent": 40}]
    late = {"devices": [{"pool": "east", "name": "late", "observed_at": time, "devices": devices}]}
    load(server, late)
    check_history(server, merged(reports, late))
    assert fetch(reader, SEEN)[0][1] == seen[1] + 1


def test_a_step_that_fails_undoes_its_migration(database_url, migrate):
    asyncio.run(schema.prepare(database_url))
    with pytest.raises(ZeroDivisionError):
        migrate(database_url, f"{STEP}    1 / 0\n")
    assert value(database_url, "SELECT count(*) FROM series WHERE query LIKE '%peak_load%'") == 0
    assert value(database_url, "SELECT count(*) FROM pg_attribute WHERE attname = 'peak_load'") == 0
