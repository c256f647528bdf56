//! The rule on operations that wait, as the samples of running operations show them.

use super::finding::{Finding, Verdict};
use super::rules::RuleSettings;
use super::snapshot::Snapshot;
use crate::model::running::{Blockage, BlockageKind};

/// A wait for replication gets this much longer, so that its set's alert, which names the members, comes first.
const REPLICATION_ALLOWANCE_SECONDS: f64 = 10.0;

fn is_for_replication(blockage: &Blockage) -> bool {
    matches!(blockage.kind, BlockageKind::WriteConcern | BlockageKind::FlowControl)
}

/// `stall` is the alert that says that the server's set confirms no writes.
pub(super) fn check(snapshot: &Snapshot, settings: &RuleSettings, stall: Option<&String>) -> Verdict {
    let Some(running) = &snapshot.running else { return Verdict::Unknown };
    let severity = |blockage: &Blockage| {
        let allowance = if is_for_replication(blockage) { REPLICATION_ALLOWANCE_SECONDS } else { 0.0 };
        settings.at_or_above(blockage.blocked_ms as f64 / 1000.0 - allowance)
    };
    let with_victims = running.blockages.iter().filter(|blockage| blockage.waiting > 0);
    let mut long: Vec<_> =
        with_victims.filter_map(|blockage| Some((blockage, severity(blockage)?))).collect();
    long.sort_by_key(|(blockage, _)| is_for_replication(blockage));
    let Some(&(blockage, severity)) = long.first() else {
        return Verdict::Clear("operations are no longer blocked".to_owned());
    };
    let remedy = blockage.remedy.as_ref();
    let next = remedy.map(|remedy| match &remedy.waiter {
        Some(waiter) => format!(
            "The command ends {waiter}, behind which the others queue. It can be started again later."
        ),
        None if blockage.kind == BlockageKind::Ticket => {
            "The command ends the oldest holder of a ticket. The page lists them all.".to_owned()
        }
        None => "If it may be cut short, the command ends it.".to_owned(),
    });
    let finding = Finding::new(severity, blockage.headline.trim_end_matches('.'))
        .line(sentence(&blockage.explanation))
        .lines(long.get(1).map(|(other, _)| format!("Also: {}", other.headline)))
        .lines(next)
        .fix(remedy.map(|remedy| remedy.command.clone()))
        .chart(&["operations_running", "operations_waiting_for_lock", "operations_waiting_for_ticket"])
        .folded_into(stall.filter(|_| is_for_replication(blockage)).cloned());
    Finding {
        namespace: blockage.namespace.clone(),
        age_ms: blockage.blocked_ms.min(u32::MAX.into()) as i64,
        ..finding
    }
    .into()
}

/// The steps from the victims to the root, of which the second may go on from the first.
fn sentence(steps: &[String]) -> String {
    let joined = steps.iter().enumerate().flat_map(|(index, step)| match index {
        0 => ["", step],
        _ if step.starts_with("wait") => [" ", step],
        _ => [", ", step],
    });
    joined.chain(["."]).collect()
}
