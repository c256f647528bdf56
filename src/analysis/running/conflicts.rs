//! Finds writes that are stuck on a document which an open transaction has written.
//! The server shows them as running: they fail with a write conflict, sleep, and try again.

use foldhash::HashMap;

use super::sample::SampledOperation;
use crate::model::Millis;
use crate::model::running::{LockMode, LockScope, OperationState, WantedLock};

/// A write that has had no new conflict for this long has got through.
const LONGEST_SLEEP_MS: Millis = 1000;

/// The writes that had met a conflict by the last sample.
#[derive(Default)]
pub(super) struct Conflicts(HashMap<String, Retrying>);

struct Retrying {
    at: Millis,
    own_ms: u64,
    conflicts: u64,
    yields: u64,
    /// The last sample in which its conflicts had grown.
    grew: Option<Millis>,
    stuck_ms: u64,
}

impl Conflicts {
    /// Turns each write that has only retried since the last sample into a wait, if a transaction was open all that time.
    pub fn mark_stuck(&mut self, seen: &mut [SampledOperation]) {
        let writers = seen.iter().filter(|seen| seen.locks.at(LockScope::Document).is_some());
        let oldest_ms = writers.filter_map(|seen| Some(seen.view.transaction?.open_ms)).max();
        let before = std::mem::take(&mut self.0);
        // Inside a transaction a conflict is an error, and is not retried.
        for seen in seen.iter_mut().filter(|seen| seen.write_conflicts > 0 && seen.view.transaction.is_none())
        {
            let (at, own_ms, conflicts, yields) =
                (seen.at, seen.own_ms.unwrap_or(0), seen.write_conflicts, seen.yields);
            let mut now = Retrying { at, own_ms, conflicts, yields, grew: None, stuck_ms: 0 };
            let view = &mut seen.view;
            // An insert sleeps with no lock, which can pass for another wait.
            let is_unexplained = view.state == OperationState::Running || view.state_is_likely;
            if let Some(earlier) = before.get(&view.id)
                && let Some(gap) = now.only_retried_since(earlier)
                && let Some(oldest_ms) = oldest_ms.filter(|oldest_ms| is_unexplained && *oldest_ms >= gap)
            {
                let from_the_start = if yields <= conflicts.saturating_add(1) { own_ms } else { 0 };
                now.stuck_ms = earlier.stuck_ms.saturating_add(gap).max(from_the_start).min(oldest_ms);
                (view.state, view.state_is_likely) = (OperationState::Lock, true);
                view.wanted_lock = Some(WantedLock { scope: LockScope::Document, mode: LockMode::Exclusive });
                view.waiting_ms = Some(now.stuck_ms);
            }
            self.0.insert(view.id.clone(), now);
        }
    }
}

impl Retrying {
    /// The time between the two samples, if one statement did nothing else in it.
    fn only_retried_since(&mut self, earlier: &Self) -> Option<u64> {
        let gap = u64::try_from(self.at.saturating_sub(earlier.at)).ok()?;
        let conflicts = self.conflicts.checked_sub(earlier.conflicts)?;
        self.grew = if conflicts > 0 { Some(self.at) } else { earlier.grew };
        let goes_on = self.grew.is_some_and(|grew| self.at.saturating_sub(grew) < LONGEST_SLEEP_MS);
        // A retry yields at most once. Further yields are those of a write that gets on with its work.
        let stands_still = self.yields.checked_sub(earlier.yields)? <= conflicts.saturating_add(1);
        let is_same_statement = self.own_ms >= earlier.own_ms.saturating_add(gap / 2);
        (goes_on && stands_still && is_same_statement).then_some(gap)
    }
}
