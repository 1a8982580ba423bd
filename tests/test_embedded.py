"""The embedded database, without the web server."""

import os
import shutil
import stat
import subprocess
import sys

import psutil
import pytest

from storage.embedded import Cluster, attach, supervise
from storage.embedded.account import Account
from storage.errors import StorageError
from tests.support.clusters import ScratchCluster, fetch
from tests.support.engines import available_engines, default_programs
from tests.support.processes import family_of, kill_all, wait_until, wait_until_gone

only_as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs PostgreSQL as another user")


def setting(url, name):
    return fetch(url, "SELECT current_setting($1, true)", name)[0][0]


def remember(url, word):
    fetch(url, f"CREATE TABLE memory AS SELECT '{word}' AS word")


def recall(url):
    return fetch(url, "SELECT word FROM memory")[0]["word"]


def test_it_keeps_its_data_and_stops_with_its_last_user(embedded):
    with attach(embedded) as url:
        with attach(Cluster(embedded.folder)) as same_url:
            assert same_url == url
            remember(url, "kept")
        assert recall(url) == "kept"
        processes = family_of(embedded.pid)
    wait_until_gone(processes)
    assert embedded.pid is None, "a clean shutdown removes the PID file"
    with attach(Cluster(embedded.folder)) as url:
        assert recall(url) == "kept"


def test_a_command_keeps_the_database_when_the_server_leaves(embedded):
    server = supervise(embedded)
    remember(server.__enter__(), "backup")
    with attach(Cluster(embedded.folder)) as url:
        server.__exit__(None, None, None)
        assert recall(url) == "backup"
    assert not embedded.is_running()


def test_it_is_private_durable_and_unprivileged(embedded):
    with attach(embedded) as url:
        assert [setting(url, name) for name in ("listen_addresses", "fsync", "synchronous_commit")] == ["", "on", "on"]
        assert setting(url, "server_encoding") == "UTF8"
        assert psutil.Process(embedded.pid).uids().effective != 0
        for folder in (embedded.data, embedded.folder / "socket"):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_timescaledb_is_preloaded_and_its_programs_are_remembered(engine, embedded):
    programs = available_engines()[engine]
    with attach(Cluster(embedded.folder, programs.bin)) as url:
        assert ("timescaledb" in setting(url, "shared_preload_libraries")) == programs.has_timescaledb
        if programs.has_timescaledb:
            fetch(url, "CREATE EXTENSION timescaledb")
            assert setting(url, "timescaledb.license") == ("timescale" if engine == "timescaledb" else "apache")
            assert setting(url, "timescaledb.telemetry_level") in ("off", None)
    assert Cluster(embedded.folder).programs == programs


def test_its_programs_can_dump_it(embedded):
    with attach(embedded) as url:
        remember(url, "dumped")
        dump = subprocess.run([embedded.programs.bin / "pg_dump", url], capture_output=True, text=True, check=True)
    assert "dumped" in dump.stdout


@pytest.mark.parametrize("name", ["long" * 30, "a space", "commas, 'quotes' & données"])
def test_any_folder_name_works(embedded, name):
    with attach(Cluster(embedded.folder / name)) as url:
        remember(url, "found")
        assert recall(url) == "found"
        socket_folder = (embedded.folder / name / "socket").resolve()
    assert socket_folder.is_relative_to(embedded.folder) or not socket_folder.exists()


@only_as_root
def test_a_closed_parent_folder_stays_closed(embedded):
    embedded.folder.mkdir(mode=0o700)
    inner = Cluster(embedded.folder / "inner")
    with attach(inner) as url:
        remember(url, "behind")
        fetch(url, "ALTER SYSTEM SET work_mem = '5MB'")
        fetch(url, "SELECT pg_reload_conf()")
        wait_until(lambda: setting(url, "work_mem") == "5MB", "the new setting")
        assert not Account.for_folder(inner.data).can_reach(inner.data)
    with attach(inner) as url:
        assert recall(url) == "behind"
    assert stat.S_IMODE(embedded.folder.stat().st_mode) == 0o700


