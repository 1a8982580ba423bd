"""An operator can see the disk filling."""

import shutil

import pytest

from tests.support.calls import get
from tests.support.clusters import fetch
from tests.support.processes import wait_until


def measured(server):
    return wait_until(lambda: (status := get(server, "status"))["database_bytes"] and status, "a measurement")


def test_growth_is_that_of_the_last_day_or_projected_to_one(start_server, any_database_url):
    url, server = any_database_url, start_server(any_database_url, disk_size="2 GB")
    status = measured(server)
    assert status["database_bytes"] == pytest.approx(
        fetch(url, "SELECT pg_database_size(current_database())")[0][0], 0.2
    )
    assert status["database_free_bytes"] == 2 * 10**9 - status["database_bytes"]
    assert status["database_growth_bytes_per_day"] is None

    earlier = "INSERT INTO sizes SELECT hour - $1 * interval '1 hour', bytes - $2 FROM sizes ORDER BY hour DESC LIMIT 1"
    for hours, less, growth in ((1, 5, None), (6, 1000, 4000), (24, -700, -700), (48, 9000, -700)):
        fetch(url, earlier, hours, less)
        assert get(server, "status")["database_growth_bytes_per_day"] == growth


def test_the_room_is_known_only_for_the_embedded_database(start_server, embedded, any_database_url):
    assert measured(start_server(any_database_url, data_dir=embedded.folder))["database_free_bytes"] is None
    free = measured(start_server(None, data_dir=embedded.folder))["database_free_bytes"]
    assert free == pytest.approx(shutil.disk_usage(embedded.folder).free, rel=0.5)
