-- Questions by worker or label read an hour of a worker, and not each slot of each of its devices.
INSERT INTO series (position, name, root, source, bucket, chunk, segment_by, order_by, index_on, expires, query) VALUES
    (14, 'worker_hours', 'worker_samples', 'worker_slots', '1 hour', '30 days', 'pool, source', 'time, worker_id', 'worker_id, time', false, $$
SELECT time_bucket('1 hour', time) AS time, pool, source, worker_id,
    sum(workers) AS workers,
    sum(cores_total) AS cores_total, sum(cores_allocated) AS cores_allocated,
    sum(cores_used) AS cores_used, sum(cores_available) AS cores_available,
    sum(memory_bytes_total) AS memory_bytes_total, sum(memory_bytes_allocated) AS memory_bytes_allocated,
    sum(memory_bytes_used) AS memory_bytes_used, sum(memory_bytes_available) AS memory_bytes_available,
    sum(disk_bytes_total) AS disk_bytes_total, sum(disk_bytes_allocated) AS disk_bytes_allocated,
    sum(disk_bytes_used) AS disk_bytes_used, sum(disk_bytes_available) AS disk_bytes_available,
    sum(gpus_total) AS gpus_total, sum(gpus_allocated) AS gpus_allocated,
    sum(gpus_used) AS gpus_used, sum(gpus_available) AS gpus_available,
    sum(gpu_memory_bytes_total) AS gpu_memory_bytes_total, sum(gpu_memory_bytes_allocated) AS gpu_memory_bytes_allocated,
    sum(gpu_memory_bytes_used) AS gpu_memory_bytes_used, sum(gpu_memory_bytes_available) AS gpu_memory_bytes_available
FROM worker_slots
GROUP BY 1, 2, 3, 4$$),
    (24, 'worker_gpu_hours', 'device_samples', 'device_slots', '1 hour', '30 days', 'pool', 'time, worker', 'worker, time', false, $$
SELECT time_bucket('1 hour', time) AS time, s.pool, worker, vendor, model,
    holder[1] AS project, holder[2] AS user_name,
    count(*) AS slots, count(load) AS measured_slots, sum(load::float8) AS load,
    count(*) FILTER (WHERE idle) AS idle_slots,
    count(*) FILTER (WHERE allocated) AS allocated_slots,
    count(*) FILTER (WHERE idle AND allocated) AS idle_allocated_slots,
    sum(memory_used::float8) FILTER (WHERE memory_total IS NOT NULL) AS memory_used,
    sum(memory_total::float8) FILTER (WHERE memory_used IS NOT NULL) AS memory_total,
    sum(deciwatts::float8) AS deciwatts, max(max_temperature) AS max_temperature
FROM device_slots s JOIN devices d ON d.id = s.device_id
GROUP BY 1, 2, 3, 4, 5, 6, 7$$);
