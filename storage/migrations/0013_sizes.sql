-- The size of the database in each hour of the last weeks.
CREATE TABLE sizes (
    hour timestamptz PRIMARY KEY,
    bytes bigint NOT NULL
);
