"""A database that gains the extension or the Community licence, and one that loses them."""

import asyncio

import pytest

from storage import backup, schema
from storage.db import engines, upgrade
from storage.errors import StorageError
from tests.operations.common import (
    answers,
    check_history,
    compress,
    differences,
    expire,
    load,
    merged,
    refusal,
    succeed,
    two_days,
    value,
)
from tests.operations.record_release import RELEASES
from tests.support.calls import get
from tests.support.clusters import OWNER, ScratchCluster, fetch
from tests.support.engines import selected_engines
from tests.support.manual import run_shell

OFFERING = {
    "postgresql": {"shared_preload_libraries": "", "timescaledb.license": "apache"},
    "timescaledb-apache": {"shared_preload_libraries": "timescaledb", "timescaledb.license": "apache"},
    "timescaledb": {"shared_preload_libraries": "timescaledb", "timescaledb.license": "timescale"},
}
REPORTING = "SELECT format('%I.%I', schemaname, viewname) FROM pg_views WHERE schemaname = 'reporting' ORDER BY 1"


def offer(cluster, engine):
    cluster.settings |= OFFERING[engine]
    cluster.restart()


def as_reader(url):
    """What a dashboard's role sees."""
    names = [row[0] for row in fetch(url, REPORTING)] + ["own_view", "gpu_hours"]
    reader = url.replace(f"//{OWNER}@", "//reader@")
    return {name: value(reader, f"SELECT count(*) FROM {name}") for name in names}


@pytest.mark.parametrize(
    ("old", "new"),
    [("postgresql", "timescaledb-apache"), ("postgresql", "timescaledb"), ("timescaledb-apache", "timescaledb")],
)
def test_upgrade_keeps_answers_views_and_grants(old, new, start_server, tmp_path):
    if new not in selected_engines():
        pytest.skip(f"needs the engine {new}")
    with ScratchCluster(new, OFFERING[old]) as cluster:
        url, reports = cluster.create_database(), two_days("upgrade")
        server = start_server(url)
        load(server, reports)
        expire(url)
        fetch(cluster.url(), "CREATE ROLE reader LOGIN")
        for statement in (
            "CREATE VIEW own_view WITH (security_barrier) AS SELECT * FROM worker_slots",
            "GRANT USAGE ON SCHEMA reporting TO reader",
            "GRANT SELECT ON ALL TABLES IN SCHEMA reporting TO reader",
            "GRANT SELECT ON own_view, gpu_hours TO reader",
            "CREATE MATERIALIZED VIEW in_the_way AS SELECT * FROM usage_hours",
        ):
            fetch(url, statement)
        before, seen = answers(server, reports), as_reader(url)
        assert len(seen) > 2 and seen["own_view"] and seen["gpu_hours"]
        assert "Nothing to do" in succeed("upgrade-engine", database_url=url)
        assert "upgrade-engine" not in server.log
        server.stop()

        offer(cluster, new)
        server.start()
        assert f"now offers {new}" in server.log and get(server, "status")["engine"] == old
        assert "stop every one first" in refusal("upgrade-engine", database_url=url)
        server.stop()

        assert "in_the_way" in refusal("upgrade-engine", database_url=url)
        assert value(url, "SELECT engine FROM installation") == old and as_reader(url) == seen
        fetch(url, "DROP MATERIALIZED VIEW in_the_way")

        assert f"from {old} to {new}" in run_shell(
            "docs/operations.md", "Gaining TimescaleDB", folder=tmp_path, database_url=url
        )
        server.start()
        assert get(server, "status")["engine"] == new and "upgrade-engine" not in server.log
        assert value(url, "SELECT reloptions FROM pg_class WHERE relname = 'own_view'") == ["security_barrier=true"]
        hypertables = "SELECT count(*) FROM series, LATERAL (SELECT FROM show_chunks(name::regclass) LIMIT 1) chunk"
        assert value(url, hypertables) == value(url, "SELECT count(*) FROM series")
        compress(url)
        assert list(differences(before, answers(server, reports))) == []
        assert as_reader(url) == seen

        late = {"workers": [{"pool": "east", "name": "late", "observed_at": reports["workers"][-1]["observed_at"]}]}
        load(server, late)
        check_history(server, merged(reports, late))
        assert as_reader(url)["own_view"] == seen["own_view"] + 1
        server.stop()

        offer(cluster, old)
        for command in (("serve", "--port", "0"), ("backup", tmp_path / "file")):
            assert f"engine {new}, but its server now offers only {old}" in refusal(*command, database_url=url)


@pytest.mark.parametrize("new", ["timescaledb-apache", "timescaledb"])
def test_too_old_an_extension_is_refused_before_anything_changes(new, monkeypatch):
    if new not in selected_engines():
        pytest.skip(f"needs the engine {new}")
    monkeypatch.setattr(engines.ENGINES[new], "oldest_timescaledb", (99, 0))

    def assert_refused(work):
        with pytest.raises(StorageError, match=rf"^TimescaleDB 2[\d.]+ is too old: the engine {new} needs 99\.0 .*$"):
            asyncio.run(work)

    with ScratchCluster(new, OFFERING["postgresql"]) as cluster:
        used, empty = cluster.create_database(), cluster.create_database()
        asyncio.run(schema.prepare(used))
        offer(cluster, new)
        assert_refused(upgrade.upgrade(used))
        assert asyncio.run(schema.prepare(used)) == "postgresql"
        assert_refused(schema.prepare(empty))
        assert_refused(backup.restore(empty, RELEASES / "0.2.0" / "backup.zip"))
        assert value(empty, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0
        for url in (used, empty):
            assert value(url, "SELECT count(*) FROM pg_extension WHERE extname = 'timescaledb'") == 0
