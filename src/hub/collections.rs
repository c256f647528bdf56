//! The latest measurements of one server's databases and collections.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::analysis::status::usage::{TIME, Top};
use crate::model::Millis;
use crate::model::collections::{Busiest, CollectionStats, CollectionsView, DatabaseStats, Growth, Sizes};
use crate::model::server::ServerName;

/// Growth is measured against a baseline between one and two of these old, once there is one.
const GROWTH_SPAN_MS: Millis = 3_600_000;
/// How long a walk passes over a collection in which `top` has seen no work.
const UNTOUCHED_FOR_MS: Millis = 10 * 60_000;

#[derive(Default)]
pub struct Collections {
    pub top: Option<Arc<Top>>,
    busiest: Option<Busiest>,
    databases: BTreeMap<String, (DatabaseStats, Baselines)>,
    collections: BTreeMap<String, (CollectionStats, Baselines)>,
    /// [`Top::work`] in each collection when the last walk was planned.
    work: HashMap<String, f64>,
    listed: Option<usize>,
}

/// Two earlier measurements, the older first.
#[derive(Clone, Copy)]
struct Baselines([(Millis, Sizes); 2]);

impl Baselines {
    /// Fills in the growth of `sizes`, and gives the baselines to keep with them.
    fn advance(known: Option<Self>, measured: Millis, sizes: &mut Sizes) -> Self {
        let Some(Self([mut older, mut newer])) = known else { return Self([(measured, *sizes); 2]) };
        if measured - newer.0 >= GROWTH_SPAN_MS {
            (older, newer) = (newer, (measured, *sizes));
        }
        let (since, before) = older;
        let change = |now: Option<f64>, before: Option<f64>| Some(now? - before?);
        let changes =
            change(sizes.documents, before.documents).zip(change(sizes.data_bytes, before.data_bytes));
        sizes.growth = changes.map(|(documents, data_bytes)| Growth { since, documents, data_bytes });
        Self([older, newer])
    }
}

impl Collections {
    pub fn set_top(&mut self, top: Option<Arc<Top>>, busiest: Option<Busiest>) {
        (self.top, self.busiest) = (top, busiest);
    }

    pub fn keep_databases(&mut self, names: &[String]) {
        let names: HashSet<_> = names.iter().collect();
        self.databases.retain(|name, _| names.contains(name));
    }

    pub fn set_database(&mut self, mut stats: DatabaseStats) {
        let known = self.databases.get(&stats.name).map(|(_, baselines)| *baselines);
        let baselines = Baselines::advance(known, stats.measured, &mut stats.sizes);
        self.databases.insert(stats.name.clone(), (stats, baselines));
    }

    pub fn set_collection(&mut self, mut stats: CollectionStats) {
        let known = self.collections.get(&stats.namespace).map(|(_, baselines)| *baselines);
        let baselines = Baselines::advance(known, stats.measured, &mut stats.sizes);
        self.collections.insert(stats.namespace.clone(), (stats, baselines));
    }

