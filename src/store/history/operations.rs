//! Slow operations one by one: storing their blocks, finding blocks again, and listing the newest.

use std::cell::Cell;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use rusqlite::{Connection, Result, params};

use super::block::{self, Block, read_operations, shape_ids};
use super::one_offs::{refused, renamed};
use super::recorder::Slice;
use super::sums::Sums;
use super::time::{HOUR, ceil};
use super::view::{ServerHistory, View, shapes_of};
use super::{History, Selection};
use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::store::Error;
use crate::store::codec::blob;

/// A block that has been found, wherever it is. Its blobs are read only if they are asked for.
pub(super) struct Found<'a> {
    pub first: Millis,
    pub last: Millis,
    /// The narrowest width at which the stored statistics include it. None until it has settled.
    pub summed: Option<Millis>,
    storage: Storage<'a>,
}

enum Storage<'a> {
    Memory(&'a Block),
    Row(&'a Connection, i64),
}

impl Found<'_> {
    /// Gives `read` the block's shapes, its points and, if they are wanted, its details.
    pub fn open(
        &self,
        with_details: bool,
        read: impl FnOnce(&[u8], &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        match self.storage {
            Storage::Memory(block) => read(&block.shapes, &block.points, &block.details),
            Storage::Row(db, id) => db
                .prepare_cached(
                    "SELECT shapes, points, iif(?2, details, x'') FROM operations WHERE rowid = ?1",
                )?
                .query_row((id, with_details), |row| read(blob(row, 0)?, blob(row, 1)?, blob(row, 2)?)),
        }
    }

    /// Those of the view's shapes whose time is `wanted`.
    pub fn operations(
        &self,
        view: &View<'_>,
        wanted: impl Fn(Millis) -> bool,
        take: impl FnMut(SlowOperation),
    ) -> Result<()> {
        self.open(true, |shapes, points, details| {
            read_operations((points, details), &view.shapes(shapes)?, wanted, take)
        })
    }
}

impl View<'_> {
    /// The blocks that may hold selected operations, and have not settled. The newest come first.
    pub fn unsettled_blocks<'a>(&self, source: &'a ServerHistory<'_>) -> impl Iterator<Item = Found<'a>> {
        let blocks = source.slices.iter().flat_map(|slice| &slice.blocks).rev();
        blocks
            .filter(|block| block.last >= self.range.start && block.first < self.range.end)
            .filter(|block| {
                self.selection.shape.is_none_or(|wanted| shape_ids(&block.shapes).any(|id| id == wanted))
            })
            .map(|block| Found {
                first: block.first,
                last: block.last,
                summed: None,
                storage: Storage::Memory(block),
            })
    }

    /// The stored blocks that may hold selected operations of `range`, by falling `last`, until `take` gives false.
    pub fn stored_blocks(
        &self,
        source: &ServerHistory<'_>,
        range: &Range<Millis>,
        mut take: impl FnMut(Found<'_>) -> Result<bool>,
    ) -> Result<()> {
        let shape = self.selection.shape.map(|id| id.0.to_be_bytes());
        // A block ends within the hour in which it starts.
        source.query(
            "SELECT first, last, summed, rowid FROM operations
             WHERE server = ?1 AND last >= ?2 AND last < ?3 AND first < ?4 AND (?5 IS NULL OR instr(shapes, ?5))
             ORDER BY last DESC",
            params![range.start, ceil(range.end, HOUR), range.end, shape],
            |db, mut rows| {
                while let Some(row) = rows.next()? {
                    let (first, last, summed, id) = row.try_into()?;
                    if !take(Found { first, last, summed, storage: Storage::Row(db, id) })? {
                        break;
                    }
                }
                Ok(())
            },
        )
    }
}

impl History {
    /// Newest first.
    pub fn operations(
        &self,
        selection: &Selection,
        limit: usize,
    ) -> std::result::Result<Vec<(ServerName, SlowOperation)>, Error> {
        self.read(selection, |view| {
            let mut found: Vec<(ServerName, SlowOperation)> = Vec::new();
            // Once there are enough, nothing from before this time can make the list.
            let since = Cell::new(view.range.start);
            for source in &view.sources {
                let mut take = |block: Found<'_>| {
                    if block.last < since.get() {
                        return Ok(false);
                    }
                    let (wanted, before) = (since.get()..view.range.end, found.len());
                    block.operations(
                        view,
                        |time| wanted.contains(&time),
                        |one| found.push((source.name.clone(), one)),
                    )?;
                    found[before..].reverse();
                    if found.len() > 2 * limit {
                        found.sort_by_key(|(_, operation)| Reverse(operation.time));
                        since.set(found[limit].1.time + 1);
                        found.truncate(limit);
                    }
                    Ok(true)
                };
                view.unsettled_blocks(source).try_for_each(|block| take(block).map(drop))?;
                view.stored_blocks(source, &view.range, take)?;
            }
            found.sort_by_key(|(_, operation)| Reverse(operation.time));
            found.truncate(limit);
            Ok(found)
        })
    }
}

/// Joins the slices' small blocks into large ones, and adds their operations to the statistics.
/// `room` says how many new shapes may be stored.
pub(super) fn settle(
    db: &Connection,
    server: i64,
    slices: &[Arc<Slice>],
    room: impl FnOnce() -> Result<usize>,
) -> Result<()> {
    let (mut shapes, blocks) = (shapes_of(slices.iter()), || slices.iter().flat_map(|slice| &slice.blocks));
    let Some(mut sums) = Sums::for_blocks(blocks()) else { return Ok(()) };
    let folded = refused(db, &shapes, blocks(), room)?;
    shapes.extend(folded.iter().map(|(id, other)| (*id, Arc::clone(other))));
    let summed = sums.narrowest;
    let mut insert = db.prepare_cached("INSERT INTO operations VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    let mut store = |block: &Block| {
        let ids = renamed(&block.shapes, &folded);
        insert
            .execute((server, block.first, block.last, summed, ids, &block.points, &block.details))
            .map(drop)
    };
    let mut loose = Vec::new();
    for block in blocks() {
        let is_large = block.count > block::MAX_OPERATIONS / 2;
        if loose.len() + block.count > block::MAX_OPERATIONS {
            Block::cut(&mut loose).try_for_each(|joined| store(&joined))?;
            loose.clear();
        }
        if is_large {
            store(block)?;
        }
        let own: Vec<_> = shape_ids(&block.shapes).map(|id| shapes.get(&id).cloned()).collect();
        read_operations(
            (&block.points, &block.details),
            &own,
            |_| true,
            |operation| {
                sums.add(&operation);
                if !is_large {
                    loose.push(operation);
                }
            },
        )?;
        sums.store_if_large(db, server)?;
    }
    Block::cut(&mut loose).try_for_each(|joined| store(&joined))?;
    sums.store(db, server)
}
