//! What a server is doing at one moment, and who waits for whom. No literal is in any of it.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};
use ts_rs::TS;

use super::Millis;
use super::server::ServerName;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum OperationState {
    #[default]
    Running,
    Lock,
    Ticket,
    WriteConcern,
    FlowControl,
    /// It does nothing, and holds locks: a transaction between statements, or an fsync lock.
    Idle,
}

impl OperationState {
    /// The states that are counted, each with its label.
    pub const ACTIVE: [(Self, &str); 5] = [
        (Self::Running, "running"),
        (Self::Lock, "lock"),
        (Self::Ticket, "ticket"),
        (Self::WriteConcern, "write_concern"),
        (Self::FlowControl, "flow_control"),
    ];

    pub fn is_wait(self) -> bool {
        !matches!(self, Self::Running | Self::Idle)
    }
}

/// Applications' active operations, listed or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct StateCounts {
    pub running: u64,
    pub lock: u64,
    /// Null from 3.0 to 4.0, where a wait for a ticket looks like running.
    pub ticket: Option<u64>,
    pub write_concern: u64,
    pub flow_control: u64,
}

impl StateCounts {
    pub fn get(&self, state: OperationState) -> Option<u64> {
        match state {
            OperationState::Running => Some(self.running),
            OperationState::Lock => Some(self.lock),
            OperationState::Ticket => self.ticket,
            OperationState::WriteConcern => Some(self.write_concern),
            OperationState::FlowControl => Some(self.flow_control),
            OperationState::Idle => None,
        }
    }

    pub fn total(&self) -> u64 {
        OperationState::ACTIVE.iter().filter_map(|(state, _)| self.get(*state)).fold(0, u64::saturating_add)
    }

    pub fn add(&mut self, state: OperationState, more: u64) {
        let count = match state {
            OperationState::Running => &mut self.running,
            OperationState::Lock => &mut self.lock,
            OperationState::Ticket => self.ticket.get_or_insert(0),
            OperationState::WriteConcern => &mut self.write_concern,
            OperationState::FlowControl => &mut self.flow_control,
            OperationState::Idle => return,
        };
        *count = count.saturating_add(more);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RunningKind {
    #[default]
    Operation,
    /// An open transaction between two statements.
    IdleTransaction,
    FsyncLock,
    /// One of the server's own threads. It is listed only while an operation waits for it.
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum LockScope {
    Server,
    Database,
    Collection,
    Document,
}

/// MongoDB's `r`, `w`, `R` and `W`. The first two are what ordinary reads and writes take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum LockMode {
    Read,
    Write,
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct WantedLock {
    pub scope: LockScope,
    pub mode: LockMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct OpenTransaction {
    pub open_ms: u64,
    /// All the time between its statements.
    pub idle_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct RunningOperation {
    /// Unique on its server while it runs: the opid, where there is one.
    pub id: String,
    pub kind: RunningKind,
    pub state: OperationState,
    /// The server does not name this wait. It is concluded from the locks that the operation has.
    pub state_is_likely: bool,
    pub namespace: Option<String>,
    /// As in the log. For a background thread, its name.
    pub operation: Option<String>,
    pub shape: Option<String>,
    /// The id that its log line has.
    pub shape_id: Option<String>,
    pub internal: bool,
    pub application: Option<String>,
    pub client: Option<String>,
    pub plan: Option<String>,
    /// At least this long. Null in the first sample of one that the server gives no time for.
    pub running_ms: Option<u64>,
    /// How long the present wait has lasted, at least. Null unless `state` is a wait.
    pub waiting_ms: Option<u64>,
    pub wanted_lock: Option<WantedLock>,
    pub transaction: Option<OpenTransaction>,
    /// How far the present phase of an index build or the like has come.
    pub percent_done: Option<u8>,
    /// The `id` of what it waits for.
    pub waits_for: Option<String>,
    /// The server does not say enough to be sure of `waits_for`.
    pub waits_for_is_likely: bool,
    /// The shell command that ends it. leafwatch never runs it.
    pub kill_command: Option<String>,
}

/// What the operations nearest to the root wait for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    TS,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BlockageKind {
    Lock,
    Ticket,
    WriteConcern,
    FlowControl,
    FsyncLock,
}

/// Operations of one shape and application that wait for the same thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Waiters {
    /// Such as `4 updates by _id from checkout`.
    pub text: String,
    pub count: u64,
    /// The one that has waited longest.
    pub longest: RunningOperation,
    /// Those that wait for these in turn, the largest group first.
    pub waiters: Vec<Waiters>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct BlockageRoot {
    /// Such as `a transaction from billing-batch, open 13 s, idle 13 s`.
    pub text: String,
    pub likely: bool,
    /// The likely holder of a lock has no `kill_command` here.
    pub operation: RunningOperation,
    /// The others that hold the lock too or, if `likely`, that could hold it instead. A long list ends with `3 more`.
    #[serde(default)]
    pub rivals: Vec<String>,
}

/// A command that ends only what is known to be in the way. leafwatch never runs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Remedy {
    pub command: String,
    /// Null where it ends the root. Else the waiter that it ends, behind which the others queue.
    pub waiter: Option<String>,
}

/// All that waits for one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Blockage {
    pub kind: BlockageKind,
    /// Set if every victim is on one collection.
    pub namespace: Option<String>,
    /// How many operations wait. An fsync lock is a blockage even with none.
    pub waiting: u64,
    /// The longest wait, or with no victim how long the root has been seen.
    pub blocked_ms: u64,
    /// Such as `writes to shop.orders blocked for 12 s. Not an index problem.`
    pub headline: String,
    /// Lines that lead from the largest group of victims to the root.
    pub explanation: Vec<String>,
    /// Null where the cause is not on this server, or is not in the sample.
    pub root: Option<BlockageRoot>,
    /// Those that wait for the root itself: the largest group first, and those of the root's own shape last.
    pub victims: Vec<Waiters>,
    #[serde(default)]
    pub remedy: Option<Remedy>,
}

/// One sample of one server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct CurrentOperations {
    pub server: ServerName,
    /// Null, as `counts` is, while the server gives no sample: the empty lists then mean nothing.
    pub time: Option<Millis>,
    pub counts: Option<StateCounts>,
    /// Longest running first.
    pub operations: Vec<RunningOperation>,
    /// How many more there are than `operations` lists.
    pub omitted: u64,
    /// Longest first.
    pub blockages: Vec<Blockage>,
}

impl CurrentOperations {
    /// Operations kept by [`Self::compact`]. Blockages carry their own.
    const COMPACT_OPERATIONS: usize = 50;

    /// What is worth sending or storing: the blockages, and the longest of the operations past the threshold.
    pub fn compact(&self, threshold_ms: u64) -> Self {
        let operations: Vec<_> = self
            .operations
            .iter()
            .filter(|operation| operation.running_ms >= Some(threshold_ms))
            .take(Self::COMPACT_OPERATIONS)
            .cloned()
            .collect();
        Self {
            server: self.server.clone(),
            omitted: self.omitted.saturating_add((self.operations.len() - operations.len()) as u64),
            operations,
            blockages: self.blockages.clone(),
            ..*self
        }
    }

    pub fn is_quiet(&self) -> bool {
        self.operations.is_empty() && self.blockages.is_empty()
    }
}
