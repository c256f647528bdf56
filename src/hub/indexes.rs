//! One server's indexes, and which collections' indexes are worth another look.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::WINDOW_MS;
use super::losses::Losses;
use crate::analysis::diagnose::{Knowledge, LoggedBuilds, diagnose, may_need_an_index};
use crate::analysis::shape::Challengers;
use crate::model::Millis;
use crate::model::index::{Built, Index, Key};
use crate::model::operation::SlowOperation;
use crate::model::shape::ShapeId;
use crate::model::stats::ShapeStats;

/// The least time between two looks at one collection.
const LOOK_AGAIN_MS: Millis = 1500;
/// The same for one that only has a command on show. No more than `MAX_SUSPECTS` of those wait.
const CONFIRM_AGAIN_MS: Millis = 5000;
const FIRST_USE_MS: Millis = 60_000;
/// Past this many shapes, the lightest ones' collections are left to the walk.
const MAX_SUSPECTS: usize = 500;
/// An index whose counter began this soon after that of `_id` was loaded with its collection, not built later.
const LOADING_MS: Millis = 100;
/// Our estimate of a server's clock can be this far out.
const CLOCK_ERROR_MS: Millis = 1500;

#[derive(Clone)]
pub(super) struct IndexMetadata {
    pub indexes: Arc<[Index]>,
    /// By the server's clock.
    pub asked: Millis,
    /// It is surely newer than the operations that the log stamps up to this time.
    newer_than: Millis,
}

pub struct ShardKeys {
    pub read: Millis,
    pub by_namespace: HashMap<String, Key>,
}

/// A shape that an index might serve.
struct Suspect {
    /// Of its first operation, which is enough to tell whether its index is there.
    stats: ShapeStats,
    /// The collections that its advice is for.
    namespaces: Vec<String>,
    seen: Millis,
    total_ms: u64,
    /// The log's stamp on its last operation.
    ended: Millis,
    /// It still lacked an index at the last look.
    is_open: bool,
}

#[derive(Default)]
pub struct Indexes {
    pub(super) listings: BTreeMap<String, IndexMetadata>,
    /// On a router: the key of each sharded collection of its cluster.
    pub shard_keys: Option<Arc<ShardKeys>>,
    pub losses: Losses,
    /// Collections for which a command was shown, and should still be right.
    shown: VecDeque<String>,
    suspects: HashMap<ShapeId, Suspect>,
    challengers: Challengers<ShapeId>,
    /// When each suspect's collection was last handed out, whatever came of it.
    tried: HashMap<String, Millis>,
    /// The stamp on the last operation that had come in by then, which holds whatever the log's clock says.
    tried_after: HashMap<String, Millis>,
}

impl Knowledge for BTreeMap<String, IndexMetadata> {
    fn indexes(&self, namespace: &str) -> Option<Arc<[Index]>> {
        self.get(namespace).map(|listing| listing.indexes.clone())
    }

    fn listed_at(&self, namespace: &str) -> Option<Millis> {
        self.get(namespace).map(|listing| listing.newer_than)
    }
}

impl Indexes {
    /// True for a shape that is suspected from now on.
    pub(super) fn notice(&mut self, operation: &SlowOperation, now: Millis) -> bool {
        if let Some(suspect) = self.suspects.get_mut(&operation.shape.id) {
            suspect.total_ms = suspect.total_ms.saturating_add(operation.duration_ms);
            // A shape that no index serves is judged afresh once it has been forgotten.
            if !suspect.namespaces.is_empty() {
                (suspect.seen, suspect.ended) = (now, operation.time.max(suspect.ended));
            }
        } else if may_need_an_index(operation)
            && let Some(total_ms) = self.make_room(operation)
        {
            let mut stats = ShapeStats::new(operation.shape.clone());
            stats.add(operation);
            let namespaces = diagnose(&stats, &LoggedBuilds::default()).namespaces;
            self.suspects.insert(
                operation.shape.id,
                Suspect { stats, namespaces, seen: now, total_ms, ended: operation.time, is_open: true },
            );
            return true;
        }
        false
    }

    /// The time that a new suspect starts with. None if it is too light for a place.
    fn make_room(&mut self, operation: &SlowOperation) -> Option<u64> {
        if self.suspects.len() < MAX_SUSPECTS {
            self.challengers.note_newcomer();
            return Some(operation.duration_ms);
        }
        let weights = self.suspects.iter().map(|(id, suspect)| (*id, suspect.total_ms));
        let lightest = || weights.min_by_key(|(id, total_ms)| (*total_ms, *id));
        let (loser, total_ms) =
            self.challengers.challenge(operation.shape.id, operation.duration_ms, lightest)?;
        self.suspects.remove(&loser);
        Some(total_ms)
    }

    pub(super) fn show(&mut self, namespace: &str) {
        if self.shown.len() < MAX_SUSPECTS && self.shown.iter().all(|own| own != namespace) {
            self.shown.push_back(namespace.to_owned());
        }
    }

