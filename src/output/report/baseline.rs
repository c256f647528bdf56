//! Compares a log with an earlier one, shape by shape.

use std::cmp::Reverse;
use strum::{IntoStaticStr, VariantArray};

use serde::Serialize;

use super::analysis::Analysis;
use crate::model::shape::{Shape, ShapeId, Tier};
use crate::model::stats::ShapeStats;

/// A smaller change in duration is noise, whatever its share.
const MIN_CHANGE_MS: u64 = 10;
/// With fewer operations, the 95th percentile is just the slowest one.
const MIN_COUNT_FOR_P95: u64 = 20;
/// A shape is more frequent if its count grew by this factor and by at least this many.
const FREQUENCY_FACTOR: f64 = 2.0;
const MIN_CHANGE_IN_COUNT: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ShapeChange {
    New,
    Worse,
    Better,
    Gone,
}

impl ShapeChange {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ShapeFigures {
    pub count: u64,
    pub total_ms: u64,
    pub p50_ms: u64,
    pub p95_ms: u64,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub change: ShapeChange,
    pub id: ShapeId,
    pub namespace: String,
    pub operation: String,
    pub shape: String,
    pub tier: Tier,
    pub internal: bool,
    pub before: Option<ShapeFigures>,
    pub after: Option<ShapeFigures>,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub files: Vec<String>,
    /// How many of the applications' shapes are new or worse.
    pub regressions: u64,
    pub unchanged: u64,
    /// Shapes that may be in the other log's "other" row, and so could not be compared.
    pub not_compared: u64,
    pub changes: Vec<Difference>,
}

/// `tolerance` is the share, in percent, by which a duration may grow and still be the same.
pub fn compare(before: &Analysis, after: &Analysis, tolerance: u64) -> Comparison {
    let mut comparison = Comparison {
        files: before.files.clone(),
        regressions: 0,
        unchanged: 0,
        not_compared: 0,
        changes: Vec::new(),
    };
    let gone = before.table.named().filter(|old| after.table.get(old.shape.id).is_none());
    for stats in after.table.named().chain(gone) {
        let [old, new] = [before, after].map(|log| log.table.get(stats.shape.id));
        let change = match (old, new) {
            (Some(old), Some(new)) if is_worse((old, before), (new, after), tolerance) => ShapeChange::Worse,
            (Some(old), Some(new)) if is_worse((new, after), (old, before), tolerance) => ShapeChange::Better,
            (Some(_), Some(_)) => {
                comparison.unchanged += 1;
                continue;
            }
            (None, _) if !before.table.has_overflowed() => ShapeChange::New,
            (_, None) if !after.table.has_overflowed() => ShapeChange::Gone,
            _ => {
                comparison.not_compared += 1;
                continue;
            }
        };
        let Shape { id, namespace, operation, text: shape, tier, internal, .. } = Shape::clone(&stats.shape);
        comparison.regressions += u64::from(change <= ShapeChange::Worse && !internal);
        let (before, after) = (old.map(figures), new.map(figures));
        comparison.changes.push(Difference {
            change,
            id,
            namespace,
            operation,
            shape,
            tier,
            internal,
            before,
            after,
        });
    }
    comparison.changes.sort_by_key(|difference| {
        let [before, after] =
            [difference.before, difference.after].map(|side| side.map_or(0, |side| side.total_ms));
        (difference.change, Reverse(before.abs_diff(after)), difference.id)
    });
    comparison
}

fn figures(stats: &ShapeStats) -> ShapeFigures {
    ShapeFigures {
        count: stats.count,
        total_ms: stats.total_ms,
        p50_ms: stats.percentile(50),
        p95_ms: stats.percentile(95),
    }
}

fn is_worse(
    (old, before): (&ShapeStats, &Analysis),
    (new, after): (&ShapeStats, &Analysis),
    tolerance: u64,
) -> bool {
    let is_slower = |percent| {
        let (old, new) = (old.percentile(percent), new.percentile(percent));
        new.saturating_sub(old) >= MIN_CHANGE_MS
            && (new - old).saturating_mul(100) > old.saturating_mul(tolerance)
    };
    // A longer log has more of everything, so the count must also have grown for each second of it.
    let seconds = |log: &Analysis| log.span.map_or(1, |(first, last)| (last - first) / 1000 + 1) as f64;
    let longer = (seconds(after) / seconds(before)).max(1.0);
    let is_more_frequent = new.count >= old.count + MIN_CHANGE_IN_COUNT
        && new.count as f64 >= old.count as f64 * FREQUENCY_FACTOR * longer
        && new.total_ms > old.total_ms.saturating_add(before.table.missed_ms(old.shape.id));
    is_slower(50) || (old.count.min(new.count) >= MIN_COUNT_FOR_P95 && is_slower(95)) || is_more_frequent
}
