-- name: begin_snapshot
-- The settings fix how values are written, whatever the server's own are.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL statement_timeout = 0;
SET LOCAL DateStyle = 'ISO';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL TimeZone = 'UTC';
SET LOCAL extra_float_digits = 3;

-- name: tables
-- Found rather than listed, so that no later table can be forgotten. Migrations fill `migrations` and `series`.
-- `sizes` would say nothing of the database that a backup is restored to.
-- A transaction id means nothing on another server, so such a column takes its default there.
SELECT relname::text AS name, array_agg(attname::text ORDER BY attnum) AS columns
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE (relnamespace, relowner) = (SELECT relnamespace, relowner FROM pg_class WHERE oid = 'migrations'::regclass)
  AND (relkind = 'r' OR relname IN (SELECT name FROM series))
  AND relname NOT IN ('migrations', 'series', 'sizes')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e')
  AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND atttypid <> 'xid8'::regtype
GROUP BY pg_class.oid, relname
ORDER BY pg_class.oid;

-- name: any_relation
SELECT format('%s %I', CASE WHEN relkind IN ('v', 'm') THEN 'the view' ELSE 'the table' END, relname)
FROM pg_class
WHERE relkind IN ('r', 'p', 'v', 'm') AND relnamespace::regnamespace::text = quote_ident(current_schema())
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e')
ORDER BY oid
LIMIT 1;

-- name: name_parts
SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE pg_class.oid = $1::text::regclass;

-- name: sequence_settings
SELECT format('SELECT setval(%L, max(%I)) FROM %s',
    pg_get_serial_sequence(attrelid::regclass::text, attname), attname, attrelid::regclass)
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE attidentity <> '' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'migrations'::regclass);
