//! Why a shape is slow, and the index that would help.

use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    CollectionScan,
    PoorIndex,
    InMemorySort,
    LargeSkip,
    LargeResult,
    LockWait,
    TicketWait,
    WriteConcern,
    WriteConflict,
    FlowControl,
    DiskRead,
    Planning,
    Javascript,
    Waiting,
    Unknown,
}

/// An index to build.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Advice {
    pub namespace: String,
    /// Fields and their directions, in index order.
    pub key: Vec<(String, i32)>,
    /// The options of `createIndex`.
    #[ts(type = "Record<string, unknown>")]
    pub options: serde_json::Map<String, serde_json::Value>,
    pub command: String,
}
