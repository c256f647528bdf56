//! Duration against time in a bounded number of dots. Neighbours merge into the slowest of them,
//! so an outlier, which has no neighbours, always stays.

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use ts_rs::TS;

use super::block::Points;
use super::operations::Found;
use super::{History, Selection};
use crate::model::Millis;
use crate::model::server::ServerName;
use crate::model::shape::ShapeId;
use crate::store::Error;

/// A chart is about this many times wider than it is high.
const ASPECT: usize = 4;

#[derive(Debug, Serialize, TS)]
pub struct Scatter {
    /// How many operations the dots stand for.
    pub operations: u64,
    /// Oldest first.
    pub dots: Vec<Dot>,
}

/// A real operation: the slowest of `count` at about this time and duration.
#[derive(Debug, Serialize, TS)]
pub struct Dot {
    pub time: Millis,
    pub duration_ms: u64,
    pub shape_id: ShapeId,
    pub server: ServerName,
    pub count: u64,
}

#[derive(Clone, Copy)]
struct Speck {
    time: Millis,
    duration_ms: u64,
    shape: ShapeId,
    source: usize,
    count: u64,
}

#[derive(Default)]
struct Cells {
    specks: HashMap<(Millis, u32), Speck>,
    time_shift: u32,
    duration_shift: u32,
}

impl Cells {
    fn add(&mut self, new: Speck) {
        // The bits of a float rise with its logarithm.
        let row = (new.duration_ms as f32).to_bits() >> self.duration_shift;
        let merge = |old: &mut Speck| {
            *old = Speck {
                count: old.count + new.count,
                ..if new.duration_ms > old.duration_ms { new } else { *old }
            };
        };
        self.specks.entry((new.time >> self.time_shift, row)).and_modify(merge).or_insert(new);
    }

    /// Doubles the cells' width or height until there are few enough.
    fn shrink_to(&mut self, limit: usize) {
        while self.specks.len() > limit {
            let (columns, rows): (HashSet<_>, HashSet<_>) = self.specks.keys().copied().unzip();
            if rows.len() == 1 || columns.len() > ASPECT * rows.len() {
                self.time_shift += 1;
            } else {
                self.duration_shift += 1;
            }
            std::mem::take(&mut self.specks).into_values().for_each(|speck| self.add(speck));
        }
    }
}

impl History {
    pub fn scatter(&self, selection: &Selection, points: usize) -> Result<Scatter, Error> {
        self.read(selection, |view| {
            let mut cells = Cells::default();
            for (index, source) in view.sources.iter().enumerate() {
                let mut take = |block: Found<'_>| {
                    block.open(false, |shapes, bytes, _| {
                        let shapes = view.shapes(shapes)?;
                        for (time, duration_ms, shape) in Points::read(bytes)?.iter() {
                            if let Some(Some(shape)) =
                                shapes.get(shape).filter(|_| view.range.contains(&time))
                            {
                                cells.add(Speck {
                                    time,
                                    duration_ms,
                                    shape: shape.id,
                                    source: index,
                                    count: 1,
                                });
                            }
                        }
                        Ok(())
                    })?;
                    // Times on both sides of 1970 never share a cell.
                    cells.shrink_to(points.max(2));
                    Ok(true)
                };
                view.unsettled_blocks(source).try_for_each(|block| take(block).map(drop))?;
                view.stored_blocks(source, &view.range, take)?;
            }
            let dot = |Speck { time, duration_ms, shape, source, count }| Dot {
                time,
                duration_ms,
                shape_id: shape,
                server: view.sources[source].name.clone(),
                count,
            };
            let mut dots: Vec<_> = cells.specks.into_values().map(dot).collect();
            dots.sort_unstable_by_key(|dot| (dot.time, dot.duration_ms));
            Ok(Scatter { operations: dots.iter().map(|dot| dot.count).sum(), dots })
        })
    }
}
