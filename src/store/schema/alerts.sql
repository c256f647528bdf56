-- Each alert that fired, as the API gives it. It is written when its state or severity changes.
CREATE TABLE alerts (
    id TEXT NOT NULL,
    started INTEGER NOT NULL,
    resolved INTEGER,
    server TEXT NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (id, started)
) STRICT;
CREATE INDEX alerts_by_end ON alerts (resolved);

-- One row: what fires, what the sinks were told, and what the rules remember.
CREATE TABLE alert_memory (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    json TEXT NOT NULL
) STRICT;

CREATE TABLE silences (
    id TEXT PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;

-- What each sink has yet to accept, in order. A sink is known by its name: its address is a secret.
CREATE TABLE outbox (
    position INTEGER PRIMARY KEY,
    sink TEXT NOT NULL,
    queued INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;
