//! Moves what was recorded to the disk, once a second, in one transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use rusqlite::{Connection, Result};
use tokio::time::{MissedTickBehavior, interval};

use super::metadata::Batch;
use super::recorder::{MODEST_BYTES, Recorder, SETTLE_AFTER, SETTLE_BYTES, Slice};
use super::space::{SHAPE_ROWS_BYTES, Space};
use super::time::now;
use super::{History, events, journal, load, one_offs, operations, running, series};
use crate::store::Error;
use crate::store::codec::pack_named;
use crate::system::clock::monotonic;

/// With the time that a commit takes, this bounds what a kill can lose.
const SAVE_EVERY: Duration = Duration::from_millis(1000);
/// At most one server in this many settles in one save, which spreads a fleet over the minute.
const SETTLING_SHARE: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Settle {
    None,
    Due,
    All,
}

type Unsettled = (Arc<Recorder>, Vec<Arc<Slice>>);

impl History {
    /// Saves and tidies until `stop`, and then saves what is left.
    pub async fn save_until(self: Arc<Self>, stop: impl Future<Output = ()>) {
        if self.store.is_none() {
            return;
        }
        let saving = async {
            let mut stop = std::pin::pin!(stop);
            let mut ticks = interval(SAVE_EVERY);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                // A failure is the store's state to show, and the slices stay for the next try.
                tokio::select! {
                    biased;
                    () = &mut stop => break,
                    _ = ticks.tick() => {}
                    () = self.backlog.grown.notified() => {}
                }
                _ = self.save(Settle::Due).await;
                self.tidy_due.notify_one();
            }
            _ = self.save(Settle::None).await;
        };
        tokio::select! {
            () = saving => {}
            never = self.keep_tidy() => match never {},
        }
    }

    /// Settles everything now, in place of [`Self::save_until`]: for filling a store.
    pub async fn settle(self: &Arc<Self>) -> std::result::Result<(), Error> {
        self.save(Settle::All).await
    }

    pub(super) async fn save(self: &Arc<Self>, settle: Settle) -> std::result::Result<(), Error> {
        let Some(store) = &self.store else { return Ok(()) };
        let (history, path) = (self.clone(), store.path().to_owned());
        let saving = store.write(move |db| {
            if !history.backlog.recovered.load(Relaxed) {
                history.recover(db)?;
            }
            let space = Space::measure(db, &path, &history.retention)?;
            history.note_space(space);
            if !space.has_room() {
                return Ok(None);
            }
            Ok(Some((
                history.write(db, settle, &space)?,
                history.write_metadata(db)?,
                history.documents.write(db)?,
            )))
        });
        let Some(((journaled, settled), metadata, documents)) = saving.await? else { return Ok(()) };
        metadata.iter().for_each(|(recorder, batch)| recorder.metadata.forget(batch));
        self.documents.forget(&documents);
        journaled.iter().for_each(|slice| slice.journaled.store(true, Relaxed));
        for (recorder, slices) in settled {
            slices.last().into_iter().for_each(|last| recorder.forget_up_to(last.number));
        }
        *self.backlog.last_save.lock() = Instant::now();
        self.backlog.saved.store(now(), Relaxed);
        Ok(())
    }

    fn write_metadata(&self, db: &Connection) -> Result<Vec<(Arc<Recorder>, Batch)>> {
        let unsaved =
            self.recorders().into_iter().filter_map(|recorder| Some((recorder.metadata.batch()?, recorder)));
        unsaved.map(|(batch, recorder)| batch.write(db, &recorder.name).map(|()| (recorder, batch))).collect()
    }

    /// Gives the slices that it put in the journal, and the servers that it settled.
    fn write(
        &self,
        db: &Connection,
        settle: Settle,
        space: &Space,
    ) -> Result<(Vec<Arc<Slice>>, Vec<Unsettled>)> {
        let recorders = self.recorders().into_iter();
        let mut held: Vec<Unsettled> =
            recorders.map(|recorder| (recorder.clone(), recorder.slices())).collect();
        held.retain(|(_, slices)| !slices.is_empty());
        held.sort_by_key(|(_, slices)| slices[0].number);

        let (mut turns, now) = (held.len().div_ceil(SETTLING_SHARE), monotonic());
        let is_crowded = self.backlog.bytes.load(Relaxed) > SETTLE_BYTES;
        let (mut settling, mut waiting): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|(recorder, slices)| match settle {
                Settle::Due if turns > 0 && now - slices[0].sealed >= SETTLE_AFTER => {
                    turns -= 1;
                    true
                }
                Settle::Due => is_crowded && recorder.bytes() > MODEST_BYTES,
                other => other == Settle::All,
            });
        // The other two must take everything.
        let mut budget = SaveBudget::new(if settle == Settle::Due { space.room_to_save() } else { u64::MAX });
        for (recorder, slices) in &mut settling {
            let rest = slices.split_off(budget.take(slices.iter(), SHAPE_ROWS_BYTES));
            waiting.extend((!rest.is_empty()).then(|| (recorder.clone(), rest)));
        }
        settling.retain(|(_, slices)| !slices.is_empty());
        for (recorder, slices) in &settling {
            let room_for_shapes = || {
                let places = self.retention.max_shapes().saturating_sub(one_offs::count(db)?);
                Ok(places.min((space.room() / SHAPE_ROWS_BYTES) as usize))
            };
            settle_server(db, &recorder.name, slices, room_for_shapes)?;
        }

        let mut new = Vec::new();
        for (recorder, slices) in &waiting {
            let unsaved = slices.iter().filter(|slice| !slice.journaled.load(Relaxed));
            let taken = unsaved.clone().take(budget.take(unsaved, 0));
            new.extend(taken.map(|slice| (recorder.name.clone(), slice.clone())));
        }
        if budget.has_refused {
            self.backlog.grown.notify_one();
        }
        let number = self.backlog.next_number();
        journal::append(db, number, &new)?;
        journal::forget_before(
            db,
            waiting.iter().map(|(_, slices)| slices[0].number).min().unwrap_or(number),
        )?;
        Ok((new.into_iter().map(|(_, slice)| slice).collect(), settling))
    }
}

