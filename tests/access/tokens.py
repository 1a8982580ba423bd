"""Making tokens, and asking with them."""

import json
from pathlib import Path

from tests.support.servers import run_command

ADMIN = "the-container-s-own-token"
DOCUMENT = json.loads((Path(__file__).parents[2] / "openapi/openapi.json").read_text())


def create_token(url, name, scope, *pools):
    done = run_command("token", "create", name, "--scope", scope, *(f"--pool={one}" for one in pools), database_url=url)
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


def ask(server, token, method, path, **options):
    """A request with this token, or with none, whatever the server's own client sends."""
    request = server.http.build_request(method, path, **options)
    request.headers.pop("Authorization", None)
    if token:
        request.headers["Authorization"] = f"Bearer {token}"
    return server.http.send(request)


def operations():
    return [(method.upper(), path, one) for path, item in DOCUMENT["paths"].items() for method, one in item.items()]
