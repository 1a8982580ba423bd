-- Whole days that hold all of an attempt's samples. Null, for unknown, in those that are stored already.
ALTER TABLE attempts ADD sampled tstzrange;
ALTER TABLE attempts ALTER sampled SET DEFAULT 'empty';
ALTER TABLE attempts ADD booked tstzrange;

CREATE INDEX attempts_by_name ON attempts (name, filed_at) WHERE name IS NOT NULL;
CREATE INDEX attempts_by_source ON attempts (source, filed_at);
CREATE INDEX attempts_by_outcome ON attempts (outcome, filed_at) WHERE outcome <> 'succeeded';
CREATE INDEX attempts_unbooked ON attempts (filed_at) WHERE outcome IS NULL AND booked IS NULL;

-- The attempts that were sampled lately. Where `is_ahead`, the times and peaks here are newer than those in `attempts`.
-- Only the key is indexed and pages start half empty, so updates stay HOT.
CREATE TABLE sightings (
    id uuid PRIMARY KEY,
    -- A hash of the latest sample's day and of how it described the attempt. Null matches no sample.
    description bigint,
    first_observed_at timestamptz NOT NULL,
    observed_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    peak_rss_bytes bigint,
    peak_gpu_memory_bytes bigint,
    is_ahead boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);

-- Its caller holds the locks of these sightings.
CREATE FUNCTION catch_up_with_sightings(ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE attempts a SET (observed_at, received_at, peak_rss_bytes, peak_gpu_memory_bytes) =
        (s.observed_at, s.received_at, s.peak_rss_bytes, s.peak_gpu_memory_bytes)
    FROM sightings s WHERE s.id = ANY(ids) AND s.is_ahead AND a.id = s.id AND a.outcome IS NULL;
END $$;

CREATE VIEW current_attempts AS
SELECT a.id, filed_at, a.first_observed_at, coalesce(s.observed_at, a.observed_at) AS observed_at,
    coalesce(s.received_at, a.received_at) AS received_at,
    pool, source, source_id, lineage, worker, project, user_name, name, part, outcome, exit_code,
    started_at, ended_at, wall_seconds, cpu_seconds, cores, gpus, devices,
    coalesce(s.peak_rss_bytes, a.peak_rss_bytes) AS peak_rss_bytes,
    coalesce(s.peak_gpu_memory_bytes, a.peak_gpu_memory_bytes) AS peak_gpu_memory_bytes,
    details, while_open, reach, sampled, booked
FROM attempts a LEFT JOIN sightings s ON s.id = a.id AND s.is_ahead AND a.outcome IS NULL;

-- Rust RQD revises a frame's start, and with it the attempt's id. An open attempt then gives way to the one
-- that began at about the same time and ran on, but not to a try that had ended before it began.
CREATE OR REPLACE VIEW attempt_successors AS
SELECT early.id, late.id AS successor_id
FROM current_attempts early
JOIN current_attempts late ON late.lineage = early.lineage AND late.id <> early.id
WHERE early.outcome IS NULL
  AND coalesce(abs(extract(epoch FROM early.started_at - late.started_at)) <= 30, true)
  AND CASE
      WHEN late.outcome IS NULL THEN late.observed_at > early.observed_at
      ELSE coalesce(
          early.started_at <= late.started_at OR early.started_at < late.ended_at,
          early.observed_at <= greatest(late.ended_at, late.observed_at) + interval '1 minute')
  END;

CREATE OR REPLACE VIEW distinct_attempts AS
SELECT * FROM current_attempts a
WHERE outcome IS NOT NULL OR lineage IS NULL
   OR NOT EXISTS (SELECT FROM attempt_successors WHERE attempt_successors.id = a.id OFFSET 0);
