//! What the decoder hands to the counter: one entry, read without looking at any other.

use super::Note;
use super::stamp::Stamp;
use crate::model::operation::SlowOperation;
use crate::shape::Role;

pub struct Record(pub(super) Content);

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each operation")]
pub(super) enum Content {
    Slow(Stamp, Slow),
    Note(Stamp, Note),
    Starting(Stamp, StartupStep),
    Unreadable,
}

pub(super) struct Slow {
    /// Its time is not yet set.
    pub operation: SlowOperation,
    pub role: Role,
    /// Stands for the server and the thread that logged it.
    pub thread: u64,
    /// The cursor of a legacy query or getMore.
    pub cursor: Option<u64>,
}

/// The lines that announce a start, in the order of their writing. A log may have any of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StartupStep {
    Banner,
    Starting,
    Listening,
}

/// Where records go.
pub(super) type Sink<'a> = &'a mut dyn FnMut(Record);
