-- What was reported. Ids are hashes of what they identify, so a writer never has to look one up.
-- Text is collated by code point, so that every server sorts and picks alike.

-- The engine in use, and how far back raw samples reach once retention is on.
CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    engine text,
    samples_since timestamptz
);
INSERT INTO installation DEFAULT VALUES;

-- Each worker and its latest sample. What is indexed changes once a day and pages start half empty, so updates
-- stay HOT. Every update renews `stamp` and `stamped_on`, by which servers find the changed rows.
CREATE TABLE workers (
    id bigint PRIMARY KEY,
    profile_id bigint NOT NULL,
    first_observed_at timestamptz NOT NULL,
    observed_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    last_received_at timestamptz NOT NULL,
    stamp xid8 NOT NULL DEFAULT pg_current_xact_id(),
    stamped_on date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date,
    pool text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    retired_at timestamptz[] NOT NULL DEFAULT '{}',
    -- The numbers of the latest sample, packed by storage/worker_rows.py. Null once all samples are deleted.
    sample bytea
) WITH (fillfactor = 50);
CREATE INDEX workers_by_day ON workers (stamped_on);

-- What seldom changes between a worker's samples. `devices` lists [key, uuid, pci_address, vendor, model].
CREATE TABLE worker_profiles (
    id bigint PRIMARY KEY,
    kind text NOT NULL,
    unified_memory boolean NOT NULL,
    labels jsonb NOT NULL,
    devices jsonb NOT NULL
);

CREATE TABLE devices (
    id bigint PRIMARY KEY,
    pool text COLLATE "C" NOT NULL,
    worker text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL
);
CREATE INDEX devices_by_worker ON devices (worker);

-- One row a report. Those of `ingest/devices` have the source 'readings' and no resources.
CREATE TABLE worker_samples (
    time timestamptz NOT NULL,
    worker_id bigint NOT NULL,
    profile_id bigint NOT NULL,
    pool text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    received_at timestamptz NOT NULL,
    state text NOT NULL,
    workers integer,
    cores_total float8, cores_allocated float8,
    cores_used float8, cores_available float8,
    memory_bytes_total float8, memory_bytes_allocated float8,
    memory_bytes_used float8, memory_bytes_available float8,
    disk_bytes_total float8, disk_bytes_allocated float8,
    disk_bytes_used float8, disk_bytes_available float8,
    gpus_total float8, gpus_allocated float8,
    gpus_used float8, gpus_available float8,
    gpu_memory_bytes_total float8, gpu_memory_bytes_allocated float8,
    gpu_memory_bytes_used float8, gpu_memory_bytes_available float8
);
CREATE UNIQUE INDEX worker_samples_identity ON worker_samples (worker_id, time);
CREATE INDEX worker_samples_by_time ON worker_samples (time);

-- A reading (with `worker_id`, its reporter) or a hold (with `attempt_id`, and `holder`: [project, user]).
-- It needs no key: a row is written only with a new worker sample or frame sample.
CREATE TABLE device_samples (
    time timestamptz NOT NULL,
    device_id bigint NOT NULL,
    worker_id bigint,
    pool text COLLATE "C" NOT NULL,
    vendor text COLLATE "C",
    model text COLLATE "C",
    load real,
    temperature real,
    deciwatts integer,
    memory_total float8,
    memory_allocated float8,
    memory_used float8,
    -- Null where it follows from the other three.
    memory_available float8,
    attempt_id uuid,
    holder text[] COLLATE "C"
);
CREATE INDEX device_samples_by_time ON device_samples (time);

CREATE TABLE queue_samples (
    time timestamptz NOT NULL,
    queue_id bigint NOT NULL,
    received_at timestamptz NOT NULL,
    pool text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    tasks_waiting integer,
    tasks_running integer,
    tasks_left integer,
    workers integer,
    cores float8,
    memory_bytes float8,
    disk_bytes float8,
    gpus float8,
    details jsonb NOT NULL
);
CREATE UNIQUE INDEX queue_samples_identity ON queue_samples (queue_id, time);
CREATE INDEX queue_samples_by_time ON queue_samples (time);

