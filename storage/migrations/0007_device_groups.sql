-- A row of `device_samples` can hold the readings of up to eight devices. Rows of one device stay as they are.
-- Which device each position of a row of `device_samples` stands for.
CREATE TABLE device_groups (
    id bigint,
    device_id bigint NOT NULL,
    position integer,
    vendor text COLLATE "C",
    model text COLLATE "C",
    PRIMARY KEY (id, position)
);

ALTER TABLE device_samples
    ADD allocated_0 boolean, ADD allocated_1 boolean, ADD allocated_2 boolean, ADD allocated_3 boolean,
    ADD allocated_4 boolean, ADD allocated_5 boolean, ADD allocated_6 boolean, ADD allocated_7 boolean,
    ADD load_0 real, ADD load_1 real, ADD load_2 real, ADD load_3 real,
    ADD load_4 real, ADD load_5 real, ADD load_6 real, ADD load_7 real,
    ADD temperature_0 real, ADD temperature_1 real, ADD temperature_2 real, ADD temperature_3 real,
    ADD temperature_4 real, ADD temperature_5 real, ADD temperature_6 real, ADD temperature_7 real,
    ADD deciwatts_0 integer, ADD deciwatts_1 integer, ADD deciwatts_2 integer, ADD deciwatts_3 integer,
    ADD deciwatts_4 integer, ADD deciwatts_5 integer, ADD deciwatts_6 integer, ADD deciwatts_7 integer,
    ADD memory_used_0 real, ADD memory_used_1 real, ADD memory_used_2 real, ADD memory_used_3 real,
    ADD memory_used_4 real, ADD memory_used_5 real, ADD memory_used_6 real, ADD memory_used_7 real,
    ADD memory_total_0 real, ADD memory_total_1 real, ADD memory_total_2 real, ADD memory_total_3 real,
    ADD memory_total_4 real, ADD memory_total_5 real, ADD memory_total_6 real, ADD memory_total_7 real,
    ADD exact bytea;

UPDATE series SET query = $$
SELECT time_bucket('5 minutes', time) AS time, pool, coalesce(g.device_id, s.device_id) AS device_id,
    max(coalesce(g.vendor, s.vendor)) AS vendor, max(coalesce(g.model, s.model)) AS model, min(holder) AS holder,
    avg(CASE position
        WHEN 0 THEN load_0 WHEN 1 THEN load_1 WHEN 2 THEN load_2 WHEN 3 THEN load_3
        WHEN 4 THEN load_4 WHEN 5 THEN load_5 WHEN 6 THEN load_6 WHEN 7 THEN load_7 ELSE load END)::real AS load,
    avg(CASE position
        WHEN 0 THEN load_0 WHEN 1 THEN load_1 WHEN 2 THEN load_2 WHEN 3 THEN load_3
        WHEN 4 THEN load_4 WHEN 5 THEN load_5 WHEN 6 THEN load_6 WHEN 7 THEN load_7 ELSE load END) < 4.999995 AS idle,
    coalesce(bool_or(CASE position
        WHEN 0 THEN allocated_0 WHEN 1 THEN allocated_1 WHEN 2 THEN allocated_2
        WHEN 3 THEN allocated_3 WHEN 4 THEN allocated_4 WHEN 5 THEN allocated_5
        WHEN 6 THEN allocated_6 WHEN 7 THEN allocated_7 ELSE memory_allocated > 0 OR attempt_id IS NOT NULL END),
        false) AS allocated,
    avg(CASE position
        WHEN 0 THEN memory_used_0 WHEN 1 THEN memory_used_1 WHEN 2 THEN memory_used_2
        WHEN 3 THEN memory_used_3 WHEN 4 THEN memory_used_4 WHEN 5 THEN memory_used_5
        WHEN 6 THEN memory_used_6 WHEN 7 THEN memory_used_7 ELSE memory_used END)::real AS memory_used,
    avg(coalesce(memory_total, CASE position
        WHEN 0 THEN memory_total_0 WHEN 1 THEN memory_total_1 WHEN 2 THEN memory_total_2
        WHEN 3 THEN memory_total_3 WHEN 4 THEN memory_total_4 WHEN 5 THEN memory_total_5
        WHEN 6 THEN memory_total_6 WHEN 7 THEN memory_total_7 END))::real AS memory_total,
    avg(CASE position
        WHEN 0 THEN deciwatts_0 WHEN 1 THEN deciwatts_1 WHEN 2 THEN deciwatts_2
        WHEN 3 THEN deciwatts_3 WHEN 4 THEN deciwatts_4 WHEN 5 THEN deciwatts_5
        WHEN 6 THEN deciwatts_6 WHEN 7 THEN deciwatts_7 ELSE deciwatts END)::real AS deciwatts,
    max(CASE position
        WHEN 0 THEN temperature_0 WHEN 1 THEN temperature_1 WHEN 2 THEN temperature_2
        WHEN 3 THEN temperature_3 WHEN 4 THEN temperature_4 WHEN 5 THEN temperature_5
        WHEN 6 THEN temperature_6 WHEN 7 THEN temperature_7 ELSE temperature END) AS max_temperature
FROM device_samples s LEFT JOIN device_groups g ON g.id = s.device_id
GROUP BY 1, 2, 3
HAVING count(worker_id) > 0$$
WHERE name = 'device_slots';

-- Reading one moment unpacks a whole batch, so a worker's batches are four hours long rather than a day.
UPDATE series SET rows_per_batch = 1000 WHERE name = 'worker_samples';
UPDATE series SET rows_per_batch = NULL WHERE name = 'device_samples';
-- A chunk is compressed only once it is over.
UPDATE series SET chunk = '1 day' WHERE name = 'frame_samples';

-- What a migration leaves to be done a day at a time, after its own commit.
CREATE TABLE backlog (
    aggregate text,
    day timestamptz,
    -- Whether the day's rows are moved from the aggregate's former self, rather than computed from its source.
    is_move boolean NOT NULL,
    PRIMARY KEY (aggregate, day)
);
