-- name: is_served
SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'fleetgauge');

-- name: kind_of
-- A continuous aggregate is a view in the catalog, and a materialized view in DDL.
SELECT CASE relkind WHEN 'v' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END FROM pg_class WHERE oid = $1::text::regclass;

-- name: shared_columns
SELECT quote_ident(attname) FROM pg_attribute
WHERE attrelid IN ($1::text::regclass, $2::text::regclass) AND attnum > 0 AND NOT attisdropped
GROUP BY attname HAVING count(*) = 2;

-- name: views_on
-- Replacing a view keeps its owner, grants, comments and dependents, but not its options.
SELECT format('CREATE OR REPLACE VIEW %s %s AS %s',
    oid::regclass, 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid))
FROM pg_class
WHERE relkind = 'v' AND oid <> ALL($1::text[]::regclass[])
  AND relnamespace::regnamespace::text <> '_timescaledb_internal'
  AND oid IN (
    SELECT ev_class FROM pg_rewrite JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY($1::text[]::regclass[]));

-- name: grants_on
SELECT format('GRANT %s ON %s TO %s %s', privilege_type, oid::regclass,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
FROM pg_class, aclexplode(relacl)
WHERE oid = ANY($1::text[]::regclass[]) AND grantee <> relowner;
