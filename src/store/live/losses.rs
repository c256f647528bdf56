//! What one server has lost: indexes that were dropped, and collections that are gone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::Millis;
use crate::model::collections::is_application_data;
use crate::model::index::{DroppedIndex, Index, IndexOptions};

/// Past these, the earliest drops are forgotten.
const MAX_COLLECTIONS: usize = 1000;
const MAX_FOR_ONE: usize = 64;

#[derive(Default)]
pub struct Losses {
    /// Earliest first. They outlast their collection, which a write may bring back without them.
    pub dropped: BTreeMap<String, Arc<[DroppedIndex]>>,
    /// Collections that were asked for: the time in the log after which each was not there, or None for no answer.
    asked: HashMap<String, Option<Millis>>,
    pub listed: Option<ListedCollections>,
}

/// What the last pass found.
#[derive(Serialize, Deserialize)]
pub struct ListedCollections {
    pub hashes: HashSet<u64>,
    /// The time in the log that it follows.
    after: Millis,
}

impl Losses {
    /// `before` was listed after the time `seen` in the log.
    pub fn compare(&mut self, namespace: &str, before: &[Index], seen: Millis, today: &[Index]) {
        let collation = |options: &Option<IndexOptions>| options.as_ref()?.collation.clone();
        // Whoever builds another index in its place has chosen a new definition.
        let is_missing = |dropped: &DroppedIndex| {
            !today.iter().filter(|index| !index.building).any(|index| {
                index.name == dropped.name
                    || (index.key == dropped.key
                        && collation(&index.options) == collation(&dropped.options)
                        && before.iter().all(|old| old.name != index.name))
            })
        };
        let finished = before.iter().filter(|index| !index.building && index.name != "_id_");
        let mut all = self.dropped.remove(namespace).map_or_else(Vec::new, |earlier| earlier.to_vec());
        all.extend(finished.map(|Index { name, key, options, .. }| DroppedIndex {
            name: name.clone(),
            key: key.clone(),
            options: options.clone(),
            seen,
        }));
        all.retain(is_missing);
        if all.is_empty() {
            return;
        }
        self.dropped.insert(namespace.to_owned(), all[all.len().saturating_sub(MAX_FOR_ONE)..].into());
        if self.dropped.len() > MAX_COLLECTIONS {
            let earliest = self.dropped.iter().min_by_key(|(_, all)| all.last().map(|index| index.seen));
            if let Some(namespace) = earliest.map(|(namespace, _)| namespace.clone()) {
                self.dropped.remove(&namespace);
            }
        }
    }

    pub fn set_gone(&mut self, namespace: &str, after: Millis) {
        self.asked.insert(namespace.to_owned(), Some(after));
    }

    pub fn set_found(&mut self, namespace: &str) {
        self.asked.remove(namespace);
    }

    /// A failed look takes back no earlier answer.
    pub fn set_unanswered(&mut self, namespace: &str) {
        self.asked.entry(namespace.to_owned()).or_default();
    }

    pub fn keep_answers(&mut self, is_recent: impl Fn(&String) -> bool) {
        self.asked.retain(|namespace, _| is_recent(namespace));
    }

    pub fn set_listed(&mut self, namespaces: &[String], after: Millis) {
        let hashes = namespaces.iter().map(|namespace| xxh3_64(namespace.as_bytes())).collect();
        self.listed = Some(ListedCollections { hashes, after });
    }

    /// The latest time in the log after which a collection with no index metadata is known to have been missing.
    /// A role may be shown only some collections, so what a pass found holds only until this one is asked for.
    pub fn gone_after(&self, namespace: &str) -> Option<Millis> {
        self.asked.get(namespace).copied().unwrap_or_else(|| {
            let ListedCollections { hashes, after } =
                self.listed.as_ref().filter(|_| is_application_data(namespace))?;
            (!hashes.contains(&xxh3_64(namespace.as_bytes()))).then_some(*after)
        })
    }
}
