"""The "now" answers are never older than they may be, and arrive however long the fleet takes to read."""

import asyncio
import itertools

from api.live.shared_load import SharedLoad
from tests.support.calls import eventually, get, send
from tests.support.clusters import fetch


def names(server):
    return [worker["name"] for worker in get(server, "workers")["items"]]


def test_a_load_that_began_too_early_serves_only_those_who_asked_in_time():
    async def run():
        numbers, may_finish = itertools.count(1), asyncio.Event()

        async def load():
            number = next(numbers)
            await may_finish.wait()
            return number

        fresh = SharedLoad(load, 3600)
        early = [asyncio.create_task(fresh.get()) for _ in range(2)]
        await asyncio.sleep(0)
        fresh.expire()
        late = [asyncio.create_task(fresh.get()) for _ in range(2)]
        await asyncio.sleep(0)
        may_finish.set()
        return await asyncio.gather(*early, *late)

    assert asyncio.run(run()) == [1, 1, 2, 2]


def test_a_retired_or_deleted_worker_is_gone_from_every_server_at_once(any_database_url, start_server):
    servers = [start_server(any_database_url) for _ in range(2)]
    send(servers[0], "workers", [{"name": name} for name in "abc"])
    for path, parameters, left in (
        ("workers", {"name": "a"}, ["b", "c"]),
        ("data", {"worker": "b", "confirm": "true"}, ["c"]),
    ):
        for server in servers:
            eventually(server, "workers", lambda answer: answer["items"])
        assert servers[0].http.delete(f"/v1/{path}", params={"pool": "default", **parameters}).status_code == 200
        assert [names(server) for server in reversed(servers)] == [left, left]


def test_catching_up_has_no_time_limit(any_database_url, start_server):
    fetch(
        any_database_url,
        "ALTER ROLE CURRENT_USER IN DATABASE {} SET statement_timeout = '7s'".format(
            fetch(any_database_url, "SELECT current_database()")[0][0]
        ),
    )
    server = start_server(any_database_url, query_timeout="1s")
    assert names(server) == []
    send(server, "workers", {"name": "a"})
    # As slow as a very large fleet.
    fetch(any_database_url, "ALTER TABLE worker_profiles RENAME TO profiles")
    fetch(any_database_url, "CREATE VIEW worker_profiles AS TABLE profiles LIMIT (SELECT 9 FROM pg_sleep(8))")
    eventually(server, "workers", lambda answer: answer["items"])
