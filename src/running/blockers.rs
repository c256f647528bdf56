//! Finds what each waiting operation waits for. A server lists who has which kind of lock, never who blocks whom.

use foldhash::HashMap;

use super::Seen;
use super::locks::conflict;
use super::state::is_write;
use crate::model::running::{LockMode, LockScope, OperationState, RunningKind, WantedLock};

/// The entries of one reply are not read at one instant.
const SKEW_MS: u64 = 50;

/// Sets `waits_for`. The links never form a circle.
pub(super) fn link(seen: &mut [Seen]) {
    let holders = [false, true].map(|writes| ticket_holders(seen, writes).first().copied());
    let mut links: Vec<Option<usize>> = vec![None; seen.len()];
    for index in 0..seen.len() {
        let waiter = &seen[index];
        let found = match (waiter.view.state, waiter.view.wanted_lock) {
            (OperationState::Lock, Some(wanted)) => lock_blocker(seen, index, wanted),
            (OperationState::Ticket, _) => {
                holders[usize::from(wants_write_ticket(waiter))].map(|holder| (holder, true))
            }
            _ => None,
        };
        let leads_back =
            |blocker| std::iter::successors(Some(blocker), |at| links[*at]).any(|at| at == index);
        if let Some((blocker, likely)) = found.filter(|(blocker, _)| !leads_back(*blocker)) {
            links[index] = Some(blocker);
            seen[index].view.waits_for = Some(seen[blocker].view.id.clone());
            seen[index].view.waits_for_is_likely = likely;
        }
    }
}

fn lock_blocker(seen: &[Seen], waiter: usize, wanted: WantedLock) -> Option<(usize, bool)> {
    let candidates = lock_candidates(seen, &seen[waiter], wanted);
    let (claim, _, blocker) = candidates.min_by_key(|(claim, age, _)| (*claim, std::cmp::Reverse(*age)))?;
    let is_certain = match claim {
        Claim::Holds => {
            seen[blocker].locks.at(wanted.scope) == Some(LockMode::Exclusive) || is_fsync(&seen[blocker])
        }
        Claim::QueuedAhead => true,
        Claim::MayHold | Claim::Uses => false,
    };
    Some((blocker, !is_certain))
}

fn is_fsync(seen: &Seen) -> bool {
    seen.view.kind == RunningKind::FsyncLock
}

/// Why an entry could be in a waiter's way, the best reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// It has the lock in a mode that keeps others out.
    Holds,
    /// A transaction keeps its locks until it ends, and they could be on any collection.
    MayHold,
    /// It has worked on the same collection since before the wait began.
    Uses,
    QueuedAhead,
}

/// Each entry that could be in the way: its claim, its age and its position.
pub(super) fn lock_candidates(
    seen: &[Seen],
    waiter: &Seen,
    wanted: WantedLock,
) -> impl Iterator<Item = (Claim, u64, usize)> {
    let waited = waiter.view.waiting_ms.unwrap_or(0);
    seen.iter().enumerate().filter_map(move |(index, other)| {
        let mode = other.locks.at(wanted.scope).filter(|mode| conflict(*mode, wanted.mode))?;
        let view = &other.view;
        let (is_same, age) = (is_same_resource(waiter, other, wanted.scope), view.running_ms.unwrap_or(0));
        let predates = |age: u64| age.saturating_add(SKEW_MS) >= waited;
        let (claim, age) = if std::ptr::eq(other, waiter) {
            return None;
        } else if is_same && view.wanted_lock.is_some_and(|theirs| theirs.scope == wanted.scope) {
            // A request for a shared or exclusive lock stops those behind it. After a yield, a wait's length is unknown.
            let theirs = view.waiting_ms.unwrap_or(0);
            let is_ahead = mode >= LockMode::Shared && (wanted.mode < LockMode::Shared || theirs > waited);
            is_ahead.then_some((Claim::QueuedAhead, theirs))?
        } else if is_same && mode >= LockMode::Shared {
            (Claim::Holds, age)
        } else if let Some(transaction) = view.transaction {
            predates(transaction.open_ms).then_some((Claim::MayHold, transaction.open_ms))?
        } else {
            (is_same && predates(age)).then_some((Claim::Uses, age))?
        };
        Some((claim, age, index))
    })
}

fn is_same_resource(one: &Seen, other: &Seen, scope: LockScope) -> bool {
    let names = one.view.namespace.as_deref().zip(other.view.namespace.as_deref());
    match scope {
        LockScope::Server => true,
        LockScope::Database => {
            names.is_some_and(|(one, other)| one.split('.').next() == other.split('.').next())
        }
        LockScope::Collection => names.is_some_and(|(one, other)| one == other),
        LockScope::Document => false,
    }
}

pub(super) fn wants_write_ticket(waiter: &Seen) -> bool {
    waiter.view.transaction.is_some() || waiter.view.operation.as_deref().is_some_and(is_write)
}

/// The largest group of like operations that hold read or write tickets, longest running first.
pub(super) fn ticket_holders(seen: &[Seen], writes: bool) -> Vec<usize> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::default();
    for (index, Seen { view, locks, .. }) in seen.iter().enumerate() {
        // An idle transaction gives its ticket back. An operation that waits for a lock keeps its own.
        let has_ticket = matches!(view.state, OperationState::Running | OperationState::Lock);
        if has_ticket && locks.global.is_some_and(|mode| (mode == LockMode::Write) == writes) {
            groups.entry((&view.shape_id, &view.application)).or_default().push(index);
        }
    }
    groups.into_values().max_by_key(|group| (group.len(), std::cmp::Reverse(group[0]))).unwrap_or_default()
}
