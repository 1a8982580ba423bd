"""TimescaleDB as an administrator may have set it up for an ordinary owner."""

import pytest

from tests.operations.common import check_history, compress, expire, load, refusal, succeed, two_days, value
from tests.support.calls import get
from tests.support.clusters import OWNER, as_superuser, fetch

TABLES = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
def prepared_by_an_administrator(cluster):
    if cluster.engine == "postgresql":
        pytest.skip("needs TimescaleDB")

    def create(*statements):
        url = cluster.create_database()
        for statement in statements:
            fetch(as_superuser(url), statement)
        return url

    return create


def test_the_suite_is_no_superuser(server):
    [role] = fetch(server.database_url, "SELECT rolsuper, rolcreaterole FROM pg_roles WHERE rolname = current_user")
    assert tuple(role) == (False, False)


@pytest.mark.parametrize("schema", ["public", '"Time Scale"'])
def test_an_extension_that_an_administrator_made(prepared_by_an_administrator, schema, engine, start_server, tmp_path):
    first, second = (
        prepared_by_an_administrator(
            f"CREATE SCHEMA IF NOT EXISTS {schema}",
            f"GRANT USAGE ON SCHEMA {schema} TO {OWNER}",
            f"CREATE EXTENSION timescaledb SCHEMA {schema}",
        )
        for _ in range(2)
    )
    server, reports = start_server(first), two_days("owner")
    load(server, reports)
    compress(first)
    expire(first)
    succeed("backup", tmp_path / "file", database_url=first)
    succeed("restore", tmp_path / "file", database_url=second)
    restored = start_server(second)
    assert get(restored, "status")["engine"] == engine
    check_history(restored, reports)
    assert "failed" not in server.log + restored.log


def test_an_extension_out_of_reach_is_refused_with_the_remedy(prepared_by_an_administrator):
    url = prepared_by_an_administrator("CREATE SCHEMA ts", "CREATE EXTENSION timescaledb SCHEMA ts")
    [line] = refusal("serve", "--port", "0", database_url=url).splitlines()
    assert line.endswith(f"GRANT USAGE ON SCHEMA ts TO {OWNER}")
    assert value(url, TABLES) == 0
