"""Every collector that polls reaches a system behind basic auth and a private certificate authority."""

import shutil
import sqlite3
import ssl
import subprocess
import zlib
from base64 import b64encode
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.collectors.processes import stored_reports
from tests.collectors.stand_ins import Web, dcgm_lines, gpustack_page, gpustack_worker
from tests.support.processes import unavailable, wait_until

PASSWORD = "verysecret: é@/ "
CREDENTIALS = b64encode(f"reader:{PASSWORD}".encode()).decode()
ADDRESS_OPTIONS = {"dcgm": [], "gpustack": ["--gpustack"], "taskvine": ["--catalog"]}


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    if not shutil.which("openssl"):
        unavailable("making certificates needs openssl")
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, options):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        command = f"openssl req -x509 {key} -subj /CN={name} -out {name}.pem {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    for name in ("ours", "other"):
        make(name, "-addext keyUsage=keyCertSign")
    make("site", "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "site.pem", folder / "site.key")
    return SimpleNamespace(tls=tls, ours=folder / "ours.pem", other=folder / "other.pem")


@pytest.fixture
def guarded(authority):
    def answer(request):
        if (given := request.headers["Authorization"]) != f"Basic {CREDENTIALS}":
            return 401, f"{given} is wrong", {"WWW-Authenticate": "Basic"}
        if request.path == "/v2/workers":
            return gpustack_page([gpustack_worker("w", None)], request)
        if request.path == "/query.json":
            return 200, [{"type": "vine_manager", "name": "m", "port": 1}]
        return 200, dcgm_lines({"gpu": 0}, GPU_UTIL=5)

    with closing(Web(answer, authority.tls)) as site:
        yield site


@pytest.fixture(params=ADDRESS_OPTIONS)
def poll(request, collect, guarded):
    def start(*options, **more):
        return collect(request.param, *ADDRESS_OPTIONS[request.param], guarded.url, *options, **more)

    return start


def test_the_password_opens_it_and_is_neither_spooled_nor_logged(poll, authority, dead_url, any_server, pool, tmp_path):
    options = ["--once", "--spool", "spool", "--source-user", "reader", "--source-ca-file", authority.ours]
    waiting = poll(*options, url=dead_url, FLEETGAUGE_SOURCE_PASSWORD=PASSWORD)
    assert (waiting.wait(), "1 left in the spool" in waiting.log) == (1, True)
    path = tmp_path / "spool/spool.sqlite"
    with closing(sqlite3.connect(path)) as database:
        [body] = [zlib.decompress(row[0]) for row in database.execute("SELECT body FROM reports")]
    written = body + path.read_bytes() + waiting.log.encode()
    assert (b"verysecret" in written, CREDENTIALS.encode() in written) == (False, False)

    (tmp_path / "password").write_bytes(f"{PASSWORD}\r\n".encode("utf-8-sig"))
    collector = poll(*options, "--source-password-file", "password", FLEETGAUGE_SOURCE_PASSWORD="another")
    assert (collector.wait(), "2 reports delivered" in collector.log) == (0, True)
    assert stored_reports(any_server, pool) > 0


def test_a_refusal_names_the_option_that_helps(poll, guarded, authority, dead_url):
    def failure(*options):
        collector = poll("--once", *options, url=dead_url, FLEETGAUGE_SOURCE_PASSWORD="verysecret, but wrong")
        assert (collector.wait(), "verysecret" in collector.log, "Basic " in collector.log) == (1, False, False)
        return collector.log

    assert "needs --source-ca-file" in failure("--source-user", "reader")
    assert "needs --source-ca-file" in failure("--source-user", "reader", "--source-ca-file", authority.other)
    assert guarded.requests == []
    assert "needs the right --source-user" in failure("--source-ca-file", authority.ours)
    assert "Authorization" not in guarded.requests[0].headers
    assert "needs the right --source-user" in failure("--source-user", "reader", "--source-ca-file", authority.ours)


def test_a_new_password_needs_no_restart_and_never_goes_to_the_server(collect, web, guarded, authority, tmp_path):
    (tmp_path / "password").write_text("outdated")
    server = web(lambda request: (503, ""))
    options = ["--source-user", "reader", "--source-password-file", "password", "--source-ca-file", authority.ours]
    collector = collect("dcgm", guarded.url, "--interval", "0.1", *options, url=server.url).wait_for("answered 401")
    (tmp_path / "password").write_bytes(PASSWORD.encode())
    collector.wait_for("gives readings again")
    wait_until(lambda: any(request.method == "POST" for request in server.requests), "a delivery")
    assert [request for request in server.requests if "Authorization" in request.headers] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dcgm URL --source-user reader", "needs a password"),
        ("dcgm URL --source-user reader:verysecret", "without a colon"),
        ("dcgm URL --source-password-file lines", "needs --source-user"),
        ("dcgm URL --source-user reader --source-password-file verysecret", "No such file"),
        ("dcgm URL --source-user reader --source-password-file lines", "must hold one line"),
        ("dcgm URL --source-ca-file nowhere", "--source-ca-file: No such file"),
        ("dcgm URL --source-ca-file lines", "cannot read PEM certificates"),
        ("gpustack --gpustack URL --source-user reader", "give only one"),
        ("taskvine --listen 127.0.0.1 --source-ca-file lines", "need --catalog"),
    ],
)
def test_bad_options_name_their_cause_and_no_password(collect, dead_url, tmp_path, arguments, cause):
    (tmp_path / "lines").write_text("reader\nverysecret\n")
    collector = collect(*arguments.replace("URL", dead_url).split(), url=dead_url, GPUSTACK_API_KEY="key")
    assert (collector.wait(), cause in collector.log, "verysecret" in collector.log) == (2, True, False)
