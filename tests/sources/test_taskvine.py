import html
import json
import zlib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models import limits
from models.errors import InputError, TooLargeError
from models.reading.fields import Context
from models.records import CapacityEstimate, Demand, Resource
from models.sources import taskvine
from models.sources.taskvine import keys
from tests.sources.mutation import assert_refused_or_storable, quick, with_odd_bytes, with_odd_values

EXAMPLES = Path(__file__).parents[2] / "openapi/examples/taskvine"
NOW = datetime(2025, 7, 1, 12, tzinfo=UTC)
STARTED = datetime(2025, 7, 1, 8, tzinfo=UTC)
HEARD = datetime(2025, 7, 1, 9, tzinfo=UTC)
MIB = 2**20
MANAGER = {
    "name": "head.example.org",
    "address": "203.0.113.4",
    "lastheardfrom": int(HEARD.timestamp()),
    "categories": [{"category": "align", "tasks_waiting": 5, "max_cores": "2.000", "max_memory": "~300"}],
    "workers": 3,
    "cores_total": 24,
    "cores_inuse": 10,
    "memory_total": 3000,
    "memory_inuse": 1000,
    "disk_total": 500,
    "disk_inuse": 700,
    "gpus_total": 3,
    "gpus_inuse": 1,
    "tasks_waiting": 5,
    "tasks_running": 4,
    "tasks_on_workers": 6,
    "tasks_left": 7,
    "tasks_total_cores": 20,
    "tasks_total_memory": 2500,
    "tasks_total_gpus": 2,
    "capacity_tasks": 40,
    "capacity_weighted": 33,
    "capacity_memory": 9000,
    "time_workers_execute": 9_500_000_000,
    "bytes_sent": 5_000_000_000,
    "inuse_cache": 200,
    "port": 9200,
    "starttime": int(STARTED.timestamp()),
    "project": "R&D reads",
    "type": "vine_manager",
}


def read(body, **context):
    if isinstance(body, dict | list):
        body = json.dumps(body)
    return taskvine.read(body.encode() if isinstance(body, str) else body, Context(received_at=NOW, **context))


def one(body, **context):
    batch = read(body, **context)
    assert not batch.rejected
    (report,) = batch.reports
    return report


def without(*names):
    return {key: value for key, value in MANAGER.items() if key not in names}


def page(row, record=MANAGER, escape=str):
    cells = ((key, value if isinstance(value, str) else json.dumps(value)) for key, value in record.items())
    return "".join(row.format(key, escape(value)) for key, value in cells)


def test_supply_is_allocation_in_bytes():
    worker = one(MANAGER, labels={"site": "north"}).worker
    assert (worker.pool, worker.name, worker.kind) == ("R&D reads", "head.example.org:9200", "manager")
    assert (worker.workers, worker.observed_at, worker.labels) == (3, HEARD, {"site": "north"})
    assert worker.cores == Resource(24, 10, None, 14)
    assert worker.gpus == Resource(3, 1, None, 2)
    assert worker.memory_bytes == Resource(3000 * MIB, 1000 * MIB, None, 2000 * MIB)
    assert worker.disk_bytes == Resource(500 * MIB, 700 * MIB, None, 0)
    assert (worker.gpu_memory_bytes, worker.devices) == (Resource(), [])


def test_demand_estimates_and_counters():
    queue = one(MANAGER).queue
    assert (queue.pool, queue.name, queue.observed_at) == ("R&D reads", "head.example.org:9200", HEARD)
    assert (queue.tasks_waiting, queue.tasks_running, queue.tasks_left, queue.started_at) == (5, 6, 7, STARTED)
    assert queue.demand == Demand(20, 2500 * MIB, None, 2)
    assert queue.capacity == CapacityEstimate(memory_bytes=9000 * MIB, tasks=40, weighted_tasks=33)
    assert queue.counters == {
        "tasks_executing": 4,
        "time_workers_execute_seconds": 9500,
        "sent_bytes": 5_000_000_000,
        "cache_bytes": 200 * MIB,
    }


def test_only_known_attributes_are_kept():
    queue = one(MANAGER | {"ssl": False, "current_task_000_command": "run --password x"}).queue
    assert queue.attributes == {
        "type": "vine_manager",
        "project": "R&D reads",
        "address": "203.0.113.4",
        "ssl": "false",
    }


def test_category_sizes():
    sizes = {"max_cores": "~0.500", "max_memory": ">100", "max_disk": "20", "max_gpus": "na"}
    batch = read(MANAGER | {"categories": [{"category": "", **sizes}]})
    (category,) = batch.reports[0].queue.categories
    assert (category.name, category.largest_task) == ("", Demand(0.5, 100 * MIB, 20 * MIB, None))
    assert category.basis == {"cores": "observed", "memory_bytes": "exceeded", "disk_bytes": "declared"}
    assert not batch.warnings


def test_categories_are_bounded():
    batch = read(MANAGER | {"categories": [{"category": "a"}] * 201})
    assert len(batch.reports[0].queue.categories) == 200
    assert "categories has 201" in batch.warnings[0].message


def test_lean_record_has_unknown_supply():
    report = one({"type": "wq_master", "name": "a", "port": 1, "workers_connected": 2, "tasks_complete": 8})
    assert (report.worker.pool, report.worker.workers, report.worker.cores) == ("default", 2, Resource())
    assert (report.queue.tasks_waiting, report.queue.counters) == (None, {"tasks_done": 8})


def test_wrapped_estimate_is_unknown():
    batch = read(MANAGER | {"capacity_memory": -7})
    assert batch.reports[0].queue.capacity.memory_bytes is None
    assert "capacity_memory" in batch.warnings[0].message


