//! The points of the chart of duration against time, thinned to a grid so that any log fits.

use foldhash::HashMap;

use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::shape::Tier;

/// Past this many cells, each two neighbours in time become one.
const MAX_CELLS: usize = 6000;
/// Each doubling of the duration has this many rows.
const ROWS_PER_DOUBLING: f64 = 8.0;

/// The slowest operation of a cell, which stands for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub duration_ms: u64,
    pub time: Millis,
    pub count: u64,
}

pub struct Scatter {
    with_internal: bool,
    /// A column is 2 to this power milliseconds wide.
    width_bits: u32,
    cells: HashMap<(Tier, Millis, u32), Point>,
}

impl Scatter {
    pub fn new(with_internal: bool) -> Self {
        Self { with_internal, width_bits: 0, cells: HashMap::default() }
    }

    pub fn add(&mut self, operation: &SlowOperation) {
        if operation.shape.internal && !self.with_internal {
            return;
        }
        self.place(
            operation.shape.tier,
            Point { duration_ms: operation.duration_ms, time: operation.time, count: 1 },
        );
        while self.cells.len() > MAX_CELLS {
            self.width_bits += 1;
            for ((tier, ..), point) in std::mem::take(&mut self.cells) {
                self.place(tier, point);
            }
        }
    }

    fn place(&mut self, tier: Tier, point: Point) {
        let row = ((point.duration_ms as f64 + 1.0).log2() * ROWS_PER_DOUBLING) as u32;
        let cell = self.cells.entry((tier, point.time >> self.width_bits, row));
        cell.and_modify(|kept| *kept = Point { count: kept.count + point.count, ..point.max(*kept) })
            .or_insert(point);
    }

    /// Quickest first.
    pub fn points(&self, tier: Tier) -> Vec<Point> {
        let mut points: Vec<_> =
            self.cells.iter().filter(|(cell, _)| cell.0 == tier).map(|(_, point)| *point).collect();
        points.sort();
        points
    }
}
