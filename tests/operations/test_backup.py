"""Backup and restore, between engines, under load, and with bad files."""

import asyncio
import json
import resource
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from storage import backup, schema
from storage.errors import StorageError
from tests.operations.common import (
    END,
    START,
    answers,
    best_engine,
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
from tests.support.calls import eventually, get, points, refresh, send
from tests.support.clusters import fetch
from tests.support.engines import selected_engines
from tests.support.processes import wait_until
from tests.support.servers import FLEETGAUGE, Server, environment

RELATIONS = "SELECT count(*) FROM pg_class WHERE relnamespace::regnamespace::text IN ('public', 'reporting')"
AWKWARD = "tab\t \\N \\. 'é\" 日本"


def test_a_backup_gives_the_same_answers_on_the_next_engine(engine, database_url, cluster_of, start_server, tmp_path):
    server, reports = start_server(database_url), two_days("backup", ["east", AWKWARD])
    load(server, reports)
    compress(database_url)
    expire(database_url)
    send(server, "workers", {"name": "current", "labels": {"note": "two\nlines"}, "cores": {"total": 0.1 + 0.2}})
    refresh(server)
    before = answers(server, reports)
    token = succeed("token", "create", "operator", "--scope", "admin", database_url=database_url).strip()
    name = value(database_url, "SELECT current_database()")
    for setting in ("DateStyle = 'SQL, DMY'", "extra_float_digits = -5", "TimeZone = 'Asia/Kolkata'"):
        fetch(database_url, f"ALTER DATABASE {name} SET {setting}")

    file = tmp_path / "backup.zip"
    succeed("backup", file, database_url=database_url)
    assert file.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [file]

    engines = list(selected_engines())
    target = engines[(engines.index(engine) + 1) % len(engines)]
    url = cluster_of(target).create_database()
    assert f"Engine: {target}." in succeed("restore", file, database_url=url)
    restored = start_server(url)
    assert restored.http.get("/v1/workers").status_code == 401
    restored.http.headers["Authorization"] = f"Bearer {token}"
    assert list(differences(before, answers(restored, reports))) == []
    assert get(restored, "workers", name="current")["items"][0]["labels"] == {"note": "two\nlines"}
    assert get(restored, "status")["samples_since"] == "2025-03-11T00:00:00Z"

    # It carries on: new samples show, and late ones join the history that was copied.
    send(restored, "workers", {"name": "current", "cores": {"total": 4}})
    eventually(restored, "workers", lambda answer: answer["items"][0]["cores"]["total"] == 4, name="current")
    late = {"workers": [{"pool": "east", "name": "late", "observed_at": reports["workers"][-1]["observed_at"]}]}
    load(restored, late)
    check_history(restored, merged(reports, late))


def test_a_backup_under_load_is_one_moment(cluster, database_url, start_server, tmp_path):
    server, stop, acknowledged = start_server(database_url), threading.Event(), []

    def write():
        while not stop.is_set() and len(acknowledged) < 20_000:
            at = START + len(acknowledged) % 500 * timedelta(minutes=5)
            name = f"host-{len(acknowledged)}"
            send(server, "workers", {"name": name, "observed_at": at.isoformat(), "devices": [{"key": "0"}]})
            acknowledged.append(name)

    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write)
        try:
            wait_until(lambda: len(acknowledged) > 20 or writing.done(), "some reports")
            promised = len(acknowledged)
            succeed("backup", tmp_path / "file", database_url=database_url)
        finally:
            stop.set()
        writing.result()

    url = cluster.create_database()
    succeed("restore", tmp_path / "file", database_url=url)
    stored = value(url, "SELECT count(*) FROM worker_samples")
    assert promised <= stored == value(url, "SELECT count(*) FROM device_samples")
    assert stored == value(url, "SELECT count(*) FROM workers")
    next_id = "nextval(pg_get_serial_sequence('pending_slots', 'id'))"
    assert value(url, f"SELECT {next_id} > (SELECT coalesce(max(id), 0) FROM pending_slots)")
    restored = start_server(url)
    refresh(restored)
    [point] = points(restored, "gpu/utilization", start=START.isoformat(), end=END.isoformat(), step="all")
    assert point["gpu_hours"] == pytest.approx(stored / 12)


