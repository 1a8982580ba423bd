from typing import NamedTuple

import pytest

from tests.access.tokens import ADMIN, create_token
from tests.support.servers import Server


class Guarded(NamedTuple):
    server: Server
    tokens: dict


@pytest.fixture(scope="package")
def guarded(any_cluster):
    """A server whose own client is an admin, a token of each scope, and `own`: an admin of the pool `own` alone."""
    url = any_cluster.create_database()
    tokens = {scope: create_token(url, scope, scope) for scope in ("read", "write", "admin")}
    tokens["own"] = create_token(url, "own", "admin", "own")
    with Server(url, admin_token=ADMIN, stale_after="1h", log_level="debug") as server:
        server.http.headers["Authorization"] = f"Bearer {ADMIN}"
        yield Guarded(server, tokens)
    any_cluster.drop_database(url)
