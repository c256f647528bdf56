//! Reads `$queryStats`, whose entries only ever grow, into what each query ran since the last reading.

use bson::{DateTime, RawBsonRef, RawDocument, RawDocumentBuf, rawdoc};
use foldhash::{HashMap, HashSet};

use super::query_key::query_key;
use crate::analysis::slowlog::RunningReader;
use crate::model::reply::Reply;
use crate::model::runs::{QueryKey, RunTable, Runs};
use crate::model::shape::Tier;
use crate::model::{APP_NAME, Millis};

/// Of one reply, the heaviest. With the longest shape, that fits one batch.
const MAX_ENTRIES: usize = 1000;
const MAX_SHAPE_BYTES: i32 = 8192;
const MAX_REMEMBERED: usize = 10_000;
/// An entry's time is taken a moment before the entry can be read.
const OVERLAP_MS: Millis = 1000;

/// Which queries a server records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recording {
    None,
    Some,
    All,
}

impl Recording {
    pub fn command() -> RawDocumentBuf {
        rawdoc! { "getParameter": 1, "internalQueryStatsRateLimit": 1, "internalQueryStatsSampleRate": 1 }
    }

    /// A sample rate, where there is one, overrides the limit.
    pub fn read(reply: &RawDocument) -> Self {
        let rate = reply.number("internalQueryStatsSampleRate").unwrap_or(0.0);
        match reply.integer("internalQueryStatsRateLimit").unwrap_or(0) {
            _ if rate >= 1.0 => Self::All,
            _ if rate > 0.0 => Self::Some,
            ..0 => Self::All,
            0 => Self::None,
            1.. => Self::Some,
        }
    }
}

struct Entry {
    key: Option<QueryKey>,
    first_seen: Option<Millis>,
    runs: Runs,
}

pub struct QueryStatsReader {
    shapes: RunningReader,
    /// By the server's hash, which also tells clients and options apart.
    entries: HashMap<String, Entry>,
    /// By the server's clock. None before the first reading.
    since: Option<Millis>,
}

impl QueryStatsReader {
    pub fn new(tier: Tier) -> Self {
        Self { shapes: RunningReader::new(tier, true), entries: HashMap::default(), since: None }
    }

    pub fn command(&self) -> RawDocumentBuf {
        let figure = |name: &str, section: &str| {
            // Later servers put some figures in sections.
            rawdoc! { "$ifNull": [format!("$metrics.{name}"), format!("$metrics.{section}.{name}")] }
        };
        rawdoc! {
            "aggregate": 1,
            "pipeline": [
                { "$queryStats": {} },
                { "$match": {
                    "metrics.latestSeenTimestamp": { "$gte": DateTime::from_millis(self.since.unwrap_or(0)) },
                } },
                { "$match": {
                    "key.client.application.name": { "$ne": APP_NAME },
                    "key.queryShape.command": { "$in": ["find", "aggregate", "count", "distinct"] },
                    "$expr": { "$lte": [{ "$bsonSize": "$key.queryShape" }, MAX_SHAPE_BYTES] },
                } },
                { "$project": {
                    "keyHash": 1,
                    "asOf": 1,
                    "shape": "$key.queryShape",
                    "first": "$metrics.firstSeenTimestamp",
                    "count": "$metrics.execCount",
                    "cursorMicros": "$metrics.totalExecMicros.sum",
                    "micros": figure("firstResponseExecMicros.sum", "cursor"),
                    "documents": figure("docsExamined.sum", "queryExec"),
                    "keys": figure("keysExamined.sum", "queryExec"),
                    "returned": figure("docsReturned.sum", "queryExec"),
                    "sorts": figure("hasSortStage.true", "queryPlanner"),
                } },
                { "$sort": { "cursorMicros": -1 } },
                { "$limit": MAX_ENTRIES as i32 },
            ],
            "cursor": { "batchSize": MAX_ENTRIES as i32 + 1 },
        }
    }

    /// What grew in the `elapsed_ms` since the last reading. The first only learns where each entry stands.
    pub fn read(&mut self, reply: &RawDocument, recording: Recording, elapsed_ms: u64) -> RunTable {
        let listed = Vec::from_iter(reply.documents("cursor/firstBatch"));
        let is_cut = listed.len() >= MAX_ENTRIES;
        let (mut table, mut unsure) = (RunTable::default(), HashSet::default());
        let mut fresh = HashMap::default();
        for document in &listed {
            let Some(hash) = document.text("keyHash") else { continue };
            let (earlier, first_seen, runs) =
                (self.entries.remove(hash), document.time("first"), runs(document));
            let key = earlier.as_ref().map_or_else(|| self.key(document), |earlier| earlier.key);
            fresh.insert(hash.to_owned(), Entry { key, first_seen, runs });
            let Some((key, since)) = key.zip(self.since) else { continue };
            let grown = match earlier {
                Some(earlier) if earlier.first_seen == first_seen => runs.since(earlier.runs),
                None if first_seen >= Some(since) => runs,
                // It was evicted and began anew, or was never heavy enough to be read.
                _ => {
                    unsure.insert(key);
                    continue;
                }
            };
            if grown.count > 0 {
                table.rows.entry(key).or_default().merge(grown);
            }
        }
        // An entry that was left out may have grown, and must not bring that to a later reading.
        if is_cut || self.entries.len() > MAX_REMEMBERED {
            self.entries.clear();
        }
        self.entries.extend(fresh);
        if recording != Recording::All || (is_cut && self.since.is_some()) {
            table.add_gap(|_| false);
        } else if !unsure.is_empty() {
            table.add_gap(|key| !unsure.contains(&key));
        }
        table.counted_ms = self.since.map_or(0, |_| elapsed_ms);
        let read_at = listed.iter().filter_map(|document| document.time("asOf")).min();
        self.since = read_at.map(|time| time - OVERLAP_MS).or(self.since).or(Some(0));
        table
    }

    /// Writes the entry as a running command, so that it goes through the code that shapes those.
    fn key(&mut self, entry: &RawDocument) -> Option<QueryKey> {
        let shape = entry.section("shape")?;
        let (database, collection) = (shape.text("cmdNs/db")?, shape.text("cmdNs/coll")?);
        // Such a list may hold regular expressions, whose kinds are not told.
        let is_vague = |kind: &[u8]| shape.as_bytes().windows(kind.len()).any(|bytes| bytes == kind);
        if is_vague(b"?array<?regex>") || is_vague(b"?array<>") {
            return None;
        }
        let mut command = RawDocumentBuf::new();
        command.append(
            <&bson::raw::CStr>::try_from(shape.text("command")?).ok()?,
            RawBsonRef::String(collection),
        );
        for element in shape.iter_elements() {
            let element = element.ok()?;
            if !matches!(element.key().as_str(), "cmdNs" | "command") {
                command.append(element.key(), element.value().ok()?);
            }
        }
        let running =
            rawdoc! { "op": "command", "ns": format!("{database}.{collection}"), "command": command };
        query_key(&self.shapes.read(&running)?.0.shape)
    }
}

fn runs(entry: &RawDocument) -> Runs {
    let [count, micros, cursor_micros, documents, keys, returned, sorts] =
        ["count", "micros", "cursorMicros", "documents", "keys", "returned", "sorts"]
            .map(|name| entry.number(name).unwrap_or(0.0) as u64);
    Runs { count, micros, cursor_micros, documents, keys, returned, sorts, gaps_spared: 0 }
}

#[cfg(test)]
mod tests;
