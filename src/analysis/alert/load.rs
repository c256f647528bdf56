//! The rule on a shape that loads the server, however quick each of its runs is.

use foldhash::HashMap;

use super::finding::{Finding, Location, Verdict};
use super::rules::{Rule, Rules};
use super::slow::{Diagnoser, contention, diagnosed};
use super::snapshot::Snapshot;
use super::states::{AlertStates, alert_id};
use crate::analysis::load::{SampledShape, sampled_shapes};
use crate::model::Millis;
use crate::model::server::ServerName;
use crate::model::words::{mean_duration, rough_duration};

/// Of one server, the heaviest.
const MAX_SHAPES: usize = 5;
/// Once an alert is open it holds down to this share of the level, since the estimate wobbles.
const HOLDS_DOWN_TO: f64 = 0.8;
/// The mean outlasts a burst. A shape that no sample has caught for this long may have stopped.
const RECENT_MS: Millis = 3000;

pub(super) fn judge(
    states: &mut AlertStates,
    rules: &Rules,
    snapshots: &[Snapshot],
    diagnoser: &dyn Diagnoser,
    now: Millis,
) {
    let (rule, settings) = (Rule::QueryLoad.name(), rules.of(Rule::QueryLoad));
    let mut open = HashMap::<ServerName, Vec<_>>::default();
    for alert in states.entries.values().map(|entry| &entry.alert) {
        if alert.rule == rule && alert.resolved.is_none() {
            open.entry(alert.server.clone()).or_default().push((alert.id.clone(), alert.namespace.clone()));
        }
    }
    for snapshot in snapshots {
        let server = &snapshot.state.name;
        // Where operations queue, every shape's load rises, and the queue has its own alert.
        let load = snapshot.load.as_ref().filter(|_| contention(states, server, now).is_none());
        let mut shapes = load.map(sampled_shapes).unwrap_or_default();
        shapes.sort_by(|one, other| other.running_load.total_cmp(&one.running_load));
        let check = |shape| check(states, rules, snapshot, shape, diagnoser);
        let mut verdicts: Vec<_> = shapes.iter().take(MAX_SHAPES).filter_map(check).collect();
        for (id, namespace) in open.remove(server).unwrap_or_default() {
            if verdicts.iter().all(|(own, _)| *own != id) {
                let headline =
                    format!("the query on {} is no longer a heavy load", namespace.unwrap_or_default());
                verdicts.push((id, load.map_or(Verdict::Unknown, |_| Verdict::Clear(headline))));
            }
        }
        for (id, verdict) in verdicts {
            states.judge(&id, rule, settings, &Location::of(&snapshot.state), verdict, now);
        }
    }
}

/// None if the shape is not worth an alert.
fn check(
    states: &AlertStates,
    rules: &Rules,
    snapshot: &Snapshot,
    SampledShape { stats, estimate, running_load }: &SampledShape,
    diagnoser: &dyn Diagnoser,
) -> Option<(String, Verdict)> {
    let (server, shape, load) = (&snapshot.state.name, &stats.shape, &snapshot.load.as_ref()?.load);
    let [id, slow] =
        [Rule::QueryLoad, Rule::SlowQuery].map(|rule| alert_id(rule.name(), server, &shape.id.to_string()));
    // On a starved host any query is active for long. Only the time that the server really worked is the shape's.
    let running = load.mean(load.states.get("running").copied().unwrap_or(0))?;
    let worked =
        snapshot.sample.get("cpu_percent").map_or(1.0, |percent| (percent / 100.0 / running).min(1.0));
    let level = running_load * worked / if states.open(&id).is_some() { HOLDS_DOWN_TO } else { 1.0 };
    let severity = rules.of(Rule::QueryLoad).at_or_above(level)?;
    if rules.slow.ignore.contains(&shape.id) || (states.is_firing(&slow) && !states.is_firing(&id)) {
        return None;
    }
    let diagnosis = diagnoser.diagnose(server, stats)?;
    if !diagnosis.cause.is_fixable() || diagnosis.findings.fixed_by.is_some() {
        return None;
    }
    let may_have_stopped = load.to + snapshot.state.skew_ms() - stats.last_seen > RECENT_MS;
    if may_have_stopped || (states.is_firing(&id) && diagnoser.awaits_metadata(server, stats)) {
        return Some((id, Verdict::Unknown));
    }
    let totals = format!(
        "Over the last {} it was {:.0}% of the server's load, with {:.1} running at a time, for about {} each.",
        rough_duration(load.covered_ms as Millis),
        stats.total_ms as f64 * 1e5 / load.micros as f64,
        estimate.load,
        mean_duration(estimate.duration_ms?),
    );
    let (shape_id, namespace) = (Some(shape.id.to_string()), Some(shape.namespace.clone()));
    Some((id, Finding { severity, shape_id, namespace, ..diagnosed(stats, &diagnosis, totals) }.into()))
}
