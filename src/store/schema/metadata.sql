-- Each version of something that a server has: its state, its set, a collection's indexes or its size.
CREATE TABLE metadata (
    server INTEGER NOT NULL,
    subject TEXT NOT NULL,
    -- A database or a namespace. Empty where the server has only one of the subject.
    key TEXT NOT NULL,
    since INTEGER NOT NULL,
    -- NULL for the version in force.
    until INTEGER,
    -- NULL marks that it is gone.
    data BLOB
) STRICT;
CREATE INDEX metadata_by_key ON metadata (server, subject, key, since);
CREATE UNIQUE INDEX metadata_in_force ON metadata (server, subject, key) WHERE until IS NULL;
CREATE INDEX metadata_by_end ON metadata (until, server) WHERE until IS NOT NULL;

-- What belongs to no one server: `topology` and `settings`.
CREATE TABLE documents (
    name TEXT PRIMARY KEY,
    json TEXT NOT NULL
) STRICT, WITHOUT ROWID;