    /// The collections of one database that `top` lists or that were measured before.
    pub fn known_in(&self, database: &str) -> Vec<String> {
        let prefix = format!("{database}.");
        let namespaces =
            self.top.iter().flat_map(|top| top.by_namespace.keys()).chain(self.collections.keys());
        let names: HashSet<_> = namespaces.filter_map(|namespace| namespace.strip_prefix(&prefix)).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// Forgets what no longer exists, and gives the collections to measure. The most used come first: a long walk
    /// takes many minutes.
    pub fn plan_walk(&mut self, mut namespaces: Vec<String>, now: Millis) -> Vec<String> {
        let existing: HashSet<_> = namespaces.iter().collect();
        self.collections.retain(|namespace, _| existing.contains(namespace));
        self.listed = Some(namespaces.len());
        let before = std::mem::take(&mut self.work);
        if let Some(top) = &self.top {
            // `top` lists no collection that has not been used since the server started.
            let work = |namespace: &String| (namespace.clone(), top.work(namespace).unwrap_or(0.0));
            self.work = namespaces.iter().map(work).collect();
            namespaces.retain(|namespace| {
                let measured = self.collections.get(namespace).map(|(stats, _)| stats.measured);
                measured.is_none_or(|measured| now - measured >= UNTOUCHED_FOR_MS)
                    || before.get(namespace) != self.work.get(namespace)
            });
            let time_spent =
                |namespace: &String| top.by_namespace.get(namespace).and_then(|counters| counters[TIME]);
            namespaces.sort_by_cached_key(|namespace| {
                std::cmp::Reverse(time_spent(namespace).unwrap_or(0.0) as u64)
            });
        }
        namespaces
    }

    /// Whether every collection has been measured.
    pub(super) fn is_walked(&self) -> bool {
        self.listed.is_some_and(|listed| self.collections.len() >= listed)
    }

    pub(super) fn index_bytes(&self, namespace: &str, name: &str) -> Option<f64> {
        self.collections.get(namespace)?.0.indexes.iter().find(|index| index.name == name)?.bytes
    }

    /// Used and total bytes of the fullest file system, among the databases measured since a time.
    pub(super) fn fullest_disk(&self, since: Millis) -> Option<(f64, f64)> {
        let fresh = self.databases.values().map(|(stats, _)| stats).filter(|stats| stats.measured >= since);
        let disks = fresh.filter_map(|stats| stats.filesystem_used_bytes.zip(stats.filesystem_total_bytes));
        disks.max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)))
    }

    pub fn largest_databases(&self, limit: usize) -> Vec<&DatabaseStats> {
        largest(self.databases.values().map(|(stats, _)| (&stats.sizes, stats)), limit)
    }

    pub fn largest_collections(&self, limit: usize) -> Vec<&CollectionStats> {
        largest(self.collections.values().map(|(stats, _)| (&stats.sizes, stats)), limit)
    }

    pub fn view(&self, server: ServerName, limit: usize) -> CollectionsView {
        CollectionsView {
            server,
            busiest: self.busiest.clone(),
            databases: self.largest_databases(limit).into_iter().cloned().collect(),
            collections: self.largest_collections(limit).into_iter().cloned().collect(),
            measured_collections: self.collections.len(),
            listed_collections: self.listed,
        }
    }
}

/// Equal sizes keep their order, so the choice does not change from one scrape to the next.
fn largest<'a, T>(all: impl Iterator<Item = (&'a Sizes, &'a T)>, limit: usize) -> Vec<&'a T> {
    let bytes = |sizes: &Sizes| (sizes.data_bytes.unwrap_or(0.0) + sizes.index_bytes.unwrap_or(0.0)) as u64;
    let mut sized: Vec<_> = all.map(|(sizes, item)| (std::cmp::Reverse(bytes(sizes)), item)).collect();
    sized.sort_by_key(|(bytes, _)| *bytes);
    sized.into_iter().take(limit).map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::status::sizes::collection_stats;
    use crate::analysis::status::usage::tests::top;

    #[test]
    fn a_collection_is_measured_again_once_it_is_used_or_after_ten_minutes() {
        let mut collections = Collections::default();
        let mut is_measured = |minute: Millis, top: Option<Top>| {
            let now = minute * 60_000;
            collections.set_top(top.map(Arc::new), None);
            let Some(namespace) = collections.plan_walk(vec!["shop.orders".to_owned()], now).pop() else {
                return false;
            };
            collections.set_collection(collection_stats(namespace, &bson::rawdoc! {}, &[], now));
            true
        };
        assert!(is_measured(0, Some(top(0, 0, 0))));
        assert!(!is_measured(1, Some(top(0, 0, 4))));
        assert!(is_measured(2, Some(top(0, 1, 4))));
        assert!(!is_measured(11, Some(top(0, 1, 8))));
        assert!(is_measured(12, Some(top(0, 1, 8))));
        assert!(is_measured(13, None));
    }
}
