//! Samples on a grid of time, and the compressed chunk in which a stretch of them is stored.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use rusqlite::{Connection, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::time::floor;
use crate::analysis::status::catalog::SERIES;
use crate::model::Millis;
use crate::store::codec::{compress, damaged, decompress};

/// The step at which each sample has a row of its own.
pub(super) const EXACT: Millis = 1;

/// The series of this release in order, and the id under which that order is stored.
static LAYOUT: LazyLock<(i64, String)> = LazyLock::new(|| {
    let names = SERIES.iter().map(|series| series.id).collect::<Vec<_>>().join(",");
    (xxh3_64(names.as_bytes()) as i64, names)
});

pub(super) fn own_layout(db: &Connection) -> Result<i64> {
    db.prepare_cached("INSERT OR IGNORE INTO layouts VALUES (?, ?)")?.execute((LAYOUT.0, &LAYOUT.1))?;
    Ok(LAYOUT.0)
}

/// Where the series of this release are among stored ones.
pub(super) struct Layout {
    columns: usize,
    pub positions: Vec<Option<usize>>,
}

impl Layout {
    pub fn read(db: &Connection, id: i64) -> Result<Self> {
        if id == LAYOUT.0 {
            return Ok(Self { columns: SERIES.len(), positions: (0..SERIES.len()).map(Some).collect() });
        }
        let names: String = db
            .prepare_cached("SELECT series FROM layouts WHERE id = ?")?
            .query_row([id], |row| row.get(0))?;
        let position = |id| names.split(',').position(|name| name == id);
        Ok(Self {
            columns: names.split(',').count(),
            positions: SERIES.iter().map(|series| position(series.id)).collect(),
        })
    }
}

/// The known values of one series in one step.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub min: f32,
    pub max: f32,
    sum: f64,
    count: f64,
}

impl Cell {
    const UNKNOWN: Self = Self { min: f32::NAN, max: f32::NAN, sum: 0.0, count: 0.0 };

    pub fn of(value: f32) -> Self {
        Self::from_parts([value, value, value, 1.0])
    }

    fn from_parts([mean, min, max, count]: [f32; 4]) -> Self {
        if !mean.is_finite() {
            return Self::UNKNOWN;
        }
        Self { min, max, sum: f64::from(mean) * f64::from(count), count: count.into() }
    }

    fn parts(self) -> [f32; 4] {
        [self.mean(), self.min, self.max, self.count as f32]
    }

    pub fn mean(self) -> f32 {
        if self.count == 0.0 { f32::NAN } else { (self.sum / self.count) as f32 }
    }

    fn merge(&mut self, other: Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.sum += other.sum;
        self.count += other.count;
    }
}

pub(super) struct Grid {
    pub step: Millis,
    pub rows: BTreeMap<Millis, Vec<Cell>>,
}

/// A chunk of exact samples stores only the first of a cell's parts.
fn parts_stored(step: Millis) -> usize {
    if step == EXACT { 1 } else { 4 }
}

impl Grid {
    pub fn new(step: Millis) -> Self {
        Self { step, rows: BTreeMap::new() }
    }

    pub fn add(&mut self, time: Millis, cells: impl ExactSizeIterator<Item = Cell>) {
        let row = self.rows.entry(floor(time, self.step)).or_insert_with(|| vec![Cell::UNKNOWN; cells.len()]);
        row.iter_mut().zip(cells).for_each(|(cell, more)| cell.merge(more));
    }

    /// For a grid of every series.
    pub fn to_chunk(&self, start: Millis) -> Vec<u8> {
        let mut bytes = Vec::new();
        let gaps =
            self.rows.keys().scan(start, |last, time| Some((time - std::mem::replace(last, *time)) as u32));
        write_column(&mut bytes, self.rows.len(), gaps);
        let rows: Vec<_> = self.rows.values().collect();
        for part in 0..parts_stored(self.step) {
            for series in 0..SERIES.len() {
                write_column(
                    &mut bytes,
                    rows.len(),
                    rows.iter().map(|row| row[series].parts()[part].to_bits()),
                );
            }
        }
        compress(&bytes)
    }

    /// Adds these series of the chunk's rows that touch `range`.
    pub fn add_chunk(&mut self, chunk: &Chunk<'_>, series: &[usize], range: &Range<Millis>) -> Result<()> {
        let Chunk { step, start, layout, data } = chunk;
        let (bytes, parts) = (decompress(data)?, parts_stored(*step));
        let columns = 1 + parts * layout.columns;
        if bytes.is_empty() || bytes.len() % (4 * columns) != 0 {
            return Err(damaged("a chunk has the wrong length"));
        }
        let rows = bytes.len() / 4 / columns;
        let column = |index: usize| read_column(&bytes[index * 4 * rows..][..4 * rows]);
        let mut cells = vec![[f32::NAN; 4]; rows * series.len()];
        for (place, position) in series.iter().map(|series| layout.positions[*series]).enumerate() {
            let Some(position) = position else { continue };
            for part in 0..parts {
                for (row, bits) in
                    cells.chunks_mut(series.len()).zip(column(1 + part * layout.columns + position))
                {
                    row[place][part] = f32::from_bits(bits);
                }
            }
        }
        let mut time = *start;
        for (gap, row) in column(0).zip(cells.chunks(series.len().max(1))) {
            time += Millis::from(gap);
            if time + step > range.start && time < range.end {
                self.add(
                    time,
                    row.iter()
                        .map(|cell| if parts == 1 { Cell::of(cell[0]) } else { Cell::from_parts(*cell) }),
                );
            }
        }
        Ok(())
    }
}

pub(super) struct Chunk<'a> {
    pub step: Millis,
    pub start: Millis,
    pub layout: Layout,
    pub data: &'a [u8],
}

/// Each word is XORed with the one before, and like bytes are put together: what hardly changes becomes zeros.
fn write_column(bytes: &mut Vec<u8>, rows: usize, words: impl Iterator<Item = u32>) {
    let (start, mut last) = (bytes.len(), 0);
    bytes.resize(start + 4 * rows, 0);
    for (row, word) in words.enumerate() {
        for (plane, byte) in (word ^ std::mem::replace(&mut last, word)).to_be_bytes().into_iter().enumerate()
        {
            bytes[start + plane * rows + row] = byte;
        }
    }
}

fn read_column(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let rows = bytes.len() / 4;
    (0..rows).scan(0, move |word, row| {
        *word ^= u32::from_be_bytes([0, 1, 2, 3].map(|plane| bytes[plane * rows + row]));
        Some(*word)
    })
}
