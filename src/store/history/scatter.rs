//! The slow operations of a selection, as a chart of duration against time.

use serde::Serialize;
use ts_rs::TS;

use super::block::Points;
use super::operations::Found;
use super::{History, Selection};
use crate::analysis::shape::{GridDot, ScatterGrid};
use crate::model::Millis;
use crate::model::server::ServerName;
use crate::model::shape::{ShapeId, Tier};
use crate::store::Error;

#[derive(Debug, Serialize, TS)]
pub struct Scatter {
    /// How many operations the dots stand for: the server tier's, unless only routers have any.
    pub operations: u64,
    /// The routers' operations, where `operations` and `dots` leave them out. Otherwise null.
    pub router_operations: Option<u64>,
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

impl History {
    pub fn scatter(&self, selection: &Selection, points: usize) -> Result<Scatter, Error> {
        self.read(selection, |view| {
            let mut grid = ScatterGrid::new(points);
            for (index, source) in view.sources.iter().enumerate() {
                let mut take = |block: Found<'_>| {
                    block.open(false, |shapes, bytes, _| {
                        let shapes = view.shapes(shapes)?;
                        for (time, duration_ms, shape) in Points::read(bytes)?.iter() {
                            if let Some(Some(shape)) =
                                shapes.get(shape).filter(|_| view.range.contains(&time))
                            {
                                grid.add(shape.tier, time, duration_ms, (shape.id, index));
                            }
                        }
                        Ok(())
                    })?;
                    Ok(true)
                };
                view.unsettled_blocks(source).try_for_each(|block| take(block).map(drop))?;
                view.stored_blocks(source, &view.range, take)?;
            }
            let dot = |GridDot { time, duration_ms, tag: (shape_id, source), count }: GridDot<(_, usize)>| {
                Dot { time, duration_ms, shape_id, server: view.sources[source].name.clone(), count }
            };
            let tier = Tier::headline(|tier| grid.operations(tier));
            let mut dots: Vec<_> = grid.dots(tier).into_iter().map(dot).collect();
            dots.sort_by_key(|dot| dot.time);
            let router_operations =
                Some(grid.operations(Tier::Router)).filter(|count| *count > 0 && tier == Tier::Server);
            Ok(Scatter { operations: grid.operations(tier), router_operations, dots })
        })
    }
}
