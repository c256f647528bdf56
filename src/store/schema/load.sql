-- Windows of load. A row holds one, but those of a minute where they are narrower than that.
CREATE TABLE load (
    server INTEGER NOT NULL,
    width INTEGER NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (server, width, start)
) STRICT;
