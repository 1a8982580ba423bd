"""The examples in docs/sdks.md and docs/client.md run as they stand, in order."""

import os
import sys

import pytest

from tests.clients.support import COMMAND, ROOT, TYPESCRIPT, need_typescript, run
from tests.support.manual import blocks
from tests.support.servers import environment


def script(page, language):
    return "\n".join(blocks(f"docs/{page}", language))


@pytest.fixture
def settings(start_server, any_database_url):
    server = start_server(any_database_url)
    return environment(url=server.url) | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}


def test_python(settings):
    printed = run(sys.executable, "-c", script("sdks.md", "python"), env=settings)
    assert printed.splitlines()[:3] == ["1 []", "room for 4", "node-01 48"]


def test_typescript(settings, tmp_path):
    need_typescript()
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/fleetgauge-client").symlink_to(TYPESCRIPT)
    (tmp_path / "example.mts").write_text(script("sdks.md", "ts"))
    options = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"]
    run(TYPESCRIPT / "node_modules/.bin/tsc", *options, "example.mts", cwd=tmp_path)
    assert run("node", "example.mjs", cwd=tmp_path, env=settings).splitlines()[:2] == ["room for 4", "node-01 48"]


def test_the_command(settings):
    printed = run("bash", "-euo", "pipefail", "-c", script("client.md", "sh"), cwd=ROOT, env=settings)
    assert printed.count(" 0 failed: ") == 3
