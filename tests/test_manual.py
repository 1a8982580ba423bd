"""The README and the general pages of the manual are true."""

import csv
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from api.settings import Settings
from models.sources import SOURCES
from tests.support.calls import get, points, refresh, send
from tests.support.manual import DEFAULT_URL, ROOT, blocks, run_shell

RECIPES = "docs/recipes.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GIB = 2**30


@pytest.fixture
def empty(start_server, any_database_url):
    return start_server(any_database_url)


def replies(printed):
    """The JSON documents that curl printed one after another."""
    found, decoder = [], json.JSONDecoder()
    while printed := printed.lstrip():
        document, end = decoder.raw_decode(printed)
        found.append(document)
        printed = printed[end:]
    return found


def test_the_readme_sends_a_report_of_each_source_and_reads_them_back(empty):
    *sent, status, capacity, utilization, fit, jobs = replies(run_shell("README.md", server=empty))
    assert [result["accepted"] for result in sent] == [1] * 4 and status["aggregate_lag_seconds"] == 0
    assert [group["key"]["pool"] for group in capacity["groups"]] == ["analysis", "farm", "lab"]
    assert all(group["cores"]["total"] > 0 for group in capacity["groups"])
    assert utilization["series"][0]["points"][0]["utilization_percent"] > 0
    assert fit["slots"] > 0
    assert [job["source"] for job in jobs["items"]] == ["wmcore"]


def test_the_native_examples_show_in_usage_utilization_and_csv(empty):
    results = replies(run_shell("docs/sources/native.md", server=empty))
    assert [(result["accepted"], result["warnings"]) for result in results] == [(1, [])] * 3
    refresh(empty)
    assert points(empty, "usage", step="all", end="now+1h")[0]["core_hours"] == pytest.approx(8 / 3)
    assert points(empty, "gpu/utilization", step="all")[0]["utilization_percent"] == 80
    [row] = csv.DictReader(run_shell("docs/api.md", server=empty).splitlines())
    assert float(row["cores.available"]) == pytest.approx(float(row["cores.total"]) * 0.75)


def test_the_polling_loop_waits_through_silence_and_a_full_pool(empty):
    def host(taken):
        devices = [{"key": f"cuda:{n}", "memory_bytes": {"total": 80 * GIB, "allocated": taken}} for n in range(2)]
        return {"pool": "lab", "name": "node-7", "cores": 8, "devices": devices}

    [script] = blocks(RECIPES, "python")
    command = [sys.executable, "-c", script.replace(DEFAULT_URL, empty.url)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"no_proxy": "*"}) as loop:
        try:
            send(empty, "workers", host(taken=GIB))
            assert loop.stdout.readline() == "0 slots\n"
            send(empty, "workers", host(taken=0))
            assert loop.stdout.read() == "1 slots\nplace it on node-7\n"
        finally:
            loop.kill()


def test_the_scaling_recipe_and_kedas_settings_give_the_workers_wanted(empty):
    send(empty, "queues", {"pool": "analysis", "name": "q", "tasks_waiting": 90, "demand": {"cores": 180}})
    assert replies(run_shell(RECIPES, "Scaling workers", server=empty))[0]["wanted"] == 23

    [trigger] = yaml.safe_load(blocks(RECIPES, "yaml")[0])["spec"]["triggers"]
    keda = trigger["metadata"]
    answer = empty.http.get(keda["url"].removeprefix("http://fleetgauge:8000")).json()
    assert answer[keda["valueLocation"]] / float(keda["targetValue"]) == 23


def test_the_monthly_report_splits_a_job_at_the_local_months_end(empty):
    job = {"id": "j", "project": "film", "worker": "a", "gpus": 2, "devices": ["cuda:0"]}
    send(
        empty,
        "jobs",
        job | {"outcome": "succeeded", "started_at": "2026-03-31T19:00Z", "ended_at": "2026-04-01T03:00Z"},
    )
    send(empty, "frames", job, observed_at="2026-03-31T20:00Z")
    readings = {"name": "a", "devices": [{"key": "cuda:0", "utilization_percent": 60}]}
    send(empty, "devices", readings, observed_at="2026-03-31T20:00Z")
    refresh(empty)
    lines = run_shell(RECIPES, "GPU-hours per project for a month", server=empty).splitlines()
    [reserved], [measured] = csv.DictReader(lines[:2]), csv.DictReader(lines[2:])
    assert (reserved["project"], float(reserved["gpu_hours"])) == ("film", pytest.approx(6))
    assert (measured["project"], measured["utilization_percent"]) == ("film", "60")


def test_the_idle_gpu_recipe_names_the_holder(empty):
    times = [(datetime.now(UTC) - timedelta(minutes=minutes)).isoformat() for minutes in range(0, 90, 5)]
    devices = [{"key": "cuda:0", "utilization_percent": 1}, {"key": "cuda:1", "utilization_percent": 0}]
    send(empty, "devices", [{"name": "a", "observed_at": time, "devices": devices} for time in times])
    frame = {"id": "j", "worker": "a", "project": "film", "user": "fx", "devices": ["cuda:0"]}
    send(empty, "frames", [frame | {"observed_at": time} for time in times])
    refresh(empty)
    findings, week = replies(run_shell(RECIPES, "Finding idle GPUs", server=empty))
    assert [(one["device"], one["user"]) for one in findings["items"]] == [("cuda:0", "fx")]
    assert {one["key"]["user"]: one["points"][0]["idle_allocated_gpu_hours"] for one in week["series"]} == {
        "fx": 1.5,
        None: 0,
    }
    assert get(empty, "status")["aggregate_lag_seconds"] == 0


def test_the_settings_page_lists_every_setting():
    listed = set(re.findall(r"FLEETGAUGE_(\w+)", (ROOT / "docs/settings.md").read_text()))
    assert listed == {name.upper() for name in Settings.model_fields}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        linked = (page.parent / target) if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], target
    listed = page.parent if page.parent.name == "sources" else page
    assert page.name == "README.md" or f"({listed.relative_to(ROOT)})" in PAGES[0].read_text()


def test_every_source_has_a_page():
    assert {page.stem for page in PAGES if page.parent.name == "sources"} == {source.name for source in SOURCES}
