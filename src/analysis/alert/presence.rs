//! The rules on whether a server is there, and can be read.

use serde::{Deserialize, Serialize};

use super::finding::{Finding, Verdict};
use super::snapshot::Snapshot;
use crate::model::Millis;
use crate::model::alert::Severity;
use crate::model::coverage::{LogProgress, LogSource};
use crate::model::position::START_WOBBLE_MS;
use crate::model::problem::Problem;
use crate::model::server::{Feature, Health, Role};
use crate::model::words::{rough_duration, utc_clock};

/// A start time jitters, and so does the skew that puts it on our clock.
const JITTER_MS: Millis = 2 * START_WOBBLE_MS as Millis;

fn explained(finding: Finding, problem: Option<&Problem>) -> Finding {
    finding
        .lines(problem.map(|problem| problem.reason.clone()))
        .fix(problem.and_then(|problem| problem.fix.clone()))
}

/// `peers` is what the other members of its set say, if they miss it too.
pub(super) fn down(snapshot: &Snapshot, peers: Option<String>) -> Verdict {
    let state = &snapshot.state;
    match state.health {
        Health::Connecting | Health::NotWatched => Verdict::Unknown,
        // Its name may only be one that cannot be used from here.
        Health::Unreachable if peers.is_none() => Verdict::Unknown,
        Health::Down | Health::Unreachable => {
            let finding = Finding::new(
                Severity::Critical,
                format!("down for {}", rough_duration(snapshot.health_age_ms)),
            );
            explained(finding, state.problem.as_ref())
                .lines(peers)
                .line("Check the process, the end of its log, and the network to it.")
                .chart(&["connections_current"])
                .into()
        }
        Health::Up | Health::Locked | Health::Denied => Verdict::Clear("up again".to_owned()),
    }
}

pub(super) fn denied(snapshot: &Snapshot) -> Verdict {
    match snapshot.state.health {
        Health::Denied => {
            let finding = Finding::new(Severity::Warning, "refuses leafwatch, so it is not watched");
            explained(finding, snapshot.state.problem.as_ref()).chart(&["connections_current"]).into()
        }
        Health::Up => Verdict::Clear("lets leafwatch in again".to_owned()),
        _ => Verdict::Unknown,
    }
}

pub(super) fn log_lost(snapshot: &Snapshot) -> Verdict {
    // An arbiter runs no queries, and with authentication has no user to read its log as.
    let is_read = snapshot.state.up && snapshot.state.slow_log.source != LogSource::None;
    if is_read || snapshot.state.role == Some(Role::Arbiter) {
        return Verdict::Clear("its log can be read again".to_owned());
    }
    if snapshot.state.health != Health::Up {
        return Verdict::Unknown;
    }
    let off = snapshot.state.features_off.iter().find(|off| off.feature == Feature::SlowLog);
    let finding = Finding::new(Severity::Warning, "leafwatch cannot read its log");
    explained(finding, off.map(|off| &off.problem))
        .line("Its slow operations raise no alert until it can.")
        .chart(&["queries_per_second", "updates_per_second"])
        .into()
}

pub(super) fn log_delayed(snapshot: &Snapshot) -> Verdict {
    if snapshot.state.slow_log.progress != LogProgress::WaitingForStore {
        return Verdict::Clear("leafwatch reads its log again".to_owned());
    }
    Finding::new(Severity::Warning, "leafwatch cannot save history, so it has paused reading the log")
        .line("Slow operations wait in the file, and raise no alert until they are read.")
        .line("Check the disk of leafwatch's data folder. The page says what is wrong with it.")
        .chart(&["queries_per_second", "updates_per_second"])
        .into()
}

/// The process that was last seen under a server's name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct KnownProcess {
    /// Both times are by our clock.
    started: Millis,
    version: Option<String>,
    seen: Millis,
    #[serde(default)]
    started_by_own_clock: Option<Millis>,
}

impl KnownProcess {
    pub fn of(snapshot: &Snapshot, now: Millis) -> Option<Self> {
        let started_by_own_clock = snapshot.state.started.filter(|_| snapshot.state.health == Health::Up);
        let started = started_by_own_clock?.saturating_sub(snapshot.state.skew_ms());
        Some(Self { started, version: snapshot.state.version.clone(), seen: now, started_by_own_clock })
    }

    /// A start time that only moved, as when a clock is set, is no restart: the new one must follow our last poll,
    /// and differ by both clocks.
    pub fn restart_since(&self, earlier: &Self) -> Option<Finding> {
        let own_times = self.started_by_own_clock.zip(earlier.started_by_own_clock);
        let is_new = own_times.is_none_or(|(new, old)| new.abs_diff(old) > START_WOBBLE_MS)
            && self.started > earlier.started + JITTER_MS
            && self.started >= earlier.seen - 5 * JITTER_MS;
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
