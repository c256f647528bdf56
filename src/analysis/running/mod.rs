//! Reads samples of a server's running operations, and works out who waits for whom.
//! Pure: no I/O, and time is an argument.

mod blockage;
mod blockers;
mod clearance;
mod conflicts;
mod correlator;
mod lock_table;
mod locks;
mod read;
mod request;
mod sentences;
mod state;
#[cfg(test)]
mod tests;

pub use clearance::StrongLock;
pub use correlator::Correlator;
pub use lock_table::LockTable;
pub use read::{Reader, RunningSample};
pub use request::{MAX_LISTED, aggregate_command, current_op_command, plain_command};
pub use state::{Dialect, Tickets};

use crate::model::Millis;
use crate::model::index::{HintId, is_collection_scan};
use crate::model::operation::SlowOperation;
use crate::model::running::{CurrentOperations, LockScope, RunningKind, RunningOperation};
use crate::model::server::ServerName;
use blockage::{MIN_BLOCKED_MS, blockages};
use locks::Locks;

/// Applications leave transactions idle between statements all the time. Only one this old is news by itself.
const NOTABLE_TRANSACTION_MS: u64 = 1000;

/// One entry of a sample: what is shown of it, and what only the analysis needs.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub view: RunningOperation,
    /// What its slow line would say, but for the figures.
    line: Option<SlowOperation>,
    locks: Locks,
    /// By the server's clock.
    at: Millis,
    /// The server's own figure. In a batch, it is the present statement's time.
    own_ms: Option<u64>,
    yields: u64,
    write_conflicts: u64,
    /// One statement of an update or a delete.
    is_statement: bool,
    /// The positions of the others that are, or could be, in its way beside the one that it `waits_for`.
    rivals: Vec<usize>,
}

impl Seen {
    fn is_applications(&self) -> bool {
        self.view.kind == RunningKind::Operation && !self.view.internal
    }

    fn is_victim(&self) -> bool {
        self.is_applications() && self.view.state.is_wait()
    }

    fn waits_for_document(&self) -> bool {
        self.view.wanted_lock.is_some_and(|wanted| wanted.scope == LockScope::Document)
    }

    fn is_scanning(&self) -> bool {
        self.view.plan.as_deref().is_some_and(is_collection_scan)
    }
}

impl RunningSample {
    pub fn hints(&self) -> impl Iterator<Item = HintId> {
        self.seen.iter().flat_map(|seen| &seen.line).flat_map(|line| line.shape.query.hints.iter().copied())
    }

    /// Whether a wait for a lock has lasted long enough to be a blockage.
    pub fn is_blocked_by_lock(&self) -> bool {
        let is_blocked =
            |seen: &Seen| seen.view.wanted_lock.is_some() && seen.view.waiting_ms >= Some(MIN_BLOCKED_MS);
        self.seen.iter().any(is_blocked)
    }

    /// Replaces what was concluded about who waits for whom with what the server says.
    pub fn consult(&mut self, table: &LockTable) {
        blockers::link(&mut self.seen, Some(table));
    }

    /// The sample as it is shown.
    pub fn view(&self, server: ServerName, time: Millis) -> CurrentOperations {
        let is_waited_for =
            |id: &String| self.seen.iter().any(|other| other.view.waits_for.as_ref() == Some(id));
        let is_shown = |operation: &&RunningOperation| match operation.kind {
            RunningKind::Operation | RunningKind::FsyncLock => true,
            RunningKind::IdleTransaction if operation.running_ms >= Some(NOTABLE_TRANSACTION_MS) => true,
            RunningKind::IdleTransaction | RunningKind::Background => is_waited_for(&operation.id),
        };
        CurrentOperations {
            server,
            time: Some(time),
            counts: Some(self.counts),
            operations: self.seen.iter().map(|seen| &seen.view).filter(is_shown).cloned().collect(),
            omitted: self.omitted,
            blockages: blockages(self),
        }
    }
}
