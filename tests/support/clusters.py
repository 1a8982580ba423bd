"""A throwaway PostgreSQL cluster, run by the same code as the embedded one."""

import asyncio
import shutil
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import asyncpg
import psutil

from storage.embedded import Cluster
from storage.embedded.cluster import DATABASE, USER
from tests.support.engines import available_engines
from tests.support.processes import family_of, free_port, kill_all, signal_all

OWNER = "app"
"""An ordinary role, which owns every database that a test is given."""


def as_superuser(url):
    return url.replace(f"//{OWNER}@", f"//{USER}@")


def fetch(url, query, *arguments):
    """Runs one statement on a connection of its own, and returns its rows."""

    async def run():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(query, *arguments)
        finally:
            await connection.close()

    # In a thread, so that it also works where this one already has an event loop, as under Playwright.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


class ScratchCluster(Cluster):
    """`with ScratchCluster("timescaledb", settings={...}, tcp=True) as cluster:` starts it, and deletes it after."""

    def __init__(self, engine, settings=None, tcp=False):
        self.engine = engine
        self.bin = available_engines()[engine].bin
        self.port = free_port() if tcp else None
        own = {"shared_preload_libraries": ""} if engine == "postgresql" else {}
        if tcp:
            own |= {"listen_addresses": "127.0.0.1", "port": self.port}
        super().__init__(Path(tempfile.mkdtemp(prefix="fleetgauge-test-")), self.bin, own | (settings or {}))

    def __enter__(self):
        try:
            is_new = not self.data.exists()
            self.start()
            if is_new:
                fetch(self.url(), f"CREATE ROLE {OWNER} LOGIN")
        except BaseException:
            self.remove()
            raise
        return self

    def __exit__(self, *_):
        self.remove()

    def url(self, database=DATABASE):
        """With no database named, it is the superuser's."""
        url = f"postgresql://{USER}@127.0.0.1:{self.port}/{database}" if self.port else super().url(database)
        return url if database == DATABASE else url.replace(f"//{USER}@", f"//{OWNER}@")

    def create_database(self, name=None):
        """Returns the URL of a new, empty database.

        With TimescaleDB it sorts text as English does, like the makers' image, and unlike the embedded database. So
        an answer that depends on the collation differs between the engines.
        """
        name = name or f"test_{uuid.uuid4().hex[:12]}"
        has_icu = fetch(self.url(), "SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'en-US-x-icu'")
        locale = "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'" if has_icu and self.engine != "postgresql" else ""
        fetch(self.url(), f'CREATE DATABASE "{name}" OWNER {OWNER} TEMPLATE template0 {locale}')
        return self.url(name)

    def drop_database(self, url):
        name = url.partition("?")[0].rpartition("/")[2]
        fetch(self.url(), f'DROP DATABASE "{name}" WITH (FORCE)')

    def kill(self):
        """`kill -9` of every process. `start()` then recovers, at the same URL."""
        kill_all(family_of(self.pid))

    @contextmanager
    def frozen(self):
        """SIGSTOP of every process, until the block ends."""
        try:
            psutil.Process(self.pid).suspend()  # First, so that it starts no more.
            signal_all(family_of(self.pid), psutil.Process.suspend)
            yield
        finally:
            signal_all(family_of(self.pid), psutil.Process.resume)

    def restart(self):
        self.stop()
        self.start()

    def remove(self):
        self.stop()
        self.remove_socket_folder()
        shutil.rmtree(self.folder)
