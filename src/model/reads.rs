//! How much a shape's operations read, and how that moves over time. Both merge exactly.

use serde::{Deserialize, Serialize};

use super::Millis;
use super::evidence::Measure;
use super::operation::SlowOperation;
use super::sum::Sum;

/// What the operations of one plan read, and what came of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reads {
    pub documents: Sum,
    pub keys: Sum,
    /// Documents returned, matched or deleted.
    pub useful: Sum,
    /// How many of the operations sorted in memory.
    pub sorts: u64,
}

impl Reads {
    pub(super) fn add(&mut self, operation: &SlowOperation) {
        self.documents.add(operation.docs_examined);
        self.keys.add(operation.keys_examined);
        self.useful.add(operation.useful());
        self.sorts += u64::from(operation.evidence.get(Measure::SortStage) > Some(0));
    }

    pub(super) fn merge(&mut self, other: &Reads) {
        self.documents.merge(other.documents);
        self.keys.merge(other.keys);
        self.useful.merge(other.useful);
        self.sorts += other.sorts;
    }
}

/// The first, last, least and greatest value of a figure. Meaningless until one is added.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    pub first: (Millis, u64),
    pub last: (Millis, u64),
    pub least: u64,
    pub most: u64,
}

impl Default for Trend {
    fn default() -> Self {
        Self { first: (Millis::MAX, u64::MAX), last: (Millis::MIN, 0), least: u64::MAX, most: 0 }
    }
}

impl Trend {
    pub(super) fn add(&mut self, time: Millis, value: u64) {
        self.merge(&Self { first: (time, value), last: (time, value), least: value, most: value });
    }

    pub(super) fn merge(&mut self, other: &Trend) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.least = self.least.min(other.least);
        self.most = self.most.max(other.most);
    }
}