-- An attempt is open while `outcome` is null, and never changes after that.
CREATE TABLE attempts (
    id uuid PRIMARY KEY,
    filed_at timestamptz NOT NULL,
    first_observed_at timestamptz NOT NULL,
    observed_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    pool text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    source_id text NOT NULL,
    lineage uuid,
    worker text COLLATE "C",
    project text COLLATE "C",
    user_name text COLLATE "C",
    name text COLLATE "C",
    part text,
    outcome text COLLATE "C",
    exit_code bigint,
    started_at timestamptz,
    ended_at timestamptz,
    wall_seconds float8,
    cpu_seconds float8,
    cores float8,
    gpus float8,
    devices jsonb,
    peak_rss_bytes bigint,
    peak_gpu_memory_bytes bigint,
    details jsonb,
    -- How its samples described it, in case the completion that replaced that is deleted.
    while_open jsonb
);
CREATE INDEX attempts_newest ON attempts (filed_at, id);
CREATE INDEX attempts_by_pool ON attempts (pool, filed_at);
CREATE INDEX attempts_by_worker ON attempts (worker, filed_at);
CREATE INDEX attempts_by_project ON attempts (project, filed_at) WHERE project IS NOT NULL;
CREATE INDEX attempts_by_user ON attempts (user_name, filed_at) WHERE user_name IS NOT NULL;
CREATE INDEX attempts_open ON attempts (filed_at) WHERE outcome IS NULL;
CREATE INDEX attempts_by_lineage ON attempts (lineage) WHERE lineage IS NOT NULL;

-- Rust RQD revises a frame's start, and with it the attempt's id. An open attempt then gives way to the one
-- that began at about the same time and ran on, but not to a try that had ended before it began.
CREATE VIEW attempt_successors AS
SELECT early.id, late.id AS successor_id
FROM attempts early
JOIN attempts late ON late.lineage = early.lineage AND late.id <> early.id
WHERE early.outcome IS NULL
  AND coalesce(abs(extract(epoch FROM early.started_at - late.started_at)) <= 30, true)
  AND CASE
      WHEN late.outcome IS NULL THEN late.observed_at > early.observed_at
      ELSE coalesce(
          early.started_at <= late.started_at OR early.started_at < late.ended_at,
          early.observed_at <= greatest(late.ended_at, late.observed_at) + interval '1 minute')
  END;

CREATE VIEW distinct_attempts AS
SELECT * FROM attempts
WHERE outcome IS NOT NULL OR lineage IS NULL
   OR NOT EXISTS (SELECT FROM attempt_successors WHERE attempt_successors.id = attempts.id OFFSET 0);

CREATE TABLE frame_samples (
    time timestamptz NOT NULL,
    attempt_id uuid NOT NULL,
    received_at timestamptz NOT NULL,
    pool text COLLATE "C" NOT NULL,
    rss_bytes bigint,
    gpu_memory_bytes bigint
);
CREATE UNIQUE INDEX frame_samples_identity ON frame_samples (attempt_id, time);
CREATE INDEX frame_samples_by_time ON frame_samples (time);

-- A finished attempt, cut at UTC hours. `share_N` is the part of it in the hour's Nth quarter, null if none;
-- quarters make every time zone exact.
CREATE TABLE usage_slices (
    time timestamptz NOT NULL,
    attempt_id uuid NOT NULL,
    pool text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    project text COLLATE "C",
    user_name text COLLATE "C",
    outcome text COLLATE "C" NOT NULL,
    exit_code bigint,
    wall_seconds float8,
    cpu_seconds float8,
    cores float8,
    gpus float8,
    share_0 float8,
    share_1 float8,
    share_2 float8,
    share_3 float8,
    ending_quarter smallint
);
CREATE INDEX usage_slices_by_time ON usage_slices (time);

CREATE TABLE tokens (
    name text COLLATE "C" PRIMARY KEY,
    sha256 bytea NOT NULL UNIQUE,
    scope text NOT NULL CHECK (scope IN ('read', 'write', 'admin')),
    -- Null stands for every pool.
    pools text[],
    created_at timestamptz NOT NULL DEFAULT now()
);