def test_a_backup_of_an_earlier_schema_is_migrated_once_it_is_loaded(cluster, database_url, tmp_path, monkeypatch):
    asyncio.run(schema.prepare(database_url))
    fetch(database_url, "INSERT INTO devices VALUES (1, 'east', 'host', 'cuda:0')")
    known = schema.migrations()
    later = schema.Migration(known[-1].number + 1, "later.sql", "CREATE TABLE keys AS SELECT key FROM devices")
    monkeypatch.setattr(schema, "migrations", lambda: [*known, later])

    manifest = asyncio.run(backup.back_up(database_url, tmp_path / "file"))
    assert max(manifest.migrations) == known[-1].number == value(database_url, "SELECT max(number) FROM migrations")
    url = cluster.create_database()
    asyncio.run(backup.restore(url, tmp_path / "file"))
    assert value(url, "SELECT key FROM keys") == "cuda:0"


@pytest.fixture(scope="module")
def source(any_cluster, tmp_path_factory):
    """A database, and a good backup of it."""
    url, file = any_cluster.create_database(), tmp_path_factory.mktemp("backup") / "good.zip"
    with Server(url) as server:
        load(server, two_days("files"))
    fetch(url, 'CREATE TABLE "my notes" AS SELECT 1 AS "a ""note"""')
    succeed("backup", file, database_url=url)
    return url, file


def rewritten(file, target, member, change):
    with zipfile.ZipFile(file) as good, zipfile.ZipFile(target, "w") as bad:
        for name in good.namelist():
            content = change(good.read(name)) if name == member else good.read(name)
            if content is not None:
                bad.writestr(name, content)
    return target.read_bytes()


def test_a_bad_file_is_named_and_leaves_the_database_empty(source, cluster_of, tmp_path):
    url, good, bad = cluster_of(best_engine()).create_database(), source[1], tmp_path / "bad.zip"
    content, late = good.read_bytes(), "tables/gpu_slots.tsv"
    with zipfile.ZipFile(good) as file:
        middle = file.getinfo(late).header_offset + file.getinfo(late).compress_size // 2

    def manifest(**changes):
        return rewritten(good, bad, "manifest.json", lambda text: json.dumps(json.loads(text) | changes))

    for damaged, message in (
        (b"not a backup", "not a Fleetgauge backup"),
        (content[: len(content) // 2], "damaged"),
        (content[:middle] + bytes([content[middle] ^ 0xFF]) + content[middle + 1 :], "damaged"),
        (rewritten(good, bad, late, lambda _: None), f"lacks '{late}'"),
        (rewritten(good, bad, late, lambda rows: rows.partition(b"\n")[2]), "rows instead of"),
        (rewritten(good, bad, late, lambda rows: b"x" + rows), "does not load"),
        (manifest(tables=[]), "is not that of schema version"),
        (manifest(migrations={}), "damaged"),
        (manifest(migrations={"9999": ""}), "upgrade Fleetgauge"),
        (manifest(format=2), "later format"),
    ):
        bad.write_bytes(damaged)
        with pytest.raises(StorageError, match=message):
            asyncio.run(backup.restore(url, bad))
        assert value(url, RELATIONS) == 0

    assert "no such file" in refusal("restore", tmp_path / "absent.zip", database_url=url)
    assert asyncio.run(backup.restore(url, good))[1] == ["my notes"]
    assert "not empty" in refusal("restore", good, database_url=url)


def test_a_failed_backup_keeps_the_earlier_one(source, any_database_url, tmp_path):
    url, file = source[0], tmp_path / "backup.zip"
    file.write_text("the earlier backup")

    assert "holds no Fleetgauge data" in refusal("backup", file, database_url=any_database_url)
    assert "there is no database in" in refusal("backup", file, data_dir=tmp_path / "mistyped")
    assert "No such file or directory" in refusal("backup", tmp_path / "absent" / "file", database_url=url)
    assert "not a regular file" in refusal("backup", tmp_path, database_url=url)
    out_of_room = subprocess.run(
        [FLEETGAUGE, "backup", file],
        env=environment(database_url=url) | {"PYTHONDONTWRITEBYTECODE": "1"},
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (out_of_room.returncode, out_of_room.stderr) == (1, f"fleetgauge: cannot write {file}: File too large\n")
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "the earlier backup"
