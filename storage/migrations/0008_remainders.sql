-- If so, an `available` that is null while its total is known is what the other three amounts leave.
ALTER TABLE worker_samples ADD omits_remainders boolean;

UPDATE series SET query = $$
SELECT time_bucket('5 minutes', time) AS time, pool, source, worker_id,
    avg(workers::float8) AS workers,
    avg(cores_total) AS cores_total, avg(cores_allocated) AS cores_allocated,
    avg(cores_used) AS cores_used,
    avg(coalesce(cores_available, CASE WHEN omits_remainders AND cores_total IS NOT NULL
        THEN greatest(cores_total - coalesce(cores_allocated, cores_used, 0), 0) END)) AS cores_available,
    avg(memory_bytes_total) AS memory_bytes_total, avg(memory_bytes_allocated) AS memory_bytes_allocated,
    avg(memory_bytes_used) AS memory_bytes_used,
    avg(coalesce(memory_bytes_available, CASE WHEN omits_remainders AND memory_bytes_total IS NOT NULL
        THEN greatest(memory_bytes_total - coalesce(memory_bytes_allocated, memory_bytes_used, 0), 0) END)) AS memory_bytes_available,
    avg(disk_bytes_total) AS disk_bytes_total, avg(disk_bytes_allocated) AS disk_bytes_allocated,
    avg(disk_bytes_used) AS disk_bytes_used,
    avg(coalesce(disk_bytes_available, CASE WHEN omits_remainders AND disk_bytes_total IS NOT NULL
        THEN greatest(disk_bytes_total - coalesce(disk_bytes_allocated, disk_bytes_used, 0), 0) END)) AS disk_bytes_available,
    avg(gpus_total) AS gpus_total, avg(gpus_allocated) AS gpus_allocated,
    avg(gpus_used) AS gpus_used,
    avg(coalesce(gpus_available, CASE WHEN omits_remainders AND gpus_total IS NOT NULL
        THEN greatest(gpus_total - coalesce(gpus_allocated, gpus_used, 0), 0) END)) AS gpus_available,
    avg(gpu_memory_bytes_total) AS gpu_memory_bytes_total, avg(gpu_memory_bytes_allocated) AS gpu_memory_bytes_allocated,
    avg(gpu_memory_bytes_used) AS gpu_memory_bytes_used,
    avg(coalesce(gpu_memory_bytes_available, CASE WHEN omits_remainders AND gpu_memory_bytes_total IS NOT NULL
        THEN greatest(gpu_memory_bytes_total - coalesce(gpu_memory_bytes_allocated, gpu_memory_bytes_used, 0), 0) END)) AS gpu_memory_bytes_available,
    max(gpus_total) AS most_gpus
FROM worker_samples
WHERE state <> 'offline' AND source <> 'readings'
GROUP BY 1, 2, 3, 4$$
WHERE name = 'worker_slots';
