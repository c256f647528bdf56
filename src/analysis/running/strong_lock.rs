//! Whether a command that asks for a strong lock would have to wait for it. All that came later would queue behind it.

use bson::RawDocument;

use super::locks::Locks;
use super::read::own_ms;
use crate::model::reply::Reply;
use crate::model::running::{LockMode, LockScope};

/// An operation that has run this long may well go on.
const LASTING_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StrongLock {
    /// No lock at all may be held.
    Exclusive,
    /// Exclusive only if it finds a database closed. No lasting lock may be held.
    SeldomExclusive,
    /// Shared, on its database. No lasting write lock may be held there, and no transaction be open.
    Shared,
}

impl StrongLock {
    /// `list` is a document with `inprog`, of any version.
    pub fn is_free(self, database: &str, list: &RawDocument) -> bool {
        !list.flag("fsyncLock") && !list.documents("inprog").any(|entry| self.would_wait_for(database, entry))
    }

    fn would_wait_for(self, database: &str, entry: &RawDocument) -> bool {
        let (locks, namespace) = (Locks::read(entry), entry.text("ns").unwrap_or_default());
        let waits = entry.flag("waitingForLock");
        // A secondary's cursor sleeps with no lock, though 2.0 still shows the one that it had.
        if !waits && entry.text("op") == Some("getmore") && namespace.starts_with("local.oplog.") {
            return false;
        }
        let is_lasting = waits || own_ms(entry).is_none_or(|millis| millis >= LASTING_MS);
        match self {
            Self::Exclusive => waits || !locks.is_empty(),
            Self::SeldomExclusive => is_lasting && !locks.is_empty(),
            // A transaction keeps its locks, on databases that the list does not name.
            Self::Shared if entry.at("transaction").is_some() => true,
            Self::Shared => {
                // A command on admin can lock any database.
                let is_there =
                    ["", "admin", database].contains(&namespace.split('.').next().unwrap_or_default());
                let is_exclusive = [LockScope::Database, LockScope::Collection]
                    .map(|scope| locks.at(scope))
                    .contains(&Some(LockMode::Exclusive));
                is_there
                    && (is_exclusive
                        || (is_lasting && locks.at(LockScope::Database) == Some(LockMode::Write)))
            }
        }
    }
}
