-- Every sample with a profile lies between its two times. Those that are stored already may be of any day so far.
ALTER TABLE worker_profiles
    ADD used_from timestamptz NOT NULL DEFAULT '1999-01-01Z',
    ADD used_until timestamptz NOT NULL DEFAULT now() + interval '1 hour',
    ADD is_doomed boolean NOT NULL DEFAULT false;
ALTER TABLE worker_profiles ALTER used_from DROP DEFAULT, ALTER used_until DROP DEFAULT;
