//! The locks of an operation, in one form for every version.

use bson::RawDocument;

use crate::model::reply::Reply;
use crate::model::running::{LockMode, LockScope, WantedLock};

/// The strongest mode at each scope, held or waited for. A server never says which collection a lock is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Locks {
    pub global: Option<LockMode>,
    /// The server-wide locks that come before the global one, and before its ticket.
    pub gate: Option<LockMode>,
    database: Option<LockMode>,
    collection: Option<LockMode>,
}

impl Locks {
    pub fn read(entry: &RawDocument) -> Self {
        // 2.0 has one lock.
        let global = entry.text("lockType").and_then(|kind| match kind {
            "read" => Some(LockMode::Shared),
            "write" => Some(LockMode::Exclusive),
            _ => None,
        });
        let mut locks = Self { global, ..Self::default() };
        for (resource, mode) in entry.section("locks").into_iter().flat_map(Reply::fields) {
            let mode = match mode.as_str() {
                // Every operation takes this one as `w`, readers too.
                Some("w") if resource == "ReplicationStateTransition" => LockMode::Read,
                Some("r") => LockMode::Read,
                Some("w") => LockMode::Write,
                Some("R") => LockMode::Shared,
                Some("W") => LockMode::Exclusive,
                _ => continue,
            };
            let slot = match resource {
                "Global" | "^" => &mut locks.global,
                "Database" => &mut locks.database,
                "Collection" => &mut locks.collection,
                "ReplicationStateTransition"
                | "ParallelBatchWriterMode"
                | "FeatureCompatibilityVersion"
                | "MultiDocumentTransactionsBarrier" => &mut locks.gate,
                // 2.2 to 2.6 name the database. `local` is the oplog's, taken beside another.
                _ if resource.starts_with('^') && resource != "^local" => &mut locks.database,
                _ => continue,
            };
            *slot = (*slot).max(Some(mode));
        }
        locks
    }

    pub fn server_shared() -> Self {
        Self { global: Some(LockMode::Shared), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn at(&self, scope: LockScope) -> Option<LockMode> {
        match scope {
            LockScope::Server => self.global.max(self.gate),
            LockScope::Database => self.database,
            LockScope::Collection => self.collection,
            // Whoever may write to a collection may have written any of its documents.
            LockScope::Document => self.collection.filter(|mode| *mode == LockMode::Write),
        }
    }

    /// Locks are taken from the server inwards, so an operation that waits, waits for its innermost.
    pub fn innermost(&self) -> Option<WantedLock> {
        [LockScope::Collection, LockScope::Database, LockScope::Server]
            .into_iter()
            .find_map(|scope| Some(WantedLock { scope, mode: self.at(scope)? }))
    }
}

pub(super) fn conflict(one: LockMode, other: LockMode) -> bool {
    use LockMode::{Exclusive, Shared, Write};
    matches!((one, other), (Exclusive, _) | (_, Exclusive) | (Shared, Write) | (Write, Shared))
}
