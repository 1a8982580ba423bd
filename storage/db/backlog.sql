-- name: add_days
INSERT INTO backlog SELECT DISTINCT $1::text, date_trunc('day', time, 'UTC'), $2::boolean FROM {table};

-- name: take_step
-- Moves go first, since the rest may be computed from them.
DELETE FROM backlog
WHERE (aggregate, day) = (SELECT aggregate, day FROM backlog ORDER BY is_move DESC, aggregate, day LIMIT 1)
RETURNING *;

-- name: has_moves
SELECT EXISTS (SELECT FROM backlog WHERE aggregate = $1 AND is_move);

-- name: steps_left
SELECT count(*) FROM backlog;
