//! Statistics for every shape seen, up to a limit.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use crate::diagnose::{Diagnosis, Knowledge, LoggedBuilds, diagnose};
use crate::model::operation::SlowOperation;
use crate::model::query::Query;
use crate::model::shape::{Shape, ShapeId, Tier};
use crate::model::stats::{ShapeStats, shares};
use crate::model::summary::ShapeSummary;

pub const DEFAULT_MAX_SHAPES: usize = 10_000;

/// The namespace, operation and text of the row that holds every shape past the limit.
const OTHER: &str = "other";

#[derive(Clone, Debug)]
pub struct ShapeTable {
    max_shapes: usize,
    /// In order of arrival, so that a merge past the limit always keeps the same shapes.
    rows: Vec<ShapeStats>,
    positions: HashMap<ShapeId, usize>,
    /// One for each tier that overflowed, since tiers are never added together.
    others: Vec<ShapeStats>,
}

impl Default for ShapeTable {
    fn default() -> Self {
        Self::with_capacity_limit(DEFAULT_MAX_SHAPES)
    }
}

impl ShapeTable {
    pub fn with_capacity_limit(max_shapes: usize) -> Self {
        Self { max_shapes, rows: Vec::new(), positions: HashMap::default(), others: Vec::new() }
    }

    pub fn add(&mut self, operation: &SlowOperation) {
        self.row(&operation.shape).add(operation);
    }

    pub fn add_stats(&mut self, stats: &ShapeStats) {
        self.row(&stats.shape).merge(stats);
    }

    pub fn merge(&mut self, other: &ShapeTable) {
        for stats in &other.rows {
            self.add_stats(stats);
        }
        for stats in &other.others {
            self.other_row(stats.shape.tier).merge(stats);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.others.is_empty()
    }

    pub fn get(&self, id: ShapeId) -> Option<&ShapeStats> {
        self.positions.get(&id).map(|position| &self.rows[*position])
    }

    /// Whether some shapes did not fit, and are in an "other" row.
    pub fn has_overflowed(&self) -> bool {
        !self.others.is_empty()
    }

    /// Every row that is one shape.
    pub fn named(&self) -> impl Iterator<Item = &ShapeStats> {
        self.rows.iter()
    }

    /// Every row, the "other" rows last.
    pub fn stats(&self) -> impl Iterator<Item = &ShapeStats> {
        self.rows.iter().chain(&self.others)
    }

    /// Every row, largest total time first. Of indexes it knows only the builds that the table holds.
    pub fn summaries(&self) -> Vec<ShapeSummary> {
        let builds = LoggedBuilds::among(&self.rows);
        self.summaries_by(|stats| summary(stats, &builds))
    }

    /// The same, with `summarize` for each row that is one shape.
    pub fn summaries_by(&self, summarize: impl FnMut(&ShapeStats) -> ShapeSummary) -> Vec<ShapeSummary> {
        let others = self.others.iter().map(|stats| summary_of(stats, Diagnosis::of_many_shapes(), true));
        let mut summaries: Vec<_> = self.rows.iter().map(summarize).chain(others).collect();
        summaries.sort_unstable_by_key(|summary| (Reverse((summary.total_ms, summary.count)), summary.id));
        summaries
    }

    fn row(&mut self, shape: &Arc<Shape>) -> &mut ShapeStats {
        match self.positions.get(&shape.id) {
            Some(position) => &mut self.rows[*position],
            None if self.rows.len() >= self.max_shapes => self.other_row(shape.tier),
            None => {
                self.positions.insert(shape.id, self.rows.len());
                self.rows.push_mut(ShapeStats::new(shape.clone()))
            }
        }
    }

    fn other_row(&mut self, tier: Tier) -> &mut ShapeStats {
        match self.others.iter().position(|stats| stats.shape.tier == tier) {
            Some(position) => &mut self.others[position],
            None => {
                let shape = super::build(OTHER, OTHER, Query::default(), tier, false, false);
                self.others.push_mut(ShapeStats::new(Arc::new(Shape { text: OTHER.to_owned(), ..shape })))
            }
        }
    }
}

/// One shape's figures and its diagnosis.
pub fn summary(stats: &ShapeStats, known: &dyn Knowledge) -> ShapeSummary {
    summary_of(stats, diagnose(stats, known), false)
}

fn summary_of(stats: &ShapeStats, diagnosis: Diagnosis, other: bool) -> ShapeSummary {
    let shape = &stats.shape;
    let Diagnosis { cause, advice, findings, .. } = diagnosis;
    ShapeSummary {
        id: shape.id,
        namespace: shape.namespace.clone(),
        operation: shape.operation.clone(),
        shape: shape.text.clone(),
        tier: shape.tier,
        internal: shape.internal,
        count: stats.count,
        total_ms: stats.total_ms,
        max_ms: stats.max_ms,
        p50_ms: stats.percentile(50),
        p95_ms: stats.percentile(95),
        p99_ms: stats.percentile(99),
        cause,
        advice,
        findings,
        partial: shape.partial,
        other,
        docs_examined: stats.docs_examined.known(),
        keys_examined: stats.keys_examined.known(),
        returned: stats.returned.known(),
        docs_per_returned: stats.docs_per_returned(),
        errors: stats.failed,
        plans: shares(&stats.plans),
        applications: shares(&stats.applications),
        first_seen: stats.first_seen,
        last_seen: stats.last_seen,
        example: stats.example.as_deref().map(str::to_owned),
    }
}
