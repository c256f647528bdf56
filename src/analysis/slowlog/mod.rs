//! Reads MongoDB logs of every format into slow operations.
//!
//! There are two stages. A [`Decoder`] turns bytes into records and needs no history beyond the entry that
//! it is in, so blocks of a file can be decoded in parallel. A [`Counter`] takes the records in order and
//! applies the rules that span entries. [`LogReader`] joins the two for a live stream.

mod attributes;
mod buffer;
mod cache;
mod counter;
mod decoder;
mod entry;
mod json;
mod lines;
mod outline;
mod record;
mod running;
mod scan;
mod stamp;
#[cfg(test)]
mod tests;
mod text;
mod wrapper;

use std::sync::Arc;

use jiff::tz::TimeZone;

pub use counter::Counter;
pub use decoder::{Decoder, Unfinished};
pub use lines::MAX_LINE_BYTES;
pub use record::Record;
pub use running::RunningReader;
pub use wrapper::last_entry_start;

use crate::model::Millis;
use crate::model::operation::SlowOperation;
use stamp::{Calendar, Stamp};

/// How much a live reader remembers of the commands that it has seen. There may be hundreds of readers.
const LIVE_MEMO_BYTES: usize = 512 * 1024;

#[derive(Clone, Debug)]
pub struct Settings {
    pub threshold_ms: u64,
    /// The zone of stamps that name none.
    pub zone: TimeZone,
    /// The latest plausible time, which dates stamps that have no year.
    pub now: Millis,
    /// Keep each operation's command as logged, literals included, in its `example`.
    pub keep_literals: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { threshold_ms: 30, zone: TimeZone::UTC, now: 0, keep_literals: false }
    }
}

/// What one entry of a log turned out to be.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each operation")]
pub enum LogEvent {
    Operation(SlowOperation),
    /// A slow line that could not be read.
    Unreadable,
    Note {
        time: Millis,
        note: Note,
    },
}

/// An entry that is no slow operation. Those that last for less than the threshold are `Other`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// A change stream, tailing cursor or hello that waited and had nothing to do.
    IdleWait,
    /// A transaction's summary. Its duration includes the time that it sat idle.
    Transaction {
        duration_ms: u64,
    },
    AppliedOplogEntry,
    /// An operation that is still running, and will be logged again when it ends.
    InProgress,
    OwnCommand,
    Started,
    Version(Arc<str>),
    /// This member won an election.
    BecamePrimary,
    SteppedDown,
    ConnectionOpened {
        now_open: Option<u64>,
    },
    ConnectionClosed,
    Other,
}

/// Reads one server's log as it arrives.
pub struct LogReader {
    decoder: Decoder,
    counter: Counter,
}

impl LogReader {
    pub fn new(settings: Settings) -> Self {
        Self { decoder: Decoder::new(&settings, LIVE_MEMO_BYTES), counter: Counter::new(&settings) }
    }

    pub fn set_now(&mut self, now: Millis) {
        self.counter.set_now(now);
    }

    pub fn set_threshold_ms(&mut self, millis: u64) {
        self.counter.threshold_ms = millis;
    }

    /// Takes any piece of a stream, and emits every entry that it completes.
    pub fn push_bytes(&mut self, bytes: &[u8], emit: &mut impl FnMut(LogEvent)) {
        self.decoder.push_bytes(bytes, &mut |record| emit(self.counter.take(record)));
    }

    /// Takes one whole entry of a getLog reply.
    pub fn push_entry(&mut self, entry: &[u8], emit: &mut impl FnMut(LogEvent)) {
        self.decoder.push_entry(entry, &mut |record| emit(self.counter.take(record)));
    }

    /// Ends a stream. Statements are remembered, since their command may open the next file.
    pub fn finish(&mut self, emit: &mut impl FnMut(LogEvent)) {
        self.decoder.finish(&mut |record| emit(self.counter.take(record)));
    }
}

/// The time of a bare log line of any format.
pub fn line_time(line: &[u8], settings: &Settings) -> Option<Millis> {
    line_stamp(line).map(|stamp| Calendar::new(settings).resolve(stamp))
}

/// Whether a bare log line has a stamp that names its zone.
pub fn has_zone(line: &[u8]) -> bool {
    matches!(line_stamp(line), Some(Stamp::Exact(_)))
}

fn line_stamp(line: &[u8]) -> Option<Stamp> {
    Stamp::parse(line.strip_prefix(entry::OPENING).unwrap_or(line)).map(|(stamp, _)| stamp)
}
