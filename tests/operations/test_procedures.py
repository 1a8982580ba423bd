"""The procedures of docs/operations.md. That of `upgrade-engine` runs in its own test."""

import json
import re

from tests.operations.common import answers, best_engine, check_history, differences, load, program, two_days
from tests.support.calls import eventually, get, send
from tests.support.manual import run_shell


def test_moving_from_the_embedded_database(embedded, cluster_of, start_server, tmp_path):
    server, reports = start_server(None, data_dir=embedded.folder), two_days("moving")
    load(server, reports)
    before = answers(server, reports)
    server.stop()

    url = cluster_of(best_engine()).create_database()
    run_shell(
        "docs/operations.md",
        "Moving to another database",
        folder=tmp_path,
        variables={"NEW_DATABASE_URL": url},
        data_dir=embedded.folder,
    )
    moved = start_server(url)
    assert get(moved, "status")["engine"] == best_engine()
    assert list(differences(before, answers(moved, reports))) == []


def test_backing_up_while_serving_and_restoring(embedded, any_database_url, start_server, tmp_path):
    server, reports = start_server(any_database_url), two_days("procedure")
    load(server, reports)

    run_shell("docs/operations.md", "Backing up", folder=tmp_path, database_url=any_database_url)
    run_shell("docs/operations.md", "Restoring", folder=tmp_path, data_dir=embedded.folder)
    check_history(start_server(None, data_dir=embedded.folder), reports)


def test_retiring_and_deleting(any_database_url, start_server, tmp_path):
    program("curl")
    server = start_server(any_database_url, admin_token="an-admin-token")
    server.http.headers["Authorization"] = "Bearer an-admin-token"
    variables = {"URL": server.url, "TOKEN": "an-admin-token"}
    send(server, "workers", [{"name": "node-05"}, {"name": "node-06"}], pool="lab")
    send(server, "workers", {"name": "node-05"}, pool="other")

    def wait_for(*expected):
        eventually(server, "workers", lambda got: [(one["pool"], one["name"]) for one in got["items"]] == [*expected])

    run_shell("docs/operations.md", "Retiring a worker", folder=tmp_path, variables=variables)
    wait_for(("lab", "node-06"), ("other", "node-05"))

    printed = run_shell("docs/operations.md", "Deleting reports", folder=tmp_path, variables=variables)
    counted, deleted = map(json.loads, re.findall(r"\{.*?\}", printed)[:2])
    assert (counted["reports"], counted["deleted"], deleted["reports"], deleted["deleted"]) == (2, False, 2, True)
    wait_for(("other", "node-05"))
    assert get(server, "capacity/history", pool="lab")["series"] == []
