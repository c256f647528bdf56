//! Gives sampled shapes what `$queryStats` counted of them.

use std::collections::BTreeMap;

use super::estimator::SampledLoad;
use super::query_key::query_key;
use crate::model::reads::Reads;
use crate::model::runs::Runs;
use crate::model::shape::ShapeId;
use crate::model::sum::Sum;

/// Counts lag by up to one reading. They stand for a period while their time is this close to its own.
const TOLERATED_LAG_MS: u64 = 10_000;
const TOLERATED_LAG_SHARE: f64 = 0.1;
/// A run that fails, or has not ended, is not counted. Samples show that by this much more time, beyond their error.
const UNCOUNTED_FACTOR: f64 = 1.25;
const SAMPLE_ERRORS: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Counted {
    pub runs: Runs,
    /// Some only if these are all of its runs.
    pub exact_load: Option<f64>,
}

impl Counted {
    /// None where the server does not say, or where getMores did most of the work. Sorts are of `tallied` runs.
    pub fn reads(&self, tallied: u64) -> Option<Reads> {
        let Runs { count, micros, cursor_micros, documents, keys, returned, .. } = self.runs;
        let [documents, keys, useful] =
            [documents, keys, returned].map(|total| Sum { total, operations: count });
        let is_known = documents.total > 0 || keys.total > 0;
        let sorts = (tallied as f64 * self.runs.sorts as f64 / count as f64).round() as u64;
        (is_known && micros >= cursor_micros / 2).then_some(Reads { documents, keys, useful, sorts })
    }
}

/// Shapes that the server counts as one query get nothing.
pub fn counted_shapes(SampledLoad { load, shapes }: &SampledLoad) -> BTreeMap<ShapeId, Counted> {
    let table = &load.runs;
    if table.rows.is_empty() {
        return BTreeMap::new();
    }
    let mut owners = BTreeMap::new();
    for (key, id) in shapes.values().filter_map(|shape| Some((query_key(shape)?, shape.id))) {
        owners.entry(key).and_modify(|owner| *owner = None).or_insert(Some(id));
    }
    let tolerated_ms = TOLERATED_LAG_MS.max((load.covered_ms as f64 * TOLERATED_LAG_SHARE) as u64);
    let is_in_step = table.counted_ms > 0 && table.counted_ms.abs_diff(load.covered_ms) <= tolerated_ms;
    let sampled = load.shapes();
    let counted = |(key, id): (_, Option<ShapeId>)| {
        let (runs, seen) = (*table.rows.get(&key).filter(|runs| runs.count > 0)?, sampled.get(&id?)?);
        let mean = runs.micros as f64 / 1000.0 / table.counted_ms as f64;
        let least = load.mean(seen.micros)? * (1.0 - SAMPLE_ERRORS / (seen.samples as f64).sqrt());
        let is_exact = is_in_step && table.is_whole(&runs) && least <= mean * UNCOUNTED_FACTOR;
        Some((id?, Counted { runs, exact_load: is_exact.then_some(mean) }))
    };
    owners.into_iter().filter_map(counted).collect()
}

/// The load of each shape whose runs were all counted, over a time long enough for the lag not to matter.
pub fn exact_loads(sampled: &SampledLoad) -> impl Iterator<Item = (ShapeId, f64)> + use<> {
    let is_long = sampled.load.covered_ms >= 3 * TOLERATED_LAG_MS;
    counted_shapes(sampled)
        .into_iter()
        .filter_map(move |(id, own)| Some((id, own.exact_load.filter(|_| is_long)?)))
}
