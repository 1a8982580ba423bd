"""Labels that keep changing draw a warning, and their profiles go with their samples."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from tests.operations.common import DAY, START, expire, session, value
from tests.support.calls import eventually, get, points, refresh, send
from tests.support.clusters import fetch
from tests.support.processes import wait_until

PROFILES = "SELECT array_agg(labels ->> 'run' ORDER BY labels ->> 'run') FROM worker_profiles"


def report(run, time):
    return {"name": "a", "labels": {"rack": "1", "run": run}, "observed_at": time.isoformat()}


def run_at(server, time):
    return get(server, "workers", at=time.isoformat())["items"][0]["labels"]["run"]


def delete(server, **chosen):
    server.http.delete("/v1/data", params={"pool": "default", "confirm": "true", **chosen}).raise_for_status()


def test_a_label_that_changes_in_every_report_is_named(any_server, pool):
    sent = [report(str(minute), START + timedelta(minutes=minute)) for minute in range(13)]
    warnings = send(any_server, "workers", sent, pool=pool)["warnings"]
    assert [(one["index"], one["code"], "'run'" in one["message"]) for one in warnings] == [
        (index, "label_restless", True) for index in (11, 12)
    ]
    settled = [
        report("12", START + timedelta(minutes=20)),
        *(report(f"h{n}", START + n * DAY / 24) for n in range(1, 20)),
    ]
    assert send(any_server, "workers", settled, pool=pool)["warnings"] == []


def test_retention_keeps_only_the_profiles_in_use(start_server, database_url):
    server = start_server(database_url)
    for run, days in (("old", 0), ("both", 0.1), ("both", 1.1), ("new", 1.2)):
        send(server, "workers", report(run, START + days * DAY))
    send(server, "workers", report("silent", START) | {"name": "b"})
    refresh(server)
    expire(database_url)
    wait_until(
        lambda: expire(database_url) or value(database_url, PROFILES) == ["both", "new", "silent"], "the removal"
    )
    assert run_at(server, START + 1.15 * DAY) == "both"


def test_a_deletion_keeps_only_the_profiles_in_use_and_a_writer_stores_one_again(start_server, database_url):
    server = start_server(database_url)
    sent = [report(run, START + days * DAY) for run, days in (("both", 0), ("gone", 5), ("both", 5.1), ("last", 9))]
    send(server, "workers", sent)
    delete(server, start=(START + 4 * DAY).isoformat(), end=(START + 6 * DAY).isoformat())
    assert value(database_url, PROFILES) == ["both", "last"]

    assert send(server, "workers", [sent[1], report("last", START + 10 * DAY)])["accepted"] == 2
    assert run_at(server, START + 5 * DAY) == "gone"
    eventually(server, "workers", lambda answer: answer["items"])
    delete(server)
    assert (value(database_url, PROFILES), get(server, "workers")["items"]) == (["last"], [])


def test_reports_do_not_wait_while_a_deletion_looks_for_the_samples_before(start_server, database_url):
    server = start_server(database_url)
    worker = {"name": "a", "devices": [{"key": "cuda:0", "utilization_percent": 1}]}
    send(server, "workers", worker, observed_at=START.isoformat())
    began = datetime.now(UTC).isoformat()
    send(server, "workers", worker, observed_at=(START + 9 * DAY).isoformat())
    ended = datetime.now(UTC).isoformat()
    refresh(server)
    with ThreadPoolExecutor(1) as thread, session(database_url) as execute:
        execute("BEGIN; LOCK device_groups")
        deleting = thread.submit(delete, server, received_after=began, received_before=ended)
        waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'AS members'"
        wait_until(lambda: fetch(database_url, waiting), "the search")
        assert send(server, "workers", worker, observed_at=(START + 9 * DAY - DAY / 24).isoformat())["accepted"] == 1
        execute("ROLLBACK")
        deleting.result()
    [latest] = get(server, "workers")["items"]
    assert datetime.fromisoformat(latest["observed_at"]) == START + 9 * DAY - DAY / 24


def test_history_behind_retention_keeps_its_labels_when_the_last_sample_is_deleted(start_server, database_url):
    server = start_server(database_url)
    send(server, "workers", [report("same", START + days * DAY) for days in (0.5, 1.5)])
    refresh(server)
    expire(database_url)
    delete(server, start=(START + DAY).isoformat())
    refresh(server)
    expire(database_url, START + 3 * DAY)
    first_day = {"start": START.isoformat(), "end": (START + DAY).isoformat(), "step": "5m"}
    assert [point["workers"] for point in points(server, "capacity/history", label="rack=1", **first_day)] == [1]


def test_a_process_that_remembers_a_profile_records_its_days_again(start_server, any_database_url):
    one, other = start_server(any_database_url), start_server(any_database_url)
    early, late = report("same", START), report("same", START + 5 * DAY)
    send(one, "workers", [early, late, report("last", START + 9 * DAY)])
    delete(one, end=(START + 6 * DAY).isoformat())
    send(other, "workers", late)
    send(one, "workers", early)
    delete(one, start=(START + 4 * DAY).isoformat(), end=(START + 6 * DAY).isoformat())
    assert run_at(one, START) == "same"
