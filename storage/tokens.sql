-- name: create
INSERT INTO tokens (name, sha256, scope, pools) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING true;

-- name: list
SELECT name, sha256, scope, pools, created_at FROM tokens ORDER BY name;

-- name: revoke
DELETE FROM tokens WHERE name = $1 RETURNING true;
