//! Bounded tables that keep what weighs most, whenever it arrives.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;

/// However low the limit, this many newcomers have time to gain weight.
const MIN_TRIALS: usize = 128;
const MAX_CHALLENGERS: usize = 1000;

#[derive(Clone, Copy, Debug)]
struct KeyWeight<K> {
    key: K,
    weight: u64,
    /// The most that it can have weighed before it got this place.
    missed: u64,
}

/// Keeps the `limit` heaviest values, and an eighth as many on trial: those that may weigh most, counting what
/// they can have lost earlier. So a key that has more than one trial's share of all the weight always stays.
/// Ties go to the earlier arrival, so the same input always gives the same table.
#[derive(Clone, Debug)]
pub struct Heaviest<K, V> {
    limit: usize,
    weights: Vec<KeyWeight<K>>,
    values: Vec<V>,
    positions: HashMap<K, usize>,
    /// The most that any key without a place can have weighed.
    floor: u64,
}

impl<K: Clone + Eq + Hash, V> Heaviest<K, V> {
    pub fn new(limit: usize) -> Self {
        Self { limit, weights: Vec::new(), values: Vec::new(), positions: HashMap::default(), floor: 0 }
    }

    /// It grows until [`Self::prune`] is called.
    pub fn add(&mut self, key: K, weight: u64, new: impl FnOnce() -> V) -> &mut V {
        let position = *self.positions.entry(key).or_insert_with_key(|key| {
            self.weights.push(KeyWeight { key: key.clone(), weight: 0, missed: self.floor });
            self.values.push(new());
            self.values.len() - 1
        });
        let entry = &mut self.weights[position];
        entry.weight = entry.weight.saturating_add(weight);
        &mut self.values[position]
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.positions.get(key).map(|position| &self.values[*position])
    }

    /// The most weight of this key that its value can lack.
    pub fn missed(&self, key: &K) -> u64 {
        self.positions.get(key).map_or(self.floor, |position| self.weights[*position].missed)
    }

    /// In order of arrival.
    pub fn values(&self) -> &[V] {
        &self.values
    }

    fn trials(&self) -> usize {
        (self.limit / 8).max(MIN_TRIALS)
    }

    pub fn is_crowded(&self) -> bool {
        self.values.len() >= self.limit.saturating_add(2 * self.trials())
    }

    /// Makes room if it is crowded, and gives what has gone.
    pub fn prune(&mut self) -> Vec<V> {
        if self.is_crowded() { self.shrink() } else { Vec::new() }
    }

    /// Makes room for as many newcomers as there are trials.
    pub fn shrink(&mut self) -> Vec<V> {
        self.keep(self.trials())
    }

    /// Ends the trials, for when nothing more is to come.
    pub fn trim(&mut self) -> Vec<V> {
        self.keep(0)
    }

    fn keep(&mut self, trials: usize) -> Vec<V> {
        if self.values.len() <= self.limit.saturating_add(trials) {
            return Vec::new();
        }
        let at_most =
            |position: usize| self.weights[position].weight.saturating_add(self.weights[position].missed);
        let mut order: Vec<_> = (0..self.weights.len()).collect();
        order.select_nth_unstable_by_key(self.limit, |at| (Reverse(self.weights[*at].weight), *at));
        let lighter = &mut order[self.limit..];
        lighter.select_nth_unstable_by_key(trials, |at| (Reverse(at_most(*at)), *at));
        self.floor = self.floor.max(at_most(lighter[trials]));
        let mut goes = vec![false; self.weights.len()];
        lighter[trials..].iter().for_each(|position| goes[*position] = true);
        self.remove(&goes)
    }

    /// Takes out the values at the positions that are true.
    pub fn remove(&mut self, goes: &[bool]) -> Vec<V> {
        let (mut for_weights, mut for_values) = (goes.iter(), goes.iter());
        self.weights.retain(|_| for_weights.next() != Some(&true));
        self.positions.clear();
        self.positions.extend(self.weights.iter().enumerate().map(|(at, entry)| (entry.key.clone(), at)));
        self.values.extract_if(.., |_| for_values.next() == Some(&true)).collect()
    }
}

/// Those that wait for a place in a full table, where places cost too much to be given on trial.
pub struct Challengers<K> {
    waiting: Heaviest<K, u64>,
    /// No holder of a place weighs less. It saves looking at them all each time.
    lightest: u64,
}

impl<K: Clone + Eq + Hash> Default for Challengers<K> {
    fn default() -> Self {
        Self { waiting: Heaviest::new(MAX_CHALLENGERS), lightest: 0 }
    }
}

impl<K: Clone + Eq + Hash> Challengers<K> {
    /// Once `key` weighs over twice as much as the lightest holder, gives that holder, and the weight with
    /// which `key` takes its place. The margin keeps equals from taking turns.
    pub fn challenge(
        &mut self,
        key: K,
        weight: u64,
        lightest: impl FnOnce() -> Option<(K, u64)>,
    ) -> Option<(K, u64)> {
        self.waiting.prune();
        let total = self.waiting.add(key, weight, || 0);
        *total = total.saturating_add(weight);
        if *total / 2 <= self.lightest {
            return None;
        }
        let holder;
        (holder, self.lightest) = lightest()?;
        (*total / 2 > self.lightest).then(|| (holder, std::mem::take(total)))
    }

    /// To be called when a place that was free is taken.
    pub fn note_newcomer(&mut self) {
        self.lightest = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_a_trials_share_stays_and_no_weight_is_lost() {
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut table, mut truth, mut gone) =
                (Heaviest::new(random.usize(..300)), HashMap::default(), 0);
            for step in 0..10_000 {
                // The late one is lighter each time than any one-off.
                let is_late = step > 5000 && random.u32(..5) == 0;
                let (key, weight) = if is_late { (0, 30) } else { (step + 1, random.u64(50..200)) };
                gone += table.prune().iter().sum::<u64>();
                *table.add(key, weight, || 0) += weight;
                *truth.entry(key).or_insert(0) += weight;
                assert!(table.values().len() <= table.limit + 2 * MIN_TRIALS);
            }
            assert!(table.get(&0).is_some(), "seed {seed}");
            gone += table.trim().iter().sum::<u64>();
            assert_eq!(table.values().len(), table.limit);
            assert_eq!(gone + table.values().iter().sum::<u64>(), truth.values().sum::<u64>());
            for (key, weight) in truth {
                assert!(weight <= table.get(&key).unwrap_or(&0) + table.missed(&key), "seed {seed}");
            }
        }
    }
}
