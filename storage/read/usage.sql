-- name: pending_lost_days
SELECT DISTINCT slot FROM pending_slots WHERE root = 'lost_slices' AND slot > $1 AND slot < $2;

-- name: usage
-- An amount is 0 if no attempt of its kind is in the step, and null if none of them knows it.
SELECT {keys} step,
    coalesce(sum(jobs), 0)::bigint, coalesce(sum(jobs) FILTER (WHERE failed), 0)::bigint,
    sum(wall_seconds) / 3600, sum(core_seconds) / 3600, sum(gpu_seconds) / 3600,
    CASE WHEN bool_or(failed) THEN sum(core_seconds) FILTER (WHERE failed) / 3600 ELSE 0 END,
    100 * sum(cpu_seconds) / nullif(sum(cpu_core_seconds), 0),
    CASE WHEN bool_or(open) THEN sum(open_core_seconds) / 3600 ELSE 0 END,
    CASE WHEN bool_or(open) THEN sum(open_gpu_seconds) / 3600 ELSE 0 END
FROM (
    SELECT {keys} width_bucket(begins, {edges}) AS step, jobs, outcome <> 'succeeded' AS failed,
        wall_seconds, core_seconds, gpu_seconds, cpu_seconds, cpu_core_seconds,
        false AS open, NULL::float8 AS open_core_seconds, NULL::float8 AS open_gpu_seconds
    FROM (
        SELECT pool, source, project, user_name, outcome, exit_code, time AS begins, {per_quarter}
        FROM usage_days WHERE {whole_days}
        UNION ALL
        SELECT pool, source, project, user_name, outcome, exit_code, time, {whole_hour}
        FROM usage_hours WHERE {broken_days} AND {whole_hours}
        UNION ALL
        SELECT pool, source, project, user_name, outcome, exit_code, begins, {per_quarter}
        FROM usage_hours, LATERAL (VALUES {quarters}) quarter (begins, {per_quarter})
        WHERE {broken_days} AND {broken_hours}
    ) finished
    WHERE begins >= {start} AND begins < {end} AND attempts > 0 AND {conditions}

    UNION ALL
    SELECT {keys} width_bucket(time, {edges}), NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, core_seconds, gpu_seconds
    FROM (SELECT *, 'lost' AS outcome, NULL::bigint AS exit_code FROM lost_days WHERE {whole_lost_days}) lost
    WHERE {conditions}

    UNION ALL
    SELECT {keys} step, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, seconds * cores, seconds * gpus
    FROM (
        SELECT pool, source, project, user_name, NULL::bigint AS exit_code, cores, gpus,
            CASE WHEN observed_at < {fresh_since} THEN 'lost' ELSE 'running' END AS outcome,
            greatest(since, {start}) AS since, least(until, {end}) AS until
        FROM unfinished_stretches WHERE booked IS NULL
        UNION ALL
        SELECT pool, source, project, user_name, NULL, cores, gpus, 'lost',
            greatest(since, {start}), least(until, {end})
        FROM lost_slices WHERE {broken_lost_days}
    ) open,
    generate_series(width_bucket(since, {edges}), width_bucket(until, {edges})) step,
    date_part('epoch', least(until, ({edges})[step + 1]) - greatest(since, ({edges})[step])) seconds
    WHERE since < until AND seconds > 0 AND {conditions}
) rows
GROUP BY {keys} step;
