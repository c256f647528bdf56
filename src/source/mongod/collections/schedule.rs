//! Chooses which collections a pass measures, and in which order.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::analysis::status::usage::{TIME, Top};
use crate::model::Millis;

/// How long a collection in which `top` has seen no work is left out.
const UNTOUCHED_FOR_MS: Millis = 10 * 60_000;

#[derive(Default)]
pub(super) struct Schedule {
    measured: HashMap<String, Millis>,
    /// [`Top::work`] in each collection when the last pass was planned.
    work: HashMap<String, f64>,
}

impl Schedule {
    pub fn note_measured(&mut self, namespace: String, now: Millis) {
        self.measured.insert(namespace, now);
    }

    /// The collections of one database that `top` lists or that were measured before.
    pub fn known_in(&self, database: &str, top: Option<&Top>) -> Vec<String> {
        let prefix = format!("{database}.");
        let namespaces = top.iter().flat_map(|top| top.by_namespace.keys()).chain(self.measured.keys());
        let names: HashSet<_> = namespaces.filter_map(|namespace| namespace.strip_prefix(&prefix)).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// Of all that exist, those to measure. The most used come first: a long pass takes many minutes.
    pub fn plan(&mut self, mut namespaces: Vec<String>, top: Option<&Top>, now: Millis) -> Vec<String> {
        let existing: HashSet<_> = namespaces.iter().collect();
        self.measured.retain(|namespace, _| existing.contains(namespace));
        let before = std::mem::take(&mut self.work);
        let Some(top) = top else { return namespaces };
        // `top` lists no collection that has not been used since the server started.
        let work = |namespace: &String| (namespace.clone(), top.work(namespace).unwrap_or(0.0));
        self.work = namespaces.iter().map(work).collect();
        namespaces.retain(|namespace| {
            self.measured.get(namespace).is_none_or(|measured| now - measured >= UNTOUCHED_FOR_MS)
                || before.get(namespace) != self.work.get(namespace)
        });
        let time_spent =
            |namespace: &String| top.by_namespace.get(namespace).and_then(|counters| counters[TIME]);
        namespaces.sort_by_cached_key(|namespace| Reverse(time_spent(namespace).unwrap_or(0.0) as u64));
        namespaces
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::status::usage::tests::top;

    #[test]
    fn a_collection_is_measured_again_once_it_is_used_or_after_ten_minutes() {
        let mut schedule = Schedule::default();
        let mut is_measured = |minute: Millis, top: Option<Top>| {
            let due = schedule.plan(vec!["shop.orders".to_owned()], top.as_ref(), minute * 60_000).pop();
            due.map(|namespace| schedule.note_measured(namespace, minute * 60_000)).is_some()
        };
        assert!(is_measured(0, Some(top(0, 0, 0))));
        assert!(!is_measured(1, Some(top(0, 0, 4))));
        assert!(is_measured(2, Some(top(0, 1, 4))));
        assert!(!is_measured(11, Some(top(0, 1, 8))));
        assert!(is_measured(12, Some(top(0, 1, 8))));
        assert!(is_measured(13, None));
    }
}
