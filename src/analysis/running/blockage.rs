//! Gathers waiting operations into blockages: one tree for each thing that is waited for in the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::blockers::{ticket_holders, wants_write_ticket};
use super::sample::{RunningSample, SampledOperation};
use super::sentences;
use crate::model::running::{
    Blockage, BlockageKind, BlockageRoot, OperationState, Remedy, RunningKind, Waiters,
};

/// Shorter waits are part of a busy server's normal work.
pub(super) const MIN_BLOCKED_MS: u64 = 1000;
const MAX_BLOCKAGES: usize = 10;
/// Further groups that wait for the same thing are counted, and not shown.
const MAX_GROUPS: usize = 8;
const MAX_DEPTH: usize = 8;
/// Further ones are counted, and not named.
const MAX_RIVALS: usize = 4;

/// A server's blockages, longest first: each wait of a second or more with all that shares its root, and any fsync lock.
pub fn blockages(sample: &RunningSample) -> Vec<Blockage> {
    let forest = Forest::new(sample);
    // Waiters whose blocker is not in the sample belong together by what they wait for.
    let mut rootless: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    let mut found = Vec::new();
    for (index, seen) in sample.seen.iter().enumerate().filter(|(_, seen)| seen.view.waits_for.is_none()) {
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
        && sample.omitted > 0
    {
        add_unlisted(only, sample);
    }
    found.sort_by_key(|blockage| Reverse(blockage.blocked_ms));
    found.truncate(MAX_BLOCKAGES);
    found.iter_mut().for_each(sentences::explain);
    found
}

fn add_unlisted(blockage: &mut Blockage, sample: &RunningSample) {
    let states: &[OperationState] = match blockage.kind {
        BlockageKind::Lock | BlockageKind::FsyncLock => &[OperationState::Lock, OperationState::Ticket],
        BlockageKind::Ticket => &[OperationState::Ticket],
        BlockageKind::WriteConcern => &[OperationState::WriteConcern],
        BlockageKind::FlowControl => &[OperationState::FlowControl],
    };
    let counted = states.iter().filter_map(|state| sample.counts.get(*state)).fold(0, u64::saturating_add);
    blockage.waiting = blockage.waiting.max(counted);
}

struct Forest<'a> {
    seen: &'a [SampledOperation],
    /// For each entry, those that wait for it.
    waiters: Vec<Vec<usize>>,
    waiters_ignore_kill: bool,
}

impl<'a> Forest<'a> {
    fn new(sample: &'a RunningSample) -> Self {
        let seen = &sample.seen;
        let positions: HashMap<_, _> =
            seen.iter().enumerate().map(|(at, seen)| (&seen.view.id, at)).collect();
        let mut waiters = vec![Vec::new(); seen.len()];
        for (index, waiter) in seen.iter().enumerate() {
            if let Some(blocker) = waiter.view.waits_for.as_ref().and_then(|id| positions.get(id)) {
                waiters[*blocker].push(index);
            }
        }
        Self { seen, waiters, waiters_ignore_kill: sample.waiters_ignore_kill }
    }

    /// These entries, and all that wait for them in turn.
    fn with_descendants(&self, tops: &[usize]) -> Vec<&'a SampledOperation> {
        let mut all = tops.to_vec();
        let mut next = 0;
        while let Some(index) = all.get(next) {
            all.extend(&self.waiters[*index]);
            next += 1;
        }
        all.into_iter().map(|index| &self.seen[index]).collect()
    }

    /// `tops` wait for the root itself.
    fn blockage(&self, root: Option<&SampledOperation>, tops: &[usize]) -> Option<Blockage> {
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
        let root = root.map(|root| self.root(root, first));
        Some(Blockage {
            kind,
            namespace: namespace.filter(|_| is_shared).cloned(),
            waiting: victims.len() as u64,
            blocked_ms,
            headline: String::new(),
            explanation: Vec::new(),
            remedy: self.remedy(kind, root.as_ref(), tops),
            root,
            victims: groups,
        })
    }

    fn root(&self, root: &SampledOperation, waiter: Option<&SampledOperation>) -> BlockageRoot {
        let likely = waiter.is_some_and(|waiter| waiter.view.waits_for_is_likely);
        let mut operation = root.view.clone();
        let text = match waiter.filter(|waiter| waiter.view.wanted_lock.is_none()) {
            Some(waiter) => sentences::ticket_root(
                &root.view,
                ticket_holders(self.seen, wants_write_ticket(waiter)).len(),
            ),
            None => {
                operation.kill_command.take_if(|_| likely);
                sentences::lock_root(&root.view)
            }
        };
        let others = waiter.map_or(&[][..], |waiter| &waiter.rivals);
        let named = others.iter().take(MAX_RIVALS).map(|at| sentences::lock_root(&self.seen[*at].view));
        let rest = (others.len() > MAX_RIVALS).then(|| format!("{} more", others.len() - MAX_RIVALS));
        BlockageRoot { text, likely, operation, rivals: named.chain(rest).collect() }
    }

    /// Ends the root if that alone is known to be in the way, and else the waiter that the others queue behind.
    fn remedy(&self, kind: BlockageKind, root: Option<&BlockageRoot>, tops: &[usize]) -> Option<Remedy> {
        if let Some(root) = root.filter(|root| root.rivals.is_empty() || kind == BlockageKind::FsyncLock)
            && let Some(command) = root.operation.kill_command.clone()
        {
            return Some(Remedy { command, waiter: None });
        }
        let queued_behind = |top: usize| {
            self.waiters[top].iter().filter(|behind| !self.seen[**behind].view.waits_for_is_likely).count()
        };
        let top =
            tops.iter().copied().filter(|top| queued_behind(*top) > 0).max_by_key(|top| queued_behind(*top));
        let view = &self.seen[top.filter(|_| !self.waiters_ignore_kill)?].view;
        Some(Remedy { command: view.kill_command.clone()?, waiter: Some(sentences::operations(view, 1)) })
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
