"""Runs clients/typescript/test against a live server."""

from tests.clients.support import TYPESCRIPT, need_typescript, run
from tests.support.servers import environment


def test_the_typescript_sdk(any_server):
    need_typescript()
    test = TYPESCRIPT / "dist/test/client.test.js"
    report = run("node", "--test", "--test-reporter=tap", test, env=environment(url=any_server.url))
    assert "# fail 0" in report
    assert "# pass 0" not in report
