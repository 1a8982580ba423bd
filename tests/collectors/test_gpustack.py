import sqlite3
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.collectors.processes import stored_reports, time_of, wait_for_items
from tests.collectors.stand_ins import gpustack_page, gpustack_worker

KEY = "gpustack_0123_verysecret"


def fleet(count):
    return [gpustack_worker(f"w{number:03}", datetime.now(UTC).isoformat()) for number in range(count)]


@pytest.mark.parametrize("path", ["/v1/workers", "/v2/workers"])
def test_every_page_of_either_version(collect, web, any_server, pool, path):
    workers, long_ago = fleet(250), datetime.now(UTC) - timedelta(hours=1)
    workers[0]["heartbeat_time"] = long_ago.isoformat()

    def answer(request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}
        # One joins after the first page, and pushes the rest along.
        shifted = workers if request.query["page"] == "1" else [gpustack_worker("new", None), *workers]
        return gpustack_page(shifted, request) if request.path == path else (404, {})

    collector = collect("gpustack", "--gpustack", web(answer).url, "--once", "--label", "site=b", GPUSTACK_API_KEY=KEY)
    assert (collector.wait(), "250 reports delivered" in collector.log) == (0, True)
    stored = {one["name"]: one for one in wait_for_items(any_server, "workers", 250, pool=pool, label="site=b")}
    assert sorted(stored) == [worker["name"] for worker in workers]
    assert (stored["w000"]["state"], time_of(stored["w000"])) == ("stale", long_ago)
    assert (stored["w249"]["cores"]["total"], stored["w249"]["devices"][0]["utilization_percent"]) == (16, 40)


@pytest.mark.parametrize(
    ("second_page", "cause"),
    [
        ((500, {}), "answered 500"),
        ((401, {"message": f"bad key {KEY}"}), "GPUSTACK_API_KEY must hold a key"),
        ((200, "<html>Sign in</html>"), "is not a list of GPUStack's workers"),
        ((200, {"items": None, "pagination": {"totalPage": 2}}), "is not a list of GPUStack's workers"),
        ((302, "", {"Location": "/moved"}), "answered 302"),
    ],
)
def test_a_failed_poll_is_neither_an_empty_fleet_nor_part_of_one(collect, web, any_server, pool, second_page, cause):
    gpustack = web(lambda request: gpustack_page(fleet(150), request) if request.query["page"] == "1" else second_page)
    collector = collect("gpustack", "--gpustack", gpustack.url, "--once", GPUSTACK_API_KEY=KEY)
    assert (collector.wait(), stored_reports(any_server, pool)) == (1, 0)
    assert (cause in collector.log, KEY in collector.log) == (True, False)
    assert any_server.http.get("/v1/capacity/fit", params={"pool": pool, "gpus": 1}).status_code == 409


def test_polling_goes_on_after_a_failure(collect, web, any_server, pool):
    gpustack = web(lambda request: (503, ""))
    collector = collect("gpustack", "--gpustack", gpustack.url, "--interval", "0.1").wait_for("answered 503")
    gpustack.answer = lambda request: gpustack_page(fleet(1), request)
    wait_for_items(any_server, "workers", pool=pool)
    assert (collector.wait_for("collecting works again").log.count("answered 503"), collector.stop()) == (1, 0)


def test_no_secret_is_spooled_or_logged(collect, web, dead_url, tmp_path):
    secrets = {"token": "verysecret", "worker_config": {"hf": "verysecret"}, "provider_config": {"k": "verysecret"}}
    gpustack = web(lambda request: gpustack_page([fleet(1)[0] | secrets], request))
    options = ["--gpustack", gpustack.url, "--once", "--spool", "spool"]
    collector = collect("gpustack", *options, url=dead_url, GPUSTACK_API_KEY=KEY, FLEETGAUGE_TOKEN="fg_verysecret")
    assert collector.wait() == 1
    path = tmp_path / "spool/spool.sqlite"
    with closing(sqlite3.connect(path)) as database:
        [body] = [zlib.decompress(row[0]) for row in database.execute("SELECT body FROM reports")]
    assert b"NVIDIA L4" in body
    assert b"verysecret" not in body + path.read_bytes() + collector.log.encode()
    assert path.stat().st_mode & 0o077 == 0

    refused = collect("gpustack", "--gpustack", gpustack.url.replace("//", "//admin:verysecret@"), url=dead_url)
    assert (refused.wait(), "no user, password" in refused.log, "verysecret" in refused.log) == (2, True, False)
