//! A histogram of durations that merges exactly and stays small for a rare shape.

use serde::{Deserialize, Serialize};

/// Durations keep this many leading bits: exact up to 255 ms, and within 0.4% above.
const PRECISION_BITS: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Durations {
    /// Each bucket's middle and its count, in order. Empty buckets are left out.
    buckets: Vec<(u64, u64)>,
}

impl Durations {
    pub fn add(&mut self, duration: u64, count: u64) {
        let dropped_bits = (u64::BITS - duration.leading_zeros()).saturating_sub(PRECISION_BITS);
        let middle = (duration >> dropped_bits << dropped_bits) | (1 << dropped_bits >> 1);
        match self.buckets.binary_search_by_key(&middle, |bucket| bucket.0) {
            Ok(index) => self.buckets[index].1 += count,
            Err(index) => self.buckets.insert(index, (middle, count)),
        }
    }

    pub fn merge(&mut self, other: &Durations) {
        for (middle, count) in &other.buckets {
            self.add(*middle, *count);
        }
    }

    /// The bucket of the duration with this rank, where 1 is the shortest.
    pub fn at_rank(&self, rank: u64) -> Option<u64> {
        let mut seen = 0;
        self.buckets.iter().find_map(|(middle, count)| {
            seen += count;
            (seen >= rank).then_some(*middle)
        })
    }
}
