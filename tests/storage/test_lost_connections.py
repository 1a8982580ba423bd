"""A connection that the database has ended, but whose socket is still open, means that the database is away."""

import asyncio

import pytest

from storage.db.database import Database
from storage.db.pools import ConnectionPool
from storage.errors import UnavailableError
from tests.support.clusters import ScratchCluster, fetch

NEXT_STEPS = {
    "copy": lambda connection: connection.copy_to_table("notes", source=memoryview(b"a\n")),
    "query": lambda connection: connection.fetch("SELECT $1::integer", 1),
    "many": lambda connection: connection.executemany("INSERT INTO notes VALUES ($1)", [("a",)]),
    "commit": lambda connection: asyncio.sleep(0),
}


@pytest.fixture(scope="module")
def cluster():
    with ScratchCluster("postgresql", tcp=True) as started:
        fetch(started.url(), "CREATE TABLE notes (words text)")
        yield started


@pytest.mark.parametrize("step", NEXT_STEPS)
def test_it_is_unavailable_and_then_replaced(cluster, step):
    async def run():
        has_ended, open_sockets = asyncio.Event(), []

        async def pass_on(reading, writing):
            while data := await reading.read(2**16):
                writing.write(data)

        async def relay(from_client, to_client):
            """Passes the database's last words on, but not the end of the stream."""
            from_database, to_database = await asyncio.open_connection("127.0.0.1", cluster.port)
            open_sockets.append((to_client, asyncio.create_task(pass_on(from_client, to_database))))
            await pass_on(from_database, to_client)
            has_ended.set()

        async with await asyncio.start_server(relay, "127.0.0.1") as proxy:
            url = cluster.url().replace(str(cluster.port), str(proxy.sockets[0].getsockname()[1]))
            database = Database(url)
            database._is_direct = True  # Finding that out would wait for the end of a stream.
            connections = await ConnectionPool.open(database, 1)
            with pytest.raises(UnavailableError):
                async with connections.writing() as connection:
                    fetch(cluster.url(), "SELECT pg_terminate_backend($1)", connection.get_server_pid())
                    await has_ended.wait()
                    for _ in range(5):  # Turns of the loop, in which the driver reads those words.
                        await asyncio.sleep(0)
                    await NEXT_STEPS[step](connection)
            async with connections.writing() as connection:
                assert await connection.fetchval("SELECT count(*) FROM notes") == 0
            connections.close()
            for to_client, _ in open_sockets:
                to_client.close()

    asyncio.run(run())
