"""One wrong time must not spread over the years."""

import asyncio
from itertools import permutations

import pytest

from storage import schema
from tests.support.calls import get, points, refresh, send
from tests.support.clusters import fetch

FRAME = {"id": "j", "cores": 64}
ALL_YEARS = {"start": "2000-01-01", "end": "2026-01-01", "step": "all"}


def unfinished_hours(server, pool, **span):
    refresh(server)
    return sum(point["unfinished_core_hours"] for point in points(server, "usage", pool=pool, **ALL_YEARS | span)) / 64


def test_a_start_over_a_year_before_its_sample_is_unknown(server, pool):
    samples = [FRAME | {"started_at": "2001-01-01", "observed_at": f"2025-03-03T{hour}:00Z"} for hour in (10, 12)]
    warnings = send(server, "frames", samples, pool=pool)["warnings"]
    assert [(one["code"], "started_at" in one["message"]) for one in warnings] == [("value_discarded", True)] * 2
    assert get(server, "jobs", pool=pool)["items"][0]["started_at"] is None
    assert unfinished_hours(server, pool) == 2


def test_usage_spans_no_gap_of_over_a_year_in_any_order(server, pool):
    times = ("2001-01-01T00:00Z", "2025-03-03T10:00Z", "2025-03-03T12:00Z")
    for number, order in enumerate(permutations(times)):
        for time in order:
            send(server, "frames", FRAME | {"id": str(number), "observed_at": time}, pool=pool)
    assert unfinished_hours(server, pool) == 6 * 2
    assert unfinished_hours(server, pool, end="2025-01-01") == 0


def test_an_attempt_that_is_sampled_for_years_counts_whole_until_a_link_is_deleted(server, pool):
    for time in ("2021-01-01", "2022-07-01", "2021-10-01"):
        send(server, "frames", FRAME | {"started_at": "2020-12-31", "observed_at": time}, pool=pool)
    assert unfinished_hours(server, pool) == pytest.approx((1 + 365 + 181) * 24)
    link = {"pool": pool, "start": "2021-10-01", "end": "2021-10-02", "confirm": "true"}
    assert server.http.delete("/v1/data", params=link).json()["reports"] == 1
    assert unfinished_hours(server, pool) == pytest.approx(24)


def test_wrong_times_that_an_earlier_release_stored_add_no_usage(database_url, start_server):
    released = schema.migrations()[:4]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "migrations", lambda: released)
        asyncio.run(schema.prepare(database_url))
    for key, started_at, first in (("start", "2001-01-01Z", "2025-03-03 10:00Z"), ("sample", None, "2001-01-01Z")):
        fetch(
            database_url,
            """WITH attempt AS (
                INSERT INTO attempts (id, filed_at, started_at,
                    first_observed_at, observed_at, received_at, pool, source, source_id, cores)
                VALUES (gen_random_uuid(), coalesce($2::text, $3::text)::timestamptz, $2::timestamptz, $3::timestamptz,
                    '2025-03-03 12:00Z', now(), 'lab', 'native', $1, 64)
                RETURNING *)
            INSERT INTO frame_samples (time, attempt_id, received_at, pool)
            SELECT DISTINCT time, id, now(), pool
            FROM attempt, unnest(ARRAY[first_observed_at, '2025-03-03 10:00Z', observed_at]) time""",
            *(key, started_at, first),
        )
    assert unfinished_hours(start_server(database_url), "lab") == 2 * 2


@pytest.mark.parametrize(
    ("route", "report"),
    [
        ("workers", {"name": "a"}),
        ("devices", {"name": "a", "devices": [{"key": "cuda:0"}]}),
        ("queues", {"name": "a"}),
        ("frames", FRAME),
        ("jobs", FRAME | {"outcome": "failed"}),
        ("opencue/status", {"host": {"name": "a"}, "coreInfo": {"totalCores": 100}}),
    ],
)
def test_a_sender_whose_clock_is_ahead_is_warned(any_server, pool, route, report):
    assert send(any_server, route, report | {"observed_at": "now+20s"}, pool=pool)["warnings"] == []
    [warning] = send(any_server, route, report | {"observed_at": "now+9m"}, pool=pool)["warnings"]
    assert (warning["code"], "540 s ahead" in warning["message"]) == ("clock_ahead", True)
