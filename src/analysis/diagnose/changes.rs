//! What has changed about a shape over time: its plan, or how much it reads.

use super::plan;
use crate::model::diagnosis::{GrowingReads, PlanChange};
use crate::model::evidence::Measure;
use crate::model::stats::{ShapeStats, Tally};

/// With fewer operations, chance too often puts the smallest first and the largest last.
const MIN_OPERATIONS: u64 = 10;
/// How near to the ends of the range the first and last operation must be. Concurrent ones end out of order.
const NEAR_END: f64 = 0.05;
/// The mean must be this far from both ends, or it was one outlier and no steady rise.
const OFF_END: f64 = 0.1;

pub fn plan_change(plans: &[Tally]) -> Option<PlanChange> {
    // `EOF` is the plan of a collection that does not exist.
    let real = || plans.iter().filter(|plan| plans.len() > 1 && &*plan.name != "EOF");
    let newest = real().max_by_key(|plan| (plan.first_seen, &plan.name))?;
    // One index is read by differently named stages, depending on the values asked for.
    let keys = plan::keys(&newest.name);
    let earlier = real()
        .filter(|plan| plan::keys(&plan.name) != keys)
        .max_by_key(|plan| (plan.last_seen, &plan.name))?;
    Some(PlanChange {
        from: earlier.name.to_string(),
        to: newest.name.to_string(),
        at: newest.first_seen,
        alternates: earlier.last_seen > newest.first_seen,
    })
}

pub fn growing_reads(stats: &ShapeStats) -> Option<GrowingReads> {
    // A batch's reads are an estimate, and grow with its size.
    if stats.measure(Measure::Sampled).known().is_some() {
        return None;
    }
    let trend = &stats.trend;
    let mean = stats.docs_examined.mean().filter(|_| stats.docs_examined.operations >= MIN_OPERATIONS)?;
    let ((started, from), (ended, to)) = (trend.first, trend.last);
    let position = |value: f64| (value - trend.least as f64) / (trend.most - trend.least) as f64;
    let is_growing = ended > started
        && to.saturating_sub(from) >= MIN_OPERATIONS - 1
        && position(from as f64) <= NEAR_END
        && position(to as f64) >= 1.0 - NEAR_END
        && (OFF_END..=1.0 - OFF_END).contains(&position(mean))
        && plan_change(&stats.plans).is_none();
    is_growing.then_some(GrowingReads { from, to })
}
