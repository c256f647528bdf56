//! How far a server's log has been read.

use serde::{Deserialize, Serialize};

use super::Millis;

/// A start time is worked out from the uptime, which old servers give in whole seconds.
pub const START_WOBBLE_MS: u64 = 1500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogPosition {
    pub place: LogCursor,
    /// The latest time of any operation, and how many had it. It serves where the place cannot be found again.
    pub newest: Option<(Millis, u64)>,
}

impl LogPosition {
    pub fn pass(&mut self, time: Millis) {
        match &mut self.newest {
            Some((newest, count)) if *newest >= time => *count += u64::from(*newest == time),
            newest => *newest = Some((time, 1)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogCursor {
    /// Nothing has been read, or it came through a pipe.
    #[default]
    Unknown,
    File(FileMark),
    Ring(RingMark),
}

/// A place in a file that is known by its content, so that it is found again under another name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileMark {
    pub offset: u64,
    /// The hash of the `hashed` bytes before the offset.
    pub hash: u64,
    pub hashed: usize,
    /// When the file had last been written to. No file that is older can hold what follows.
    pub modified: Millis,
}

/// A place in getLog's ring.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RingMark {
    /// The server's count of its lines.
    pub total: Option<u64>,
    /// The hash of the last line, or of every line where there is no count. Empty before the first call.
    pub seen: Vec<u64>,
    /// When that run of the server started.
    pub started: Option<Millis>,
}
