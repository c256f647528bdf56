//! A total that knows whether anything went into it.

use serde::{Deserialize, Serialize};

/// A figure added up over the operations that reported it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub total: u64,
    pub operations: u64,
}

impl Sum {
    /// The total, or `None` if no operation reported the figure.
    pub fn known(self) -> Option<u64> {
        (self.operations > 0).then_some(self.total)
    }

    /// For each operation that reported the figure.
    pub fn mean(self) -> Option<f64> {
        self.known().map(|total| total as f64 / self.operations as f64)
    }

    pub(super) fn add(&mut self, value: Option<u64>) {
        self.merge(Sum { total: value.unwrap_or(0), operations: value.is_some().into() });
    }

    pub(super) fn merge(&mut self, other: Sum) {
        self.total = self.total.saturating_add(other.total);
        self.operations += other.operations;
    }
}
