"""Steps at the edges: the present, changes of clocks, and replies that would be too long."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.calls import get, points, refresh, send


def test_a_step_that_is_not_over_is_divided_by_the_slots_that_have_begun(server, pool):
    now = datetime.now(UTC)
    # Some lie in slots that have not begun, as from a clock that runs fast.
    times = [now + timedelta(minutes=minutes) for minutes in range(-130, 10, 3)]
    send(
        server,
        "workers",
        [{"name": "a", "observed_at": t.isoformat(), "cores": {"total": 8}} for t in times],
        pool=pool,
    )
    refresh(server)
    for step in ("5m", "1h", "all"):
        found = points(server, "capacity/history", pool=pool, step=step, start="now-1h", end="now+10m")
        assert {point["cores"]["total"] for point in found} == {8}
        assert found[-1]["partial"] or step != "all"
        assert not found[0]["partial"] or step == "all"
        assert datetime.fromisoformat(found[-1]["time"]) <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("question", "start", "end", "seconds"),
    [
        ("start=2025-03-05T10:07&end=2025-03-05T10:31&step=15m", "2025-03-05T10:00", "2025-03-05T10:45", 900),
        ("start=2025-03-05T10:07&end=2025-03-05T10:31&step=all", "2025-03-05T10:05", "2025-03-05T10:35", 1800),
        ("start=2025-03-05&end=2025-03-06&step=1w", "2025-03-03T00:00", "2025-03-10T00:00", 604800),
        ("start=2025-03-05&end=2025-03-06", "2025-03-05T00:00", "2025-03-06T00:00", 300),
        ("start=2025-03-01&end=2025-03-31", "2025-03-01T00:00", "2025-03-31T00:00", 10800),
        ("start=2025-02-05&end=2025-05-06&step=3mo", "2025-01-01T00:00", "2025-07-01T00:00", None),
        ("start=2025-03-29&end=2025-03-31&step=1d&tz=Europe/Berlin", "2025-03-28T23:00", "2025-03-30T22:00", None),
        ("start=2025-10-26&end=2025-10-27&step=1h&tz=Europe/Berlin", "2025-10-25T22:00", "2025-10-26T23:00", 3600),
        ("start=2025-03-05&end=2025-03-06&step=1d&tz=Etc/GMT+5", "2025-03-05T05:00", "2025-03-06T05:00", 86400),
        # That day began at 01:00 there.
        (
            "start=2018-11-04T12:00&end=2018-11-05&step=1d&tz=America/Sao_Paulo",
            "2018-11-04T03:00",
            "2018-11-05T02:00",
            82800,
        ),
    ],
)
def test_a_range_is_rounded_outward_to_steps(any_server, question, start, end, seconds):
    answer = any_server.http.get(f"/v1/gpu/utilization?{question}").json()
    assert (answer["start"], answer["end"], answer["step_seconds"]) == (f"{start}:00Z", f"{end}:00Z", seconds)


def test_too_many_steps_are_refused_with_a_step_that_works(any_server, pool):
    question = {"pool": pool, "start": "2001-01-01", "end": "2025-01-01"}
    reply = any_server.http.get("/v1/capacity/history", params=question | {"step": "5m"})
    assert reply.status_code == 422
    step = re.search(r"step=(\w+)", reply.json()["detail"])[1]
    assert get(any_server, "capacity/history", **question, step=step)["step_seconds"] == 3 * 3600


def test_too_many_points_are_refused_with_a_step_that_works(start_server, any_database_url):
    server = start_server(any_database_url)
    year = {"outcome": "succeeded", "started_at": "2023-01-01", "ended_at": "2023-12-31", "cores": 1}
    send(server, "jobs", [year | {"id": str(number), "user": f"user-{number}"} for number in range(12)])
    refresh(server)
    question = {"start": "2023-01-01", "end": "2024-01-01", "group_by": "user"}
    reply = server.http.get("/v1/usage", params=question | {"step": "1h", "format": "csv"})
    assert (reply.status_code, "100000 points" in reply.json()["detail"]) == (422, True)
    series = get(server, "usage", **question, step=re.search(r"step=(\w+)", reply.json()["detail"])[1])["series"]
    assert sum(point["core_hours"] for one in series for point in one["points"]) == pytest.approx(12 * 364 * 24)
