//! Samples of running operations, kept so as to say what ran at a past moment.

use std::sync::Arc;

use rusqlite::{Connection, Result, params};

use super::packed_running::Packed;
use super::recorder::Slice;
use super::time::{self, HOUR, floor};
use super::{History, Selection};
use crate::model::Millis;
use crate::model::running::CurrentOperations;
use crate::store::Error;
use crate::store::codec::{blob, compress, decompress, pack, unpack};

const SAMPLES_PER_ROW: usize = 64;

pub(super) fn settle(db: &Connection, server: i64, slices: &[Arc<Slice>]) -> Result<()> {
    let mut samples: Vec<_> = slices.iter().flat_map(|slice| &slice.running).collect();
    samples.sort_by_key(|(time, _)| *time);
    let hours = samples.chunk_by(|one, next| floor(one.0, HOUR) == floor(next.0, HOUR));
    for row in hours.flat_map(|hour| hour.chunks(SAMPLES_PER_ROW)) {
        let plain = row.iter().map(|(time, bytes)| Ok((*time, decompress(bytes)?.into())));
        let data = compress(&pack(&plain.collect::<Result<Vec<Packed>>>()?));
        let (first, last) = (row[0].0, row[row.len() - 1].0);
        db.prepare_cached("INSERT INTO running VALUES (?, ?, ?, ?)")?.execute((server, first, last, data))?;
    }
    Ok(())
}

impl History {
    /// For each selected server, its sample nearest to `at`. Where none is near, that has no `time`.
    pub fn running(
        &self,
        selection: &Selection,
        at: Millis,
    ) -> std::result::Result<Vec<CurrentOperations>, Error> {
        let near = time::range(at.saturating_sub(self.least_gap()), at.saturating_add(self.least_gap()));
        let distance = |time: Millis| time.abs_diff(at);
        self.read(selection, |view| {
            let mut found = Vec::new();
            for source in &view.sources {
                let unsettled = source.slices.iter().flat_map(|slice| &slice.running);
                let nearest = unsettled.min_by_key(|(time, _)| distance(*time));
                let mut samples = Vec::from_iter(
                    nearest
                        .map(|(time, bytes)| decompress(bytes).map(|plain| (*time, plain.into())))
                        .transpose()?,
                );
                source.each(
                    "SELECT data FROM running WHERE server = ? AND last >= ? AND last < ? AND first < ?",
                    params![near.start, time::ceil(near.end, HOUR), near.end],
                    |_, row| {
                        unpack::<Vec<Packed>>(&decompress(blob(row, 0)?)?).map(|more| samples.extend(more))
                    },
                )?;
                found.push(
                    match samples
                        .iter()
                        .filter(|(time, _)| near.contains(time))
                        .min_by_key(|(time, _)| distance(*time))
                    {
                        Some((_, bytes)) => unpack(bytes)?,
                        None => {
                            CurrentOperations { server: source.name.clone(), ..CurrentOperations::default() }
                        }
                    },
                );
            }
            Ok(found)
        })
    }
}
