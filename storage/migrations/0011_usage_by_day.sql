-- The stretches of time that an open attempt counts for in usage.
CREATE VIEW unfinished_stretches AS
SELECT id, booked, observed_at, pool, source, project, user_name, cores, gpus,
    greatest(lower(stretch), filed_at) AS since, upper(stretch) - longest_gap() AS until
FROM distinct_attempts,
    unnest(coalesce(reach, reach_of(first_observed_at, observed_at)) + reach_of(filed_at, filed_at)) stretch
WHERE outcome IS NULL AND filed_at < observed_at;

-- Those stretches of the attempts that have long been lost, cut at UTC days. See storage/upkeep/booking.py.
CREATE TABLE lost_slices (
    time timestamptz NOT NULL,
    attempt_id uuid NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    pool text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    project text COLLATE "C",
    user_name text COLLATE "C",
    cores float8,
    gpus float8
);
CREATE INDEX lost_slices_by_time ON lost_slices (time);

CREATE FUNCTION sum_known(a float8, b float8, c float8, d float8) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN num_nonnulls(a, b, c, d) > 0 THEN coalesce(a, 0) + coalesce(b, 0) + coalesce(c, 0) + coalesce(d, 0) END;

INSERT INTO series (position, name, root, chunk, segment_by, order_by, rows_per_batch, expires) VALUES
    (6, 'lost_slices', 'lost_slices', '180 days', 'pool', 'time', NULL, false);

INSERT INTO series (position, name, root, source, bucket, chunk, segment_by, order_by, index_on, expires, query) VALUES
    (42, 'usage_days', 'usage_slices', 'usage_hours', '1 day', '720 days', 'pool', 'time', NULL, false, $$
SELECT time_bucket('1 day', time) AS time, pool, source, project, user_name, outcome, exit_code,
    (sum(attempts_0) + sum(attempts_1) + sum(attempts_2) + sum(attempts_3))::bigint AS attempts,
    (sum(jobs_0) + sum(jobs_1) + sum(jobs_2) + sum(jobs_3))::bigint AS jobs,
    sum_known(
        sum(wall_seconds_0), sum(wall_seconds_1), sum(wall_seconds_2), sum(wall_seconds_3)) AS wall_seconds,
    sum_known(
        sum(core_seconds_0), sum(core_seconds_1), sum(core_seconds_2), sum(core_seconds_3)) AS core_seconds,
    sum_known(sum(gpu_seconds_0), sum(gpu_seconds_1), sum(gpu_seconds_2), sum(gpu_seconds_3)) AS gpu_seconds,
    sum_known(sum(cpu_seconds_0), sum(cpu_seconds_1), sum(cpu_seconds_2), sum(cpu_seconds_3)) AS cpu_seconds,
    sum_known(
        sum(cpu_core_seconds_0), sum(cpu_core_seconds_1), sum(cpu_core_seconds_2), sum(cpu_core_seconds_3)) AS cpu_core_seconds
FROM usage_hours
GROUP BY 1, 2, 3, 4, 5, 6, 7$$),
    (51, 'lost_days', 'lost_slices', 'lost_slices', '1 day', '720 days', 'pool', 'time', NULL, false, $$
SELECT time_bucket('1 day', time) AS time, pool, source, project, user_name,
    sum(date_part('epoch', until - since) * cores) AS core_seconds,
    sum(date_part('epoch', until - since) * gpus) AS gpu_seconds
FROM lost_slices
GROUP BY 1, 2, 3, 4, 5$$);
