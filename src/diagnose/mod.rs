//! Names the cause of a slow shape from its statistics.

use crate::model::diagnosis::{Advice, Cause};
use crate::model::stats::ShapeStats;

/// No rule is written yet, so every cause is unknown.
pub fn diagnose(_stats: &ShapeStats) -> (Cause, Vec<Advice>) {
    (Cause::Unknown, Vec::new())
}
