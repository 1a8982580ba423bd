"""Values reach the database as they were, in each form that the writer packs by hand."""

import asyncio
import itertools
import random
from datetime import UTC, datetime, timedelta
from uuid import UUID

from msgspec import Struct

from storage.db.database import connect, durable_transaction
from storage.write.columns import fetch_for_all
from tests.support.calls import get, send


class Echo(Struct):
    words: str | None
    fraction: float | None
    whole: int | None
    moment: datetime | None
    id: UUID | None
    flag: bool | None
    data: bytes


AWKWARD = [
    "",
    " ",
    "null",
    "NULL",
    '"',
    "\\",
    "\\n",
    "\n",
    "\t",
    "\x01",
    "\x7f",
    ",",
    "{",
    "}",
    "'",
    "é",
    "\u2028",
    "😀",
]


def row(rng):
    values = (
        "".join(rng.choices(AWKWARD, k=rng.randrange(4))),
        rng.choice((0.0, 7, 0.1, 1e-9, 1e18, rng.random())),
        rng.choice((-(2**63), 2**63 - 1, 0, rng.getrandbits(62))),
        datetime(2000, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.getrandbits(50)),
        UUID(int=rng.getrandbits(128)),
        rng.random() < 0.5,
    )
    return Echo(*(None if rng.random() < 0.2 else value for value in values), rng.randbytes(rng.randrange(5)))


def test_columns_arrive_whole_whatever_the_database_is_set_to(any_database_url):
    rng = random.Random(0)
    batches = [[row(rng) for _ in range(rng.randint(1, 4))] for _ in range(300)]

    async def echo():
        async with connect(any_database_url) as connection:
            await connection.execute("SET array_nulls = off; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kabul'")
            async with durable_transaction(connection):
                found = [await fetch_for_all(connection, "SELECT {columns} FROM {rows}", rows) for rows in batches]
                return [[Echo(**one) for one in rows] for rows in found]

    assert asyncio.run(echo()) == batches


def test_a_reading_is_stored_whichever_of_its_numbers_are_known(any_server, pool):
    gauges = {"utilization_percent": 12.5, "temperature_celsius": 61, "power_watts": 250.3}
    memory = {"total": 900, "allocated": 500, "used": 200, "available": 30}

    def parts(whole):
        sizes = range(len(whole) + 1)
        return [dict(part) for size in sizes for part in itertools.combinations(whole.items(), size)]

    workers = [
        {
            "name": f"host-{number}",
            "devices": [{"key": f"cuda:{n:02}", **known, "memory_bytes": one} for n, one in enumerate(parts(memory))],
        }
        for number, known in enumerate(parts(gauges))
    ]
    at = "2025-03-03T10:00:00Z"
    send(any_server, "workers", workers, pool=pool, observed_at=at)
    as_latest = get(any_server, "workers", pool=pool, at=at)["items"]
    send(any_server, "workers", workers, pool=pool, observed_at="2025-03-03T10:01:00Z")
    from_samples = get(any_server, "workers", pool=pool, at=at)["items"]
    assert [one["devices"] for one in from_samples] == [one["devices"] for one in as_latest]
    last = from_samples[-1]["devices"][-1]
    assert last == last | gauges | {"memory_bytes": memory}