def test_name_falls_back_to_address_then_sender():
    assert one(without("name"), sender="10.0.0.9").worker.name == "203.0.113.4:9200"
    assert one(without("name", "address"), sender="10.0.0.9").worker.name == "10.0.0.9:9200"
    assert "name or address" in read(without("name", "address")).rejected[0].reason


def test_time_of_the_sample():
    from_history = MANAGER | {"lastheardfrom": MANAGER["starttime"] - 40}
    batch = read(from_history)
    assert batch.reports[0].worker.observed_at == STARTED
    assert "lastheardfrom" in batch.warnings[0].message
    assert one(from_history, observed_at=HEARD).queue.observed_at == HEARD
    assert one(without("lastheardfrom")).worker.observed_at == NOW
    assert "lastheardfrom" in read(MANAGER | {"lastheardfrom": NOW.timestamp() + 3600}).rejected[0].reason


FORMS = {
    "listing": json.dumps([MANAGER]),
    "compressed": b"\x1a" + zlib.compress(json.dumps(MANAGER).encode()),
    "response": "HTTP/1.1 200 OK\nContent-type: text/plain\n\n" + json.dumps([MANAGER]),
    "query.text": page("{} {}\n") + "\n",
    "query.text response": "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + page("{} {}\n"),
    "html": "<center><table>\n" + page("<tr>\n<td align=left><b>{}</b>\n<td align=left>{}\n") + "</table></center>",
    "saved html": "<html><table>" + page("<tr><td><b>{}</b>\n</td><td>{}\n</td></tr>", escape=html.escape),
    "tabs": "head.example.org\nreturn to catalog view\n\n" + page("{}\t{}\r\n"),
    "bars": page("| {}\n| {}\n|\n"),
    "markdown": "| key | value |\n|---|---|\n" + page("| **{}** | {} |\n"),
    "cell per line": page("{}\n{}\n"),
    "double spaced": page("{}\n\n{}\n\n"),
    "utf-16": page("{}\t{}\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(form):
    assert one(FORMS[form]) == one(MANAGER)


@pytest.mark.parametrize("gap", ["", "\n"])
def test_several_pages_in_one_body(gap):
    second = without("cores_total") | {"port": 9201}
    batch = read(page("{} {}\n") + gap + page("{} {}\n", second))
    assert [(report.worker.name[-4:], report.worker.cores.total) for report in batch.reports] == [
        ("9200", 24),
        ("9201", None),
    ]


@pytest.mark.parametrize(("project", "pool"), [("", "default"), ("workers", "workers")])
def test_pasted_value_that_is_empty_or_like_a_key(project, pool):
    assert one(page("| {}\n| {}\n|\n", MANAGER | {"project": project})).worker.pool == pool


def test_jx_is_repaired():
    batch = read(
        r'{"type":"wq_master","name":"nan inf","port":1,"workers":2,"workers":9,"manager_load":-nan,'
        r'"project":"Zo\uffffffc3\uffffffab\'s","working_dir":"C:\\uffffffc3"}'
    )
    queue = batch.reports[0].queue
    assert (queue.pool, queue.name, queue.workers) == ("Zoë's", "nan inf:1", 2)
    assert (queue.counters, queue.attributes["working_dir"]) == ({"manager_load": None}, r"C:\uffffffc3")


def test_other_types_are_skipped_and_other_sources_rejected():
    batch = read([{"type": "vine_factory", "port": -5}, MANAGER, {"type": "fwjr", "fwjr": {}}, {"host": {}}])
    assert (batch.skipped, [report.index for report in batch.reports]) == (1, [1])
    assert [one.reason.rpartition("ingest/")[2] for one in batch.rejected] == ["wmcore", "opencue/status"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        ("cores_total 4\nworkers 1", "no row for type"),
        (json.dumps(MANAGER)[:90], "not valid JSON"),
        ("<html><body>Bad gateway</body></html>", "no catalog record"),
        ("HTTP/1.1 503 Unavailable\n\n[]", "status 503"),
        (FORMS["compressed"][:-9], "cut short"),
        (FORMS["compressed"] * 2, "one update per request"),
        (b"\x1anot zlib", "damaged"),
    ],
)
def test_unreadable_bodies(body, cause):
    with pytest.raises(InputError, match=cause):
        read(body)


def test_sizes_are_bounded():
    with pytest.raises(TooLargeError, match=str(limits.TEXT_VALUES)):
        read("type catalog" + "\n" * (limits.TEXT_VALUES + 1))
    with pytest.raises(TooLargeError):
        read(b"\x1a" + zlib.compress(b" " * (MIB + 1)))


@pytest.mark.parametrize("name", ["example.json", "detail-page.html", "pasted-page.txt", "query-text.txt"])
def test_examples_are_live(name):
    batch = read((EXAMPLES / name).read_bytes())
    (report,) = batch.reports
    assert (report.worker.observed_at, report.worker.gpus.available, report.queue.tasks_waiting) == (NOW, 3, 31)
    assert not batch.warnings


def test_schema_lists_the_keys_that_are_read():
    assert json.loads((EXAMPLES / "schema.json").read_text())["properties"].keys() == keys.READ


BODIES = [body.encode() if isinstance(body, str) else body for body in FORMS.values()]


@quick
@given(st.sampled_from(BODIES).flatmap(with_odd_bytes) | with_odd_values(MANAGER))
def test_damaged_records_never_crash(body):
    assert_refused_or_storable(taskvine.read, body, Context(received_at=NOW, sender="10.0.0.9"))
