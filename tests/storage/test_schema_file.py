"""storage/schema.sql is the schema that the migrations lead to."""

import asyncio
from pathlib import Path

import pytest

from storage import schema
from tests.operations.common import session
from tests.support.clusters import fetch

SCHEMA_FILE = Path(schema.__file__).with_suffix(".sql").read_text()
TIME_BUCKET = "CREATE FUNCTION time_bucket(interval, timestamptz) RETURNS timestamptz LANGUAGE sql RETURN $2"
CATALOG = """
WITH own AS (
    SELECT oid, oid::regclass::text AS name, relkind, reloptions FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('public', 'reporting') AND relkind IN ('r', 'v')
), plain AS (
    SELECT * FROM own WHERE name NOT IN (SELECT name FROM series WHERE source IS NOT NULL)
)
SELECT concat_ws(' ', name, attnum, attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull,
    attidentity, pg_get_expr(adbin, adrelid))
FROM plain JOIN pg_attribute ON attrelid = plain.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
UNION ALL SELECT concat_ws(' ', name, relkind, reloptions) FROM plain
UNION ALL SELECT pg_get_indexdef(indexrelid) FROM plain JOIN pg_index ON indrelid = plain.oid
UNION ALL SELECT name || ' ' || pg_get_constraintdef(c.oid) FROM plain JOIN pg_constraint c ON conrelid = plain.oid
UNION ALL SELECT pg_get_triggerdef(t.oid) FROM plain JOIN pg_trigger t ON tgrelid = plain.oid AND NOT tgisinternal
UNION ALL SELECT name || pg_get_viewdef(oid) FROM own WHERE relkind = 'v'
UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
UNION ALL SELECT (to_jsonb(series) - 'query')::text FROM series"""


def catalog(url):
    return {line for (line,) in fetch(url, CATALOG)}


@pytest.fixture(scope="module")
def plain_cluster(cluster_of):
    return cluster_of("postgresql")


@pytest.fixture(scope="module")
def migrated(plain_cluster):
    url = plain_cluster.create_database()
    asyncio.run(schema.prepare(url))
    fetch(url, TIME_BUCKET)
    # PostgreSQL spells both sides' aggregates, so that layout and comments do not count.
    found = catalog(url)
    for name, query in fetch(url, "SELECT name, query FROM series WHERE query IS NOT NULL"):
        fetch(url, f"CREATE VIEW spelt_{name} AS {query}")
        found.add(name + fetch(url, f"SELECT pg_get_viewdef('spelt_{name}')")[0][0])
    return found


def catalog_of(cluster, text):
    url = cluster.create_database()
    with session(url) as execute:
        execute(f"{TIME_BUCKET};\n{text}")
    return catalog(url)


def test_it_agrees_with_the_migrations(plain_cluster, migrated):
    assert catalog_of(plain_cluster, SCHEMA_FILE) == migrated


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("deciwatts integer", "deciwatts bigint"),
        ("ON devices (worker)", "ON devices (worker, key)"),
        ("< 4.999995", "< 5"),
        ("'time', 1000, true", "'time', 1000, false"),
        ("deciwatts / 120000", "deciwatts / 12000"),
        ("'8784 hours'", "'8760 hours'"),
    ],
)
def test_a_difference_is_noticed(plain_cluster, migrated, old, new):
    assert catalog_of(plain_cluster, SCHEMA_FILE.replace(old, new)) != migrated
