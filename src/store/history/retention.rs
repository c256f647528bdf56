//! How long each kind of history is kept, and how much space all of it may take.

use std::collections::BTreeMap;

use serde::Serialize;

use super::time::DAY;
use crate::model::Millis;

/// Every new shape gets in up to this many, and one more for each so many bytes of the cap.
const LEAST_SHAPES: usize = 1000;
const BYTES_PER_SHAPE: u64 = 64_000;

/// The kinds of history, each with a retention of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HistoryKind {
    Seconds,
    Minutes,
    QuarterHours,
    Operations,
    Shapes,
    RunningOperations,
    Events,
    Metadata,
}

#[derive(Clone, Debug)]
pub struct Retention {
    pub keep: BTreeMap<HistoryKind, Millis>,
    pub max_bytes: u64,
    /// None is a tenth of the disk, or 1 GB if that is less.
    pub min_free_bytes: Option<u64>,
}

impl Default for Retention {
    fn default() -> Self {
        let keep = [
            (HistoryKind::Seconds, DAY),
            (HistoryKind::Minutes, 30 * DAY),
            (HistoryKind::QuarterHours, 366 * DAY),
            (HistoryKind::Operations, 30 * DAY),
            (HistoryKind::Shapes, 366 * DAY),
            (HistoryKind::RunningOperations, 7 * DAY),
            (HistoryKind::Events, 366 * DAY),
            (HistoryKind::Metadata, 366 * DAY),
        ];
        Self { keep: keep.into(), max_bytes: 2_000_000_000, min_free_bytes: None }
    }
}

impl Retention {
    pub(super) fn max_shapes(&self) -> usize {
        LEAST_SHAPES + (self.max_bytes / BYTES_PER_SHAPE) as usize
    }
}

impl HistoryKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
