-- name: add_profiles
INSERT INTO worker_profiles AS old ({columns}) SELECT * FROM {rows} ORDER BY id
ON CONFLICT (id) DO UPDATE SET
    used_from = least(old.used_from, excluded.used_from), used_until = greatest(old.used_until, excluded.used_until),
    is_doomed = false
WHERE excluded.used_from < old.used_from OR excluded.used_until > old.used_until OR old.is_doomed;

-- name: add_devices
INSERT INTO devices ({columns}) SELECT * FROM {rows} ORDER BY id
ON CONFLICT DO NOTHING;

-- name: add_group_members
INSERT INTO device_groups ({columns}) SELECT * FROM {rows} ORDER BY id, position
ON CONFLICT DO NOTHING;
