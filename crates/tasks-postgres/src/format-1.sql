-- Format 1. `record`, `ledger`, `event`, `command` and `reply` are JSON. They are kept as text,
-- because jsonb refuses NUL. The other columns copy parts of them, for look-ups.

CREATE TABLE tasks.format (version integer NOT NULL);
INSERT INTO tasks.format VALUES (1);

CREATE TABLE tasks.records (
    id       text COLLATE "C" PRIMARY KEY,
    owner    text COLLATE "C" NOT NULL,
    kind     text NOT NULL,
    key      text COLLATE "C",
    pool     text COLLATE "C",
    -- Which of a worker's slots it needs.
    lane     integer NOT NULL,
    live     boolean NOT NULL,
    rank     bigint NOT NULL,
    revision bigint NOT NULL,
    status   text NOT NULL,
    noticed  boolean NOT NULL,
    runner   text COLLATE "C",
    after    text[] COLLATE "C" NOT NULL,
    -- Until then, one worker is about to take it and the others pass it by.
    reserved timestamptz,
    record   text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX records_by_owner ON tasks.records (owner, live, rank);
CREATE INDEX records_by_rank ON tasks.records (live, rank);
CREATE INDEX records_by_key ON tasks.records (key, owner) WHERE key IS NOT NULL;
CREATE INDEX records_by_runner ON tasks.records (runner) WHERE live AND runner IS NOT NULL;
CREATE INDEX records_noticed ON tasks.records (owner) WHERE noticed;
CREATE INDEX records_queued ON tasks.records (pool, lane, rank) WHERE live AND runner IS NULL;

CREATE TABLE tasks.owners (
    owner     text COLLATE "C" PRIMARY KEY,
    finished  bigint NOT NULL,
    log_bytes bigint NOT NULL,
    ledger    text NOT NULL
) WITH (fillfactor = 50);

CREATE TABLE tasks.events (
    task   text COLLATE "C",
    number bigint,
    event  text NOT NULL,
    PRIMARY KEY (task, number)
);

-- `stop` is the cursor after the last of `bytes`.
CREATE TABLE tasks.output (
    task  text COLLATE "C",
    stop  bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (task, stop)
);
-- Compression would cost the server more time than the write does.
ALTER TABLE tasks.output ALTER bytes SET STORAGE EXTERNAL;

-- A runner with no row here is dead.
CREATE TABLE tasks.runners (
    name    text COLLATE "C" PRIMARY KEY,
    expires timestamptz NOT NULL
);

-- One row for each recent write, by which a writer that lost its connection learns the result.
CREATE TABLE tasks.commits (
    token   bigint NOT NULL,
    expires timestamptz NOT NULL
);

-- Unlogged, which keeps typed input out of the WAL. Taking a command sets it to NULL.
CREATE UNLOGGED TABLE tasks.commands (
    id      bigint PRIMARY KEY,
    runner  text COLLATE "C" NOT NULL,
    task    text NOT NULL,
    command text,
    reply   text,
    expires timestamptz NOT NULL
);
CREATE INDEX commands_untaken ON tasks.commands (runner) WHERE command IS NOT NULL;
