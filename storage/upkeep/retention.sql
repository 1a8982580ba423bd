-- name: samples_since
SELECT samples_since FROM installation;

-- name: move_start_of_samples
-- Never back, and never past a day with samples that the aggregates have yet to count.
UPDATE installation SET samples_since = greatest(samples_since, least($1, (
    SELECT date_bin('1 day', min(slot), '2000-01-03T00:00:00Z') FROM pending_slots
    WHERE root IN (SELECT name FROM series WHERE expires) AND slot >= coalesce(samples_since, '-infinity'))))
RETURNING samples_since;
