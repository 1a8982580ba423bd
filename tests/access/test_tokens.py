"""A token's life, and the server before there is one."""

import hashlib
import http.client
import subprocess

import httpx
import psutil
import pytest

from api.access.gate import _why_not_local
from tests.access.tokens import ADMIN, ask, create_token
from tests.support.clusters import ScratchCluster
from tests.support.processes import DEADLINE_SECONDS, wait_until
from tests.support.servers import Server, run_command


def status(server, token, method="GET", path="/v1/status"):
    return ask(server, token, method, path).status_code


def client_for_each_process(server):
    """A connection stays with the process that accepted it, and a stopped process accepts none."""
    clients = []
    for worker in server.workers:
        others = [one for one in server.workers if one != worker]
        for other in others:
            other.suspend()
            wait_until(lambda other=other: other.status() == psutil.STATUS_STOPPED, "a stop")
        try:
            limits = httpx.Limits(keepalive_expiry=None)
            clients.append(httpx.Client(base_url=server.url, timeout=DEADLINE_SECONDS, trust_env=False, limits=limits))
            clients[-1].get("/healthz")
        finally:
            for other in others:
                other.resume()
    return clients


def test_creation_and_revocation_reach_every_process(start_server, any_database_url):
    server = start_server(any_database_url, workers=2)
    clients = client_for_each_process(server)

    def answers(token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return [client.get("/v1/status", headers=headers).status_code for client in clients]

    assert answers(None) == [200, 200]
    token = create_token(any_database_url, "ci", "read")
    assert answers(token) == [200, 200], "a new token works at once"
    assert answers(None) == [401, 401]

    revoked = run_command("token", "revoke", "ci", database_url=any_database_url)
    assert "last token" in revoked.stderr
    wait_until(lambda: answers(token) == [401, 401], "the revocation")
    assert answers(None) == [200, 200]
    for client in clients:
        client.close()


def test_a_long_poll_ends_with_its_token(guarded):
    server = guarded.server
    token = create_token(server.database_url, "poller", "read", "quiet")
    tag = ask(server, token, "GET", "/v1/capacity").headers["etag"]
    held = http.client.HTTPConnection("127.0.0.1", server.port, timeout=DEADLINE_SECONDS)
    held.request("GET", "/v1/capacity?wait=60s", headers={"Authorization": f"Bearer {token}", "If-None-Match": tag})
    run_command("token", "revoke", "poller", database_url=server.database_url)
    assert held.getresponse().status == 401
    held.close()


def test_the_commands(guarded):
    def token(*arguments):
        return run_command("token", *arguments, database_url=guarded.server.database_url)

    rows = {line.split()[0]: line.split() for line in token("list").stdout.splitlines()}
    assert (rows["own"][1], rows["own"][3], rows["write"][3]) == ("admin", "own", "(all)")
    for arguments, cause in [
        (("create", "read", "--scope", "admin"), "exists"),
        (("create", "x", "--scope", "root"), "--scope"),
        (("create", "a\x1b[2J", "--scope", "read"), "printable"),
        (("revoke", "nobody"), "no token named"),
    ]:
        done = token(*arguments)
        assert (bool(done.returncode), done.stdout) == (True, "")
        assert cause in done.stderr


def test_no_token_reaches_the_log_or_the_database(guarded, any_cluster):
    server, tokens = guarded
    secrets = [*tokens.values(), ADMIN, "fg_mistyped"]
    for secret in secrets:
        ask(server, secret, "POST", "/v1/ingest/workers", content="{")
        ask(server, secret, "GET", "/v1/workers", params={"token": secret})
    command = [any_cluster.bin / "pg_dump", "--data-only", server.database_url]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert hashlib.sha256(tokens["read"].encode()).hexdigest() in dump
    assert "GET /v1/workers" in server.log
    written = dump + server.log + run_command("token", "list", database_url=server.database_url).stdout
    assert [one for one in secrets if one in written or one.encode().hex() in written] == []


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=127.0.0.1"},
        {"X-Real-IP": "127.0.0.1"},
        {"Via": "1.1 proxy"},
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Host": "[bad"},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_without_tokens_only_direct_requests_are_served(any_server, headers):
    reply = any_server.http.post("/v1/refresh", headers=headers)
    assert reply.status_code == 403
    assert "fleetgauge token create" in reply.json()["detail"]
    assert any_server.http.get("/healthz", headers=headers).status_code == 200


def test_without_tokens_the_servers_own_pages_are_served(any_server):
    for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000"):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert any_server.http.get("/v1/status", headers=headers).status_code == 200


def test_only_a_loopback_peer_is_local():
    peers = ["127.0.0.1", "127.8.8.8", "::1", "::ffff:127.0.0.1", "192.0.2.1", "::ffff:192.0.2.1", "fe80::1", "", None]
    assert [peer for peer in peers if not _why_not_local({}, peer)] == peers[:4]


def test_auth_off_opens_everything(guarded, start_server):
    server = start_server(guarded.server.database_url, auth="off")
    assert server.http.delete("/v1/data?pool=x", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 200


def test_the_admin_token_alone_closes_loopback_and_a_blank_one_admits_nobody(start_server, any_database_url):
    server = start_server(any_database_url, admin_token=" " * 10)
    assert status(server, None) == 401
    assert server.http.get("/v1/status", headers={"Authorization": "Bearer"}).status_code == 401


def test_an_outage_opens_nothing_and_condemns_no_token(any_cluster):
    with ScratchCluster(any_cluster.engine) as cluster:
        url = cluster.create_database()
        token = create_token(url, "collector", "write")
        with Server(url) as server:
            assert status(server, token) == 200
            cluster.stop()
            wait_until(lambda: "access" in ask(server, token, "POST", "/v1/refresh").text, "the list to age")
            assert [status(server, one, path="/metrics") for one in (token, None, "fg_new")] == [200, 401, 503]
            cluster.start()
            wait_until(server.is_ready, "recovery")
            assert status(server, token, "POST", "/v1/refresh") == 200
