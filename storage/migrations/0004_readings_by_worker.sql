-- The columnstore keeps a worker's devices together, in long batches. Every batch wastes about half a page, and
-- readings are only ever looked up by worker. Chunks that are compressed already keep their layout.
ALTER TABLE series ADD rows_per_batch integer;
UPDATE series SET segment_by = 'pool, worker_id', order_by = 'device_id, time', rows_per_batch = 32000
WHERE name = 'device_samples';
