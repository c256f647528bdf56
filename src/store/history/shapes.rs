//! Each shape's statistics over a range. It is answered from the widest stored windows that fit in it,
//! and its ragged ends from the operations themselves, so the totals are exact to the millisecond.

use std::collections::BTreeMap;
use std::ops::Range;

use rusqlite::{Connection, Result, Row, params};
use serde::Serialize;
use ts_rs::TS;

use super::operations::Found;
use super::sums::{WIDTHS, read_stats};
use super::time::{self, HOUR, SECOND, ceil, floor, whole_windows};
use super::view::{ServerHistory, View};
use super::{History, HistoryKind, Selection};
use crate::analysis::shape::{DEFAULT_MAX_SHAPES, ShapeTable};
use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::model::shape::ShapeId;
use crate::model::stats::ShapeStats;
use crate::store::Error;
use crate::store::codec::blob;

/// Once one answer has this many rows over all its servers, each further server gets only a few.
const MAX_ROWS: usize = 100_000;
const LEAST_ROWS: usize = 200;

/// One shape over time. A step in which it had no slow operation is left out.
#[derive(Debug, Serialize, TS)]
pub struct ShapeTrend {
    pub step_ms: Millis,
    /// Where each step starts.
    pub t: Vec<Millis>,
    pub count: Vec<u64>,
    pub total_ms: Vec<u64>,
    pub p50_ms: Vec<u64>,
    pub p95_ms: Vec<u64>,
    pub max_ms: Vec<u64>,
}

enum Part<'a> {
    Window(&'a ShapeStats),
    One(&'a SlowOperation),
}

impl History {
    /// A table for each server that has selected operations.
    pub fn shapes(
        &self,
        selection: &Selection,
    ) -> std::result::Result<BTreeMap<ServerName, ShapeTable>, Error> {
        self.read(selection, |view| {
            let (mut tables, mut room) = (BTreeMap::new(), MAX_ROWS);
            for source in &view.sources {
                let mut table = ShapeTable::with_capacity_limit(room.clamp(LEAST_ROWS, DEFAULT_MAX_SHAPES));
                view.parts(source, &WIDTHS, |part| match part {
                    Part::Window(stats) => table.add_stats(stats),
                    Part::One(operation) => table.add(operation),
                })?;
                table.finish();
                room = room.saturating_sub(table.stats().count());
                tables.extend((!table.is_empty()).then(|| (source.name.clone(), table)));
            }
            Ok(tables)
        })
    }

    /// The selected shape in at most `points` steps.
    pub fn trend(
        &self,
        selection: &Selection,
        now: Millis,
        points: usize,
    ) -> std::result::Result<ShapeTrend, Error> {
        self.read(selection, |view| {
            let shown = view.range.start..view.range.end.min(now + 1);
            let unit = if view.range.start < view.horizon(HistoryKind::Operations) { HOUR } else { SECOND };
            let step_ms = time::round_step(&shown, points, unit);
            let widths = &WIDTHS[..WIDTHS.partition_point(|width| step_ms % width == 0)];
            let mut steps = BTreeMap::new();
            let mut take = |part: Part<'_>| {
                let (time, shape) = match part {
                    Part::Window(stats) => (stats.first_seen, &stats.shape),
                    Part::One(operation) => (operation.time, &operation.shape),
                };
                // What a clock that is ahead has stamped goes in the last step.
                let start = floor(time.min(shown.end - 1).max(shown.start), step_ms);
                let step = steps.entry(start).or_insert_with(|| ShapeStats::new(shape.clone()));
                match part {
                    Part::Window(stats) => step.merge(stats),
                    Part::One(operation) => step.add(operation),
                }
            };
            view.sources.iter().try_for_each(|source| view.parts(source, widths, &mut take))?;
            let column = |figure: fn(&ShapeStats) -> u64| steps.values().map(figure).collect();
            Ok(ShapeTrend {
                step_ms,
                t: steps.keys().copied().collect(),
                count: column(|stats| stats.count),
                total_ms: column(|stats| stats.total_ms),
                p50_ms: column(|stats| stats.percentile(50)),
                p95_ms: column(|stats| stats.percentile(95)),
                max_ms: column(|stats| stats.max_ms),
            })
        })
    }
}

impl View<'_> {
    /// Gives each selected operation once: alone, or in a window of one of these widths.
    fn parts(
        &self,
        source: &ServerHistory<'_>,
        widths: &[Millis],
        mut take: impl FnMut(Part<'_>),
    ) -> Result<()> {
        let range = self.stored_range();
        let hours = whole_windows(&range, HOUR);
        let ragged = if widths.contains(&HOUR) && !hours.is_empty() {
            vec![range.start..hours.start, hours.end..range.end]
        } else {
            vec![range.clone()]
        };
        self.windows(source, &range, widths, &mut take)?;
        let mut take_rest = |block: Found<'_>, range: &Range<Millis>| {
            let summed = block.summed.filter(|width| widths.contains(width));
            let counted = summed.map_or(0..0, |width| whole_windows(range, width));
            if !(counted.contains(&block.first) && counted.contains(&block.last)) {
                let wanted = |time| range.contains(&time) && !counted.contains(&time);
                block.operations(self, wanted, |operation| take(Part::One(&operation)))?;
            }
            Ok(true)
        };
        for end in ragged.iter().filter(|end| !end.is_empty()) {
            self.stored_blocks(source, end, |block| take_rest(block, &range))?;
        }
        self.unsettled_blocks(source).try_for_each(|block| take_rest(block, &self.range).map(drop))
    }

    /// Where the operations themselves have expired, an hour counts whole if the range touches it.
    fn stored_range(&self) -> Range<Millis> {
        let (Range { mut start, mut end }, horizon) =
            (self.range.clone(), self.horizon(HistoryKind::Operations));
        if start < horizon {
            start = floor(start, HOUR);
            if floor(end, HOUR) < horizon {
                end = ceil(end, HOUR);
            }
        }
        start.max(self.horizon(HistoryKind::Shapes))..end
    }

    fn windows(
        &self,
        source: &ServerHistory<'_>,
        range: &Range<Millis>,
        widths: &[Millis],
        take: &mut impl FnMut(Part<'_>),
    ) -> Result<()> {
        let Some((width, narrower)) = widths.split_last().filter(|_| !range.is_empty()) else {
            return Ok(());
        };
        let whole = whole_windows(range, *width);
        if whole.is_empty() {
            return self.windows(source, range, narrower, take);
        }
        let read = |_: &Connection, row: &Row<'_>| {
            if let Some(shape) = self.shape(ShapeId(row.get::<_, i64>(0)? as u64))? {
                take(Part::Window(&read_stats(blob(row, 1)?, shape)?));
            }
            Ok(())
        };
        const WINDOWS: &str =
            "SELECT shape, data FROM shape_stats WHERE server = ? AND width = ? AND start >= ? AND start < ?";
        match self.selection.shape {
            None => source.each(WINDOWS, params![width, whole.start, whole.end], read)?,
            Some(id) => source.each(
                &format!("{WINDOWS} AND shape = ?"),
                params![width, whole.start, whole.end, id.0 as i64],
                read,
            )?,
        }
        self.windows(source, &(range.start..whole.start), narrower, take)?;
        self.windows(source, &(whole.end..range.end), narrower, take)
    }
}
