"""The peer to beat: DuckDB with a fixed schema, grouping by the server's own hash."""

import sys

import duckdb

QUERY = """
    SELECT attr.ns, attr.queryHash, count(*), sum(attr.durationMillis) AS total, max(attr.durationMillis)
    FROM read_ndjson(?, columns = {id: 'BIGINT', attr: 'STRUCT(ns VARCHAR, queryHash VARCHAR, durationMillis BIGINT)'},
                     ignore_errors = true)
    WHERE id = 51803
    GROUP BY ALL
    ORDER BY total DESC
"""

duckdb.execute("SET enable_progress_bar = false")
print(sum(row[2] for row in duckdb.execute(QUERY, [sys.argv[1]]).fetchall()))