@only_as_root
def test_programs_out_of_the_accounts_reach_are_named(embedded):
    embedded.folder.mkdir(mode=0o700)
    (embedded.folder / "bin").symlink_to(default_programs().bin)
    with pytest.raises(StorageError, match=r"cannot run the programs in .*/bin"):
        Cluster(embedded.folder, embedded.folder / "bin").start()


def test_it_recovers_when_its_process_id_has_been_reused(embedded):
    embedded.start()
    remember(embedded.url(), "survived")
    kill_all(family_of(embedded.pid))
    with Account.for_folder(embedded.data).spawn([shutil.which("cat")], subprocess.DEVNULL) as bystander:
        pid_file = embedded.data / "postmaster.pid"
        pid_file.write_text(pid_file.read_text().replace(str(embedded.pid), str(bystander.pid), 1))
        with attach(Cluster(embedded.folder)) as url:
            assert recall(url) == "survived"
        assert bystander.poll() is None


def test_a_database_left_by_a_killed_command_is_taken_over(embedded):
    script = """
import os, pathlib, sys
from storage.embedded import Cluster
from storage.embedded import attach
with attach(Cluster(pathlib.Path(sys.argv[1]))):
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, embedded.folder], check=True)
    remember(embedded.url(), "orphan")
    with attach(embedded) as url:
        assert recall(url) == "orphan"
    assert not embedded.is_running()


def test_a_server_started_by_hand_is_left_alone():
    with ScratchCluster("postgresql") as cluster:
        cluster.stop()
        command = [cluster.bin / "postgres", "-D", cluster.data, "-k", cluster.folder / "socket"]
        cluster.folder.chmod(0o755)
        with Account.for_folder(cluster.data).spawn(command, subprocess.DEVNULL) as by_hand:
            try:
                wait_until(cluster.is_listening, "the server")
                with pytest.raises(StorageError, match="another program started"), attach(cluster):
                    pass
                assert cluster.pid == by_hand.pid
                assert by_hand.poll() is None
            finally:
                by_hand.terminate()


def test_an_interrupted_first_start_is_begun_again(embedded):
    (embedded.folder / "postgres.new" / "base").mkdir(parents=True)
    with attach(embedded) as url:
        assert fetch(url, "SELECT current_database()")[0][0] == "fleetgauge"


def test_programs_of_another_major_version_are_refused(embedded):
    embedded.data.mkdir(parents=True)
    Account.for_folder(embedded.folder / "absent").take(embedded.data)
    other = default_programs().major + 1
    (embedded.data / "PG_VERSION").write_text(f"{other}\n")
    with pytest.raises(StorageError, match=f"made by PostgreSQL {other}, but FLEETGAUGE_PG_BIN holds"):
        Cluster(embedded.folder, default_programs().bin).start()


def test_a_failure_to_start_gives_postgresqls_reason(embedded):
    with pytest.raises(StorageError, match=r"did not start: .*no_such_setting.*postgres\.log"):
        Cluster(embedded.folder, settings={"no_such_setting": 1}).start()


def test_a_long_log_is_set_aside(embedded):
    embedded.folder.mkdir()
    embedded.log_file.write_bytes(b"x" * 11 * 2**20)
    embedded.trim_log()
    assert embedded.log_file.stat().st_size == 0
    assert (embedded.folder / "postgres.log.1").stat().st_size == 11 * 2**20


def test_a_scratch_cluster_survives_a_kill_at_the_same_tcp_url(engine):
    with ScratchCluster(engine, {"work_mem": "7MB"}, tcp=True) as cluster:
        url = cluster.create_database()
        remember(url, "committed")
        cluster.kill()
        with pytest.raises(ConnectionError):
            recall(url)
        cluster.start()
        assert (recall(url), setting(url, "work_mem")) == ("committed", "7MB")
