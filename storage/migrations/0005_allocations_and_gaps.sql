-- Whether a reading's sender says that the device is allocated. If so, `memory_allocated` is above 0 too.
ALTER TABLE device_samples ADD allocated boolean;

-- One sample from a wrong clock must not stretch an open attempt over the years between it and the others. So each
-- sample reaches 366 days ahead, and usage counts only the stretches in which the reaches join up. A union does not
-- depend on the order of arrival, and outlasts the samples that retention drops.
CREATE FUNCTION longest_gap() RETURNS interval LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN interval '8784 hours';
CREATE FUNCTION reach_of(earliest timestamptz, latest timestamptz) RETURNS tstzmultirange
LANGUAGE sql STABLE PARALLEL SAFE RETURN tstzmultirange(tstzrange(earliest, latest + longest_gap(), '[]'));

-- Null where it is simply the reach of the first sample to the last, as it nearly always is.
ALTER TABLE attempts ADD reach tstzmultirange;

CREATE OR REPLACE VIEW distinct_attempts AS
SELECT * FROM attempts
WHERE outcome IS NOT NULL OR lineage IS NULL
   OR NOT EXISTS (SELECT FROM attempt_successors WHERE attempt_successors.id = attempts.id OFFSET 0);

-- The time before the start of the raw samples may have been sampled throughout, and is taken to have been.
UPDATE attempts SET reach = (
    SELECT coalesce(range_agg(reach_of(time, time)), '{}')
        + reach_of(first_observed_at, greatest(first_observed_at, least(observed_at, coalesce(samples_since, '-infinity'))))
    FROM frame_samples WHERE attempt_id = attempts.id AND pool = attempts.pool)
FROM installation
WHERE outcome IS NULL AND observed_at > first_observed_at + longest_gap();
