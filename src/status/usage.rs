//! Reads `top`: how many operations each collection had, and how long they took.

use std::collections::BTreeMap;

use bson::RawDocument;

use crate::model::Millis;
use crate::model::collections::{Activity, Busiest, is_application_data};
use crate::model::reply::Reply;

const BUSIEST_SHOWN: usize = 20;

/// The counters that are kept, as paths within a namespace's entry. Times are microseconds.
pub const COUNTERS: [&str; 11] = [
    "total/time",
    "total/count",
    "readLock/time",
    "writeLock/time",
    "commands/count",
    "commands/time",
    "getmore/count",
    "insert/count",
    "queries/count",
    "remove/count",
    "update/count",
];

pub type Counters = [Option<f64>; COUNTERS.len()];

#[derive(Debug)]
pub struct Top {
    measured: Millis,
    pub by_namespace: BTreeMap<String, Counters>,
}

impl Top {
    pub fn read(reply: &RawDocument, measured: Millis) -> Self {
        let entries = reply.section("totals").into_iter().flat_map(Reply::sections);
        // Old servers also list bare database names.
        let collections =
            entries.filter(|(name, _)| name.split_once('.').is_some_and(|(_, name)| !name.is_empty()));
        let counters =
            |(name, entry): (&str, &RawDocument)| (name.to_owned(), COUNTERS.map(|path| entry.number(path)));
        Self { measured, by_namespace: collections.map(counters).collect() }
    }

    /// Each namespace with the time spent in it since the server started, largest first.
    pub fn ranked(&self) -> Vec<(&str, &Counters)> {
        let mut ranked: Vec<_> =
            self.by_namespace.iter().map(|(name, counters)| (name.as_str(), counters)).collect();
        ranked.sort_by(|(_, left), (_, right)| right[0].unwrap_or(0.0).total_cmp(&left[0].unwrap_or(0.0)));
        ranked
    }

    /// Grows with each query and write, and each change of an index. Not with other commands, since measuring is one.
    pub fn work(&self, namespace: &str) -> Option<f64> {
        let counters = COUNTERS.iter().zip(self.by_namespace.get(namespace)?);
        let is_work =
            |path: &str| !["total/", "readLock/", "commands/"].iter().any(|all| path.starts_with(all));
        counters.filter(|(path, _)| is_work(path)).map(|(_, counter)| *counter).sum()
    }

    pub fn busiest_since(&self, earlier: &Self) -> Option<Busiest> {
        let over_ms = Some(self.measured - earlier.measured).filter(|span| *span > 0)?;
        let activity = |(namespace, counters): (&String, &Counters)| {
            // A collection that is new, or was dropped and made again, counts from nothing.
            let before = earlier.by_namespace.get(namespace).filter(|before| before[1] <= counters[1]);
            let per_ms = |index: usize| {
                Some(
                    (counters[index]? - before.and_then(|before| before[index]).unwrap_or(0.0)).max(0.0)
                        / over_ms as f64,
                )
            };
            Some(Activity {
                operations_per_second: per_ms(1).filter(|operations| *operations > 0.0)? * 1000.0,
                total_ms_per_second: per_ms(0)?,
                read_ms_per_second: per_ms(2)?,
                write_ms_per_second: per_ms(3)?,
                namespace: namespace.clone(),
            })
        };
        let real = self.by_namespace.iter().filter(|(namespace, _)| is_application_data(namespace));
        let mut collections: Vec<_> = real.filter_map(activity).collect();
        collections.sort_by(|left, right| right.total_ms_per_second.total_cmp(&left.total_ms_per_second));
        collections.truncate(BUSIEST_SHOWN);
        Some(Busiest { measured: self.measured, over_ms, collections })
    }
}
