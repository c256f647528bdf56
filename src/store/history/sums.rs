//! Adds the operations that settle to each shape's statistics, in windows of several widths.

use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{Connection, Result};

use super::block::Block;
use super::time::{DAY, HOUR, MINUTE, SECOND, ceil, floor};
use super::view::stored_shape;
use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::shape::{Shape, ShapeId};
use crate::model::stats::ShapeStats;
use crate::store::codec::{blob, pack, pack_named, unpack};

/// Each is a multiple of the one before. Those under an hour are kept only through a storm.
pub(super) const WIDTHS: [Millis; 8] =
    [SECOND, 5 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, 2 * DAY, 16 * DAY];
/// A window with fewer operations is as quickly read one by one.
const WORTH_SUMMING: Millis = 10_000;
/// How many statistics are held while a server settles.
const MAX_SUMS: usize = 8192;

pub(super) fn read_stats(bytes: &[u8], shape: Arc<Shape>) -> Result<ShapeStats> {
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
        let mut windows: Vec<_> = self.windows.drain().map(|(_, stats)| stats).collect();
        for width in WIDTHS.into_iter().filter(|width| *width >= self.narrowest) {
            // In the order of the index, so that rows that are read together are stored together.
            let key = |stats: &ShapeStats| (floor(stats.first_seen, width), stats.shape.id.0 as i64);
            windows.sort_by_cached_key(key);
            windows.dedup_by(|next, kept| (key(next) == key(kept)).then(|| kept.merge(next)).is_some());
            for new in &windows {
                add_to_window(db, [server, width, key(new).0], new)?;
            }
        }
        windows.iter().try_for_each(|stats| store_shape(db, &stats.shape, ceil(stats.last_seen + 1, HOUR)))
    }
}

pub(super) fn add_to_window(
    db: &Connection,
    [server, width, start]: [i64; 3],
    new: &ShapeStats,
) -> Result<()> {
    let shape = new.shape.id.0 as i64;
    let mut read = db.prepare_cached(
        "SELECT data FROM shape_stats WHERE server = ? AND width = ? AND start = ? AND shape = ?",
    )?;
    let data = match read.query([server, width, start, shape])?.next()? {
        Some(row) => {
            let mut sum = read_stats(blob(row, 0)?, new.shape.clone())?;
            sum.merge(new);
            pack(&sum)
        }
        None => pack(new),
    };
    db.prepare_cached("INSERT INTO shape_stats VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET data = ?5")?
        .execute((server, width, start, shape, data))
        .map(drop)
}

pub(super) fn store_shape(db: &Connection, shape: &Shape, needed_until: Millis) -> Result<()> {
    let stored = stored_shape(db, shape.id)?.filter(|stored| !shape.says_more_than(stored));
    db.prepare_cached(
        "INSERT INTO shapes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET needed_until = max(needed_until, ?2), data = ?3
         WHERE needed_until < ?2 OR data != ?3",
    )?
    .execute((shape.id.0 as i64, needed_until, pack_named(&stored.as_deref().unwrap_or(shape))))
    .map(drop)
}