/// What one save may still write. The rest waits for the next, so that room can be made in between.
struct SaveBudget {
    whole: u64,
    spent: u64,
    has_refused: bool,
}

impl SaveBudget {
    fn new(whole: u64) -> Self {
        Self { whole, spent: 0, has_refused: false }
    }

    /// How many of a server's slices fit, from the first. One always does, and so does a server that holds little.
    fn take<'a>(&mut self, slices: impl Iterator<Item = &'a Arc<Slice>>, for_each_shape: u64) -> usize {
        let (mut shapes, mut own, mut taken) = (HashSet::default(), 0, 0);
        for slice in slices {
            let new_shapes = slice.shapes.keys().filter(|id| shapes.insert(**id)).count();
            let cost = slice.bytes as u64 + new_shapes as u64 * for_each_shape;
            own += cost;
            if self.spent > 0 && self.spent + cost > self.whole && own > MODEST_BYTES as u64 {
                self.has_refused = true;
                break;
            }
            (self.spent, taken) = (self.spent + cost, taken + 1);
        }
        taken
    }
}

fn settle_server(
    db: &Connection,
    name: &str,
    slices: &[Arc<Slice>],
    room_for_shapes: impl Fn() -> Result<usize>,
) -> Result<()> {
    let checkpoint = slices.iter().rev().find_map(|slice| slice.checkpoint.as_ref()).map(pack_named);
    let server = db
        .prepare_cached(
            "INSERT INTO servers (name, settled, memo) VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET settled = ?2, memo = coalesce(?3, memo) RETURNING id",
        )?
        .query_row((name, slices[slices.len() - 1].number as i64, checkpoint), |row| row.get(0))?;
    series::settle(db, server, slices.iter().flat_map(|slice| &slice.samples).collect())?;
    operations::settle(db, server, slices, &room_for_shapes)?;
    load::settle(db, server, slices, room_for_shapes)?;
    running::settle(db, server, slices)?;
    events::settle(db, server, slices.iter().flat_map(|slice| &slice.events))
}
