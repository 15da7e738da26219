-- Format 1. `record`, `ledger` and `event` are JSON. The other columns copy parts of it, for look-ups.

CREATE TABLE tasks (
    id       TEXT NOT NULL UNIQUE,
    owner    TEXT NOT NULL,
    live     INTEGER NOT NULL,
    rank     INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    status   TEXT NOT NULL,
    noticed  INTEGER NOT NULL,
    key      TEXT,
    runner   TEXT,
    record   TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_owner ON tasks (owner, live, rank);
CREATE INDEX tasks_by_rank ON tasks (live, rank);
CREATE INDEX tasks_noticed ON tasks (owner) WHERE noticed;
CREATE INDEX tasks_by_key ON tasks (owner, key) WHERE key IS NOT NULL;

CREATE TABLE owners (
    owner     TEXT PRIMARY KEY,
    finished  INTEGER NOT NULL,
    log_bytes INTEGER NOT NULL,
    ledger    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    task   TEXT NOT NULL,
    number INTEGER NOT NULL,
    event  TEXT NOT NULL,
    PRIMARY KEY (task, number)
) STRICT, WITHOUT ROWID;

-- The processes to wake when an owner's tasks change.
CREATE TABLE listeners (
    owner  TEXT NOT NULL,
    runner TEXT NOT NULL,
    PRIMARY KEY (owner, runner)
) STRICT, WITHOUT ROWID;
