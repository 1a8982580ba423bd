-- name: note
WITH forgotten AS (
    DELETE FROM sizes WHERE hour < now() - interval '30 days'
)
INSERT INTO sizes VALUES (date_trunc('hour', now(), 'UTC'), pg_database_size(current_database()))
ON CONFLICT (hour) DO UPDATE SET bytes = excluded.bytes;

-- name: size
-- Compression and retention shrink the database once a day, so growth is taken from the same hour a day before.
-- If there is no such hour, the nearest stands in.
SELECT latest.bytes, ((latest.bytes - earlier.bytes) * 86400.0 / extract(epoch FROM latest.hour - earlier.hour))::bigint
FROM (SELECT) always
LEFT JOIN (SELECT * FROM sizes ORDER BY hour DESC LIMIT 1) latest ON true
LEFT JOIN LATERAL (
    SELECT * FROM sizes WHERE hour <= latest.hour - interval '2 hours'
    ORDER BY abs(extract(epoch FROM latest.hour - hour) - 86400), hour LIMIT 1
) earlier ON true;
