//! Counts of clients, kept as versions. A version that is not worth its bytes yet waits for a later count.

use serde_bytes::ByteBuf;

use super::metadata::{self, Revision, Subject};
use super::time::{HOUR, MINUTE};
use super::{History, Recorder};
use crate::model::clients::{Client, Clients, differ};
use crate::model::{Millis, Moment};
use crate::store::Error;
use crate::store::codec::{compress, decompress, pack, unpack};

/// Each byte takes this long to earn: 0.9 MB a day, and under twice that in half-empty pages.
const MS_PER_BYTE: Millis = 100;
/// Of a row and its index entries.
const OVERHEAD_BYTES: usize = 120;
/// How far a large change may borrow, so that an incident is kept in more detail than the churn around it.
const CREDIT: Millis = 2 * HOUR;
const SMALL_CREDIT: Millis = 10 * MINUTE;
const LARGE_PERCENT: u64 = 10;

/// What was last stored of one server's clients.
#[derive(Default)]
pub struct ClientsRecorder {
    /// The inner None is stored too: it says that they are unknown.
    stored: Option<Option<Vec<Client>>>,
    /// When the bytes so far will have been earned, by the monotonic clock.
    earned_at: Option<Millis>,
}

impl ClientsRecorder {
    pub fn add(&mut self, recorder: &Recorder, rows: Option<&[Client]>, time: Moment) {
        let stored = self.stored.as_ref().map(Option::as_deref);
        let debt = self.earned_at.map_or(0, |earned_at| earned_at - time.monotonic).max(0);
        let is_due = match (stored, rows) {
            _ if stored == Some(rows) => false,
            (Some(Some(before)), Some(rows)) if !is_large_change(before, rows) => debt <= SMALL_CREDIT,
            (_, Some(_)) => debt <= CREDIT,
            (_, None) => true,
        };
        if !is_due {
            return;
        }
        let packed = rows.map(|rows| ByteBuf::from(compress(&pack(&rows))));
        let bytes = packed.as_ref().map_or(0, |packed| packed.len()) + OVERHEAD_BYTES;
        recorder.add_metadata(Subject::Clients, "", time.wall, Revision::New, packed.as_ref());
        self.earned_at = Some(time.monotonic + debt + bytes as Millis * MS_PER_BYTE);
        self.stored = Some(rows.map(<[_]>::to_vec));
    }
}

fn is_large_change(before: &[Client], now: &[Client]) -> bool {
    let total = |rows: &[Client]| rows.iter().map(|row| row.connections).sum();
    let is_new = |row: &Client| before.iter().all(|known| known.application != row.application);
    differ(total(before), total(now), LARGE_PERCENT) || now.iter().any(is_new)
}

impl History {
    /// The version in force at a time, which has the time when it was counted. The server may not have been watched.
    pub fn clients_at(&self, server: &str, at: Millis) -> Result<Option<Clients>, Error> {
        self.read_tables(|db| {
            let version = metadata::version_at::<ByteBuf>(db, server, Subject::Clients, at)?;
            version
                .map(|(time, packed)| Ok(Clients { time, rows: unpack(&decompress(&packed)?)? }))
                .transpose()
        })
    }
}
