-- name: retire
UPDATE workers SET retired_at = retired_at || $3::timestamptz,
    stamp = DEFAULT, stamped_on = DEFAULT
WHERE id IN (SELECT id FROM workers WHERE pool = $1 AND name = $2 AND sample IS NOT NULL ORDER BY id FOR UPDATE)
  AND ($4::text[] IS NULL OR source = ANY($4))
RETURNING source;
