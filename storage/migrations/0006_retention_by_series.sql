-- Each series says whether retention drops its old rows. There is no default, so that a new one has to say.
ALTER TABLE series ADD expires boolean;
UPDATE series SET expires = name IN ('worker_samples', 'device_samples', 'queue_samples', 'frame_samples');
ALTER TABLE series ALTER expires SET NOT NULL, ADD CHECK (NOT (expires AND query IS NOT NULL));
