//! The rules on whether a server is there, and in sight.

use serde::{Deserialize, Serialize};

use super::finding::{Finding, Verdict};
use super::look::Look;
use crate::model::Millis;
use crate::model::alert::Severity;
use crate::model::position::START_WOBBLE_MS;
use crate::model::problem::Problem;
use crate::model::server::{Feature, Health, Role};
use crate::model::words::{rough_duration, utc_clock};

/// A start time wobbles, and so does the skew that puts it on our clock.
const WOBBLE_MS: Millis = 2 * START_WOBBLE_MS as Millis;

fn explained(finding: Finding, problem: Option<&Problem>) -> Finding {
    finding
        .lines(problem.map(|problem| problem.reason.clone()))
        .fix(problem.and_then(|problem| problem.fix.clone()))
}

/// `peers` is what the other members of its set say, if they miss it too.
pub(super) fn down(look: &Look, peers: Option<String>, now: Millis) -> Verdict {
    let state = &look.state;
    match state.health {
        Health::Connecting => Verdict::Unknown,
        // Its name may only be one that cannot be used from here.
        Health::Unreachable if peers.is_none() => Verdict::Unknown,
        Health::Down | Health::Unreachable => {
            let finding =
                Finding::new(Severity::Critical, format!("down for {}", rough_duration(now - state.since)));
            explained(finding, state.problem.as_ref())
                .lines(peers)
                .line("Check the process, the end of its log, and the network to it.")
                .chart(&["connections_current"])
                .into()
        }
        Health::Up | Health::Locked | Health::Denied => Verdict::Clear("up again".to_owned()),
    }
}

pub(super) fn denied(look: &Look) -> Verdict {
    match look.state.health {
        Health::Denied => {
            let finding = Finding::new(Severity::Warning, "refuses leafwatch, so it is not watched");
            explained(finding, look.state.problem.as_ref()).chart(&["connections_current"]).into()
        }
        Health::Up => Verdict::Clear("lets leafwatch in again".to_owned()),
        _ => Verdict::Unknown,
    }
}

pub(super) fn log_lost(look: &Look) -> Verdict {
    // An arbiter runs no queries, and with authentication has no user to read its log as.
    if look.log_in_sight() || look.state.role == Some(Role::Arbiter) {
        return Verdict::Clear("its log is in sight again".to_owned());
    }
    if look.state.health != Health::Up {
        return Verdict::Unknown;
    }
    let off = look.state.features_off.iter().find(|off| off.feature == Feature::SlowLog);
    let finding = Finding::new(Severity::Warning, "leafwatch cannot read its log");
    explained(finding, off.map(|off| &off.problem))
        .line("Its slow operations raise no alert until it can.")
        .chart(&["queries_per_second", "updates_per_second"])
        .into()
}

/// The process that was last seen under a server's name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Process {
    /// Both times are by our clock.
    started: Millis,
    version: Option<String>,
    seen: Millis,
}

impl Process {
    pub fn of(look: &Look, now: Millis) -> Option<Self> {
        let started = look.state.started.filter(|_| look.state.health == Health::Up)?;
        let started = started.saturating_sub(look.state.skew_ms());
        Some(Self { started, version: look.state.version.clone(), seen: now })
    }

    /// A start time that only moved, as when a clock is set, is no restart: the new one must follow our last look.
    pub fn restart_since(&self, earlier: &Self) -> Option<Finding> {
        let is_new =
            self.started > earlier.started + WOBBLE_MS && self.started >= earlier.seen - 5 * WOBBLE_MS;
        let versions = earlier.version.as_ref().zip(self.version.as_ref()).filter(|(old, new)| old != new);
        is_new.then(|| {
            Finding::new(Severity::Warning, format!("restarted at {}", utc_clock(self.started)))
                .lines(versions.map(|(old, new)| format!("It went from version {old} to {new}.")))
                .line(format!("It had run for {}.", rough_duration(earlier.seen - earlier.started)))
                .line("If nobody meant this, read its log from before that time, and the kernel's for a lack of memory.")
                .chart(&["memory_resident_bytes"])
        })
    }
}
