//! Gathers waiting operations into blockages: one tree for each thing that is waited for in the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::blockers::{Claim, lock_candidates, ticket_holders, wants_write_ticket};
use super::{Listing, Seen, sentences};
use crate::model::running::{Blockage, BlockageKind, BlockageRoot, OperationState, RunningKind, Waiters};

/// Shorter waits are part of a busy server's normal work.
const MIN_BLOCKED_MS: u64 = 1000;
const MAX_BLOCKAGES: usize = 10;
/// Further groups that wait for the same thing are counted, and not shown.
const MAX_GROUPS: usize = 8;
const MAX_DEPTH: usize = 8;

/// A server's blockages, longest first: each wait of a second or more with all that shares its root, and any fsync lock.
pub fn blockages(listing: &Listing) -> Vec<Blockage> {
    let forest = Forest::new(&listing.seen);
    // Waiters whose blocker is not in sight belong together by what they wait for.
    let mut rootless: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    let mut found = Vec::new();
    for (index, seen) in listing.seen.iter().enumerate().filter(|(_, seen)| seen.view.waits_for.is_none()) {
        let view = &seen.view;
        if view.state.is_wait() {
            let place = view.namespace.as_ref().filter(|_| view.state == OperationState::Lock);
            rootless.entry((view.state, place)).or_default().push(index);
        } else {
            found.extend(forest.blockage(Some(seen), &forest.waiters[index]));
        }
    }
    found.extend(rootless.values().filter_map(|tops| forest.blockage(None, tops)));
    // Past the limit of the list, the waiters that were only counted go to the one blockage that can be theirs.
    if let [only] = &mut found[..]
        && listing.omitted > 0
    {
        add_unlisted(only, listing);
    }
    found.sort_by_key(|blockage| Reverse(blockage.blocked_ms));
    found.truncate(MAX_BLOCKAGES);
    found.iter_mut().for_each(sentences::explain);
    found
}

fn add_unlisted(blockage: &mut Blockage, listing: &Listing) {
    let states: &[OperationState] = match blockage.kind {
        BlockageKind::Lock | BlockageKind::FsyncLock => &[OperationState::Lock, OperationState::Ticket],
        BlockageKind::Ticket => &[OperationState::Ticket],
        BlockageKind::WriteConcern => &[OperationState::WriteConcern],
        BlockageKind::FlowControl => &[OperationState::FlowControl],
    };
    let counted = states.iter().filter_map(|state| listing.counts.get(*state)).fold(0, u64::saturating_add);
    blockage.waiting = blockage.waiting.max(counted);
}

struct Forest<'a> {
    seen: &'a [Seen],
    /// For each entry, those that wait for it.
    waiters: Vec<Vec<usize>>,
}

impl<'a> Forest<'a> {
    fn new(seen: &'a [Seen]) -> Self {
        let positions: HashMap<_, _> =
            seen.iter().enumerate().map(|(at, seen)| (&seen.view.id, at)).collect();
        let mut waiters = vec![Vec::new(); seen.len()];
        for (index, waiter) in seen.iter().enumerate() {
            if let Some(blocker) = waiter.view.waits_for.as_ref().and_then(|id| positions.get(id)) {
                waiters[*blocker].push(index);
            }
        }
        Self { seen, waiters }
    }

    /// These entries, and all that wait for them in turn.
    fn with_descendants(&self, tops: &[usize]) -> Vec<&'a Seen> {
        let mut all = tops.to_vec();
        let mut next = 0;
        while let Some(index) = all.get(next) {
            all.extend(&self.waiters[*index]);
            next += 1;
        }
        all.into_iter().map(|index| &self.seen[index]).collect()
    }

    /// `tops` wait for the root itself.
    fn blockage(&self, root: Option<&Seen>, tops: &[usize]) -> Option<Blockage> {
        let mut victims = self.with_descendants(tops);
        victims.retain(|seen| seen.is_victim());
        let longest_wait = victims.iter().filter_map(|victim| victim.view.waiting_ms).max();
        let first = tops.iter().map(|top| &self.seen[*top]).max_by_key(|top| top.view.waiting_ms);
        let (kind, blocked_ms) = match root.filter(|root| root.view.kind == RunningKind::FsyncLock) {
            Some(lock) => (BlockageKind::FsyncLock, longest_wait.or(lock.view.running_ms).unwrap_or(0)),
            None => (kind(first?.view.state)?, longest_wait.filter(|waited| *waited >= MIN_BLOCKED_MS)?),
        };
        let namespace = victims.first().and_then(|victim| victim.view.namespace.as_ref());
        let is_shared = victims.iter().all(|victim| victim.view.namespace.as_ref() == namespace);
        let mut groups = self.groups(tops, 0);
        // More of the root's own kind are part of the cause. The others are the ones to name.
        groups.sort_by_key(|group| root.is_some_and(|root| root.view.shape_id == group.longest.shape_id));
        Some(Blockage {
            kind,
            namespace: namespace.filter(|_| is_shared).cloned(),
            waiting: victims.len() as u64,
            blocked_ms,
            headline: String::new(),
            explanation: Vec::new(),
            root: root.map(|root| self.root(root, first)),
            victims: groups,
        })
    }

    fn root(&self, root: &Seen, waiter: Option<&Seen>) -> BlockageRoot {
        let text = match waiter.map(|waiter| (waiter, waiter.view.wanted_lock)) {
            Some((waiter, None)) => sentences::ticket_root(
                &root.view,
                ticket_holders(self.seen, wants_write_ticket(waiter)).len(),
            ),
            Some((waiter, Some(wanted))) if root.view.transaction.is_some() => {
                let others =
                    lock_candidates(self.seen, waiter, wanted).filter(|(claim, ..)| *claim == Claim::MayHold);
                sentences::lock_root(&root.view, others.count().saturating_sub(1))
            }
            _ => sentences::lock_root(&root.view, 0),
        };
        let likely = waiter.is_some_and(|waiter| waiter.view.waits_for_is_likely);
        BlockageRoot { text, likely, operation: root.view.clone() }
    }

    fn groups(&self, members: &[usize], depth: usize) -> Vec<Waiters> {
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for index in members.iter().filter(|_| depth < MAX_DEPTH) {
            let view = &self.seen[*index].view;
            alike.entry((view.state, &view.shape_id, &view.application)).or_default().push(*index);
        }
        let mut groups: Vec<_> = alike.into_values().collect();
        let victims =
            |group: &[usize]| self.with_descendants(group).iter().filter(|seen| seen.is_victim()).count();
        groups.retain(|group| victims(group) > 0);
        groups.sort_by_cached_key(|group| Reverse(victims(group)));
        let describe = |group: Vec<usize>| {
            let longest =
                group.iter().map(|index| &self.seen[*index].view).max_by_key(|view| view.waiting_ms)?;
            let behind: Vec<_> = group.iter().flat_map(|index| &self.waiters[*index]).copied().collect();
            Some(Waiters {
                text: sentences::operations(longest, group.len()),
                count: group.len() as u64,
                longest: longest.clone(),
                waiters: self.groups(&behind, depth + 1),
            })
        };
        groups.into_iter().take(MAX_GROUPS).filter_map(describe).collect()
    }
}

fn kind(state: OperationState) -> Option<BlockageKind> {
    match state {
        OperationState::Lock => Some(BlockageKind::Lock),
        OperationState::Ticket => Some(BlockageKind::Ticket),
        OperationState::WriteConcern => Some(BlockageKind::WriteConcern),
        OperationState::FlowControl => Some(BlockageKind::FlowControl),
        OperationState::Running | OperationState::Idle => None,
    }
}