    /// The collection that has waited longest, of those that lack an index or have had a slow operation since.
    /// After those, the ones on show.
    pub(super) fn next_to_look_at(&mut self, now: Millis) -> Option<String> {
        self.suspects.retain(|_, suspect| {
            now - suspect.seen <= if suspect.namespaces.is_empty() { LOOK_AGAIN_MS } else { WINDOW_MS }
        });
        self.tried.retain(|_, tried| now - *tried <= WINDOW_MS);
        self.tried_after.retain(|namespace, _| self.tried.contains_key(namespace));
        self.losses.keep_answers(|namespace| self.tried.contains_key(namespace));
        self.shown.retain(|namespace| {
            self.tried.get(namespace).is_none_or(|tried| now.abs_diff(*tried) >= CONFIRM_AGAIN_MS as u64)
        });
        let wanted = self
            .suspects
            .values()
            .flat_map(|suspect| suspect.namespaces.iter().map(move |namespace| (suspect, namespace)));
        let due = wanted.filter_map(|(suspect, namespace)| {
            let tried = self.tried.get(namespace).copied();
            let is_due = |tried: Millis| {
                now.abs_diff(tried) >= LOOK_AGAIN_MS as u64 && (suspect.is_open || suspect.seen >= tried)
            };
            tried.is_none_or(is_due).then_some((tried, namespace))
        });
        let namespace =
            due.min().map(|(_, namespace)| namespace.clone()).or_else(|| self.shown.pop_front())?;
        self.tried.insert(namespace.clone(), now);
        let its_own = self.suspects.values().filter(|suspect| suspect.namespaces.contains(&namespace));
        self.tried_after
            .extend(its_own.map(|suspect| suspect.ended).max().map(|ended| (namespace.clone(), ended)));
        Some(namespace)
    }

    /// The times are by the server's clock. None means that there is no such collection.
    pub(super) fn set(
        &mut self,
        namespace: &str,
        (asked, answered): (Millis, Millis),
        indexes: Option<Vec<Index>>,
    ) {
        let earlier = self.listings.remove(namespace);
        let (exists, mut indexes) = (indexes.is_some(), indexes.unwrap_or_default());
        let (before, seen) = earlier.as_ref().map_or((&[][..], 0), |own| (&own.indexes, own.newer_than));
        self.losses.compare(namespace, before, seen, &indexes);
        indexes.sort_by(|a, b| (a.name != "_id_", &a.name).cmp(&(b.name != "_id_", &b.name)));
        // A restart starts every counter again, `_id`'s among them.
        let origin = indexes.iter().filter_map(|index| index.counted_since).min();
        for index in &mut indexes {
            let mut known = earlier.iter().flat_map(|listing| listing.indexes.iter());
            let was_usable =
                known.find(|known| known.name == index.name && known.key == index.key && known.is_usable());
            let counted =
                index.counted_since.filter(|since| origin.is_some_and(|origin| *since > origin + LOADING_MS));
            let after = counted.max(earlier.as_ref().map(|listing| listing.asked));
            let is_rebuilt = |known: &Index| counted.is_some() && known.counted_since != index.counted_since;
            index.built = match was_usable {
                Some(known) if !is_rebuilt(known) => known.built,
                _ => after.map(|after| Built { after: after.min(answered), by: answered }),
            };
        }
        let proven = self.tried_after.get(namespace).copied().max(earlier.map(|listing| listing.newer_than));
        let newer_than = asked.saturating_sub(CLOCK_ERROR_MS).max(proven.unwrap_or(Millis::MIN));
        if exists {
            self.losses.set_found(namespace);
            self.listings
                .insert(namespace.to_owned(), IndexMetadata { indexes: indexes.into(), asked, newer_than });
        } else {
            self.losses.set_gone(namespace, newer_than);
        }
        // A new index is followed until its first use, so that it is not left on the list of unused ones.
        let is_pending = |index: &Index| {
            let is_new = index.built.is_some_and(|built| answered - built.by < FIRST_USE_MS);
            !index.is_usable() || (is_new && index.uses == Some(0))
        };
        for suspect in
            self.suspects.values_mut().filter(|suspect| suspect.namespaces.iter().any(|own| own == namespace))
        {
            let diagnosis = diagnose(&suspect.stats, &self.listings);
            let is_coming = diagnosis.findings.indexes.iter().flat_map(|all| all.iter()).any(is_pending);
            suspect.is_open =
                self.listings.contains_key(namespace) && (is_coming || !diagnosis.namespaces.is_empty());
        }
    }

    /// Takes the collections that a walk found, and when it began by the server's clock.
    pub fn keep(&mut self, namespaces: &[String], asked: Millis) {
        let existing: HashSet<_> = namespaces.iter().collect();
        let is_gone =
            |namespace: &String| !existing.contains(namespace) && !self.tried.contains_key(namespace);
        for (namespace, listing) in self.listings.extract_if(.., |namespace, _| is_gone(namespace)) {
            self.losses.compare(&namespace, &listing.indexes, listing.newer_than, &[]);
        }
        self.losses.set_walked(namespaces, asked.saturating_sub(CLOCK_ERROR_MS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::query::{Clause, Path, Query, Test};
    use crate::model::shape::Tier;

    #[test]
    fn a_heavy_shape_becomes_a_suspect_after_one_offs_have_taken_every_place() {
        let scan = |namespace: &str| {
            let filter = vec![Clause::Field(Path { name: "sku".into(), masked: false }, vec![Test::Equals])];
            let query = Query { filter: Some(filter), ..Query::default() };
            let shape = crate::analysis::shape::build(namespace, "find", query, Tier::Server, false, false);
            let (plan, docs_examined) = (Some("COLLSCAN".into()), Some(150_000));
            SlowOperation {
                plan,
                docs_examined,
                returned: Some(1),
                ..SlowOperation::new(0, 50, shape.into())
            }
        };
        let mut indexes = Indexes::default();
        let noticed = (0..900).filter(|number| indexes.notice(&scan(&format!("shop.c{number}")), 0));
        assert_eq!(noticed.count(), MAX_SUSPECTS);
        assert_eq!([(); 4].map(|()| indexes.notice(&scan("shop.orders"), 0)), [false, false, true, false]);
        assert_eq!(indexes.suspects.len(), MAX_SUSPECTS);
    }
}
