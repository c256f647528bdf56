//! Statistics for each shape in windows of several widths. A range is answered from the widest windows that fit
//! in it, and its ragged ends from the operations themselves, so the totals are exact to the millisecond.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{Connection, Result, Row, params};
use serde::Serialize;
use ts_rs::TS;

use super::block::Block;
use super::codec::{blob, pack, pack_named, unpack};
use super::operations::Found;
use super::time::{self, DAY, HOUR, MINUTE, SECOND, ceil, floor, whole_windows};
use super::view::{Source, View, stored_shape};
use super::{History, Kind, Selection};
use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::model::shape::{Shape, ShapeId};
use crate::model::stats::ShapeStats;
use crate::shape::{DEFAULT_MAX_SHAPES, ShapeTable};
use crate::store::Error;

/// Each is a multiple of the one before. Those under an hour are kept only through a storm.
pub(super) const WIDTHS: [Millis; 8] =
    [SECOND, 5 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, 2 * DAY, 16 * DAY];
/// A window with fewer operations is as quickly read one by one.
const WORTH_SUMMING: Millis = 10_000;
/// Once one answer has this many rows over all its servers, each further server gets only a few.
const MAX_ROWS: usize = 100_000;
const LEAST_ROWS: usize = 200;
/// How many statistics are held while a server settles.
const MAX_SUMS: usize = 8192;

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
                room = room.saturating_sub(table.stats().count());
                tables.extend((!table.is_empty()).then(|| (source.name.clone(), table)));
            }
            Ok(tables)
        })
    }

    /// The selected shape in at most `points` steps.
    pub fn trend(&self, selection: &Selection, points: usize) -> std::result::Result<ShapeTrend, Error> {
        self.read(selection, |view| {
            let shown = view.range.start..view.range.end.min(time::now() + 1);
            let unit = if view.range.start < view.horizon(Kind::Operations) { HOUR } else { SECOND };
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
    fn parts(&self, source: &Source<'_>, widths: &[Millis], mut take: impl FnMut(Part<'_>)) -> Result<()> {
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
        let (Range { mut start, mut end }, horizon) = (self.range.clone(), self.horizon(Kind::Operations));
        if start < horizon {
            start = floor(start, HOUR);
            if floor(end, HOUR) < horizon {
                end = ceil(end, HOUR);
            }
        }
        start.max(self.horizon(Kind::Shapes))..end
    }

    fn windows(
        &self,
        source: &Source<'_>,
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
                take(Part::Window(&stats(blob(row, 1)?, shape)?));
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

fn stats(bytes: &[u8], shape: Arc<Shape>) -> Result<ShapeStats> {
    let mut stats: ShapeStats = unpack(bytes)?;
    stats.shape = shape;
    Ok(stats)
}

/// The statistics of operations that are settling.
pub(super) struct Sums {
    pub narrowest: Millis,
    windows: HashMap<(ShapeId, Millis), ShapeStats>,
}

impl Sums {
    /// None if there are no operations.
    pub fn for_blocks<'a>(blocks: impl Iterator<Item = &'a Block>) -> Option<Self> {
        let extents = blocks.map(|block| (block.count as Millis, block.first, block.last));
        let (count, first, last) = extents.reduce(|a, b| (a.0 + b.0, a.1.min(b.1), a.2.max(b.2)))?;
        let is_worth =
            |width: &Millis| *width == HOUR || count * width / (last - first).max(SECOND) >= WORTH_SUMMING;
        Some(Self { narrowest: WIDTHS.into_iter().find(is_worth)?, windows: HashMap::default() })
    }

    pub fn add(&mut self, operation: &SlowOperation) {
        let window = self.windows.entry((operation.shape.id, floor(operation.time, self.narrowest)));
        window.or_insert_with(|| ShapeStats::new(operation.shape.clone())).add(operation);
    }

    pub fn store_if_large(&mut self, db: &Connection, server: i64) -> Result<()> {
        if self.windows.len() >= MAX_SUMS { self.store(db, server) } else { Ok(()) }
    }

    pub fn store(&mut self, db: &Connection, server: i64) -> Result<()> {
        let mut read = db.prepare_cached(
            "SELECT data FROM shape_stats WHERE server = ? AND width = ? AND start = ? AND shape = ?",
        )?;
        let mut write = db.prepare_cached(
            "INSERT INTO shape_stats VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET data = ?5",
        )?;
        let mut windows: Vec<_> = self.windows.drain().map(|(_, stats)| stats).collect();
        for width in WIDTHS.into_iter().filter(|width| *width >= self.narrowest) {
            // In the order of the index, so that rows that are read together are stored together.
            let key = |stats: &ShapeStats| (floor(stats.first_seen, width), stats.shape.id.0 as i64);
            windows.sort_by_cached_key(key);
            windows.dedup_by(|next, kept| (key(next) == key(kept)).then(|| kept.merge(next)).is_some());
            for new in &windows {
                let (start, shape) = key(new);
                let data = match read.query([server, width, start, shape])?.next()? {
                    Some(row) => {
                        let mut sum = stats(blob(row, 0)?, new.shape.clone())?;
                        sum.merge(new);
                        pack(&sum)
                    }
                    None => pack(new),
                };
                write.execute((server, width, start, shape, data))?;
            }
        }
        windows.iter().try_for_each(|stats| store_shape(db, &stats.shape, ceil(stats.last_seen + 1, HOUR)))
    }
}

fn store_shape(db: &Connection, shape: &Shape, needed_until: Millis) -> Result<()> {
    let stored = stored_shape(db, shape.id)?.filter(|stored| !shape.says_more_than(stored));
    db.prepare_cached(
        "INSERT INTO shapes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET needed_until = max(needed_until, ?2), data = ?3
         WHERE needed_until < ?2 OR data != ?3",
    )?
    .execute((shape.id.0 as i64, needed_until, pack_named(&stored.as_deref().unwrap_or(shape))))
    .map(drop)
}
