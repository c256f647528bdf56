//! One run of slow operations: of one shape, or of all that waited for one thing.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::analysis::alert::finding::Location;
use crate::analysis::alert::rules::{Rule, Rules};
use crate::analysis::alert::states::alert_id;
use crate::model::Millis;
use crate::model::alert::{Account, Severity};
use crate::model::diagnosis::Cause;
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::model::shape::{Shape, ShapeId, Tier};
use crate::model::stats::ShapeStats;

const REPEATS_WITHIN_MS: Millis = 5 * 60_000;
/// A shape's share of the server's time is measured over this long, in steps.
const SHARE_OVER_MS: Millis = 60_000;
const SHARE_STEP_MS: Millis = 5000;
const MAX_VICTIMS: usize = 20;

pub(super) type EpisodeKey = (ServerName, EpisodeSubject);
pub(super) type EchoKey = [String; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Wait {
    Lock,
    Ticket,
    Replication,
}

impl Wait {
    /// The causes that are the server's, whichever shape they hit.
    pub fn of(cause: Cause) -> Option<Self> {
        match cause {
            Cause::LockWait => Some(Self::Lock),
            Cause::TicketWait => Some(Self::Ticket),
            Cause::WriteConcern | Cause::FlowControl => Some(Self::Replication),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum EpisodeSubject {
    Shape(u64),
    Wait(Wait),
    /// The shapes that are too light for a place of their own.
    Rest,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::analysis::alert) struct Episode {
    pub(super) id: String,
    #[serde(rename = "place")]
    pub(super) location: Location,
    pub(super) subject: EpisodeSubject,
    pub(super) count: u64,
    pub(super) total_ms: u64,
    pub(super) max_ms: u64,
    /// What was slow, such as `find on shop.orders`. A shape has one.
    pub(super) victims: Vec<String>,
    /// It is worth a message.
    pub(super) is_due: bool,
    /// It has been decided whether that is its own, or the digest.
    pub(super) is_routed: bool,
    pub(super) folded_into: Option<String>,
    /// How often it came back soon after it had resolved.
    pub(super) relapses: u32,
    /// The collections that its alert has a command for.
    #[serde(default)]
    pub(super) advised: Vec<String>,
    #[serde(skip)]
    pub(super) transient: Transient,
}

/// What starts afresh when leafwatch does.
#[derive(Default)]
pub(super) struct Transient {
    pub stats: Option<Box<ShapeStats>>,
    /// None until a round has found the log being read.
    pub quiet_since: Option<Millis>,
    pub has_grown: bool,
    pub described: Millis,
    pub lacks_index: bool,
    /// What to say when it resolves, once its index is there.
    pub fixed: Option<Account>,
    /// Since when its message has been held back.
    pub held_since: Option<Millis>,
    /// The time that it took to win its place from another shape.
    pub earlier_ms: u64,
    is_own_doing: bool,
    latest: VecDeque<Millis>,
    /// For each step: its number, its operations, and their time.
    load: VecDeque<(Millis, usize, u64)>,
}

/// A copy is only made to be stored.
impl Clone for Transient {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl EpisodeSubject {
    pub fn rule(self) -> Rule {
        if matches!(self, Self::Wait(_)) { Rule::SlowWaits } else { Rule::SlowQuery }
    }
}

impl Episode {
    pub(super) fn new(location: &Location, subject: EpisodeSubject, relapses: u32) -> Self {
        let name = match subject {
            EpisodeSubject::Shape(id) => ShapeId(id).to_string(),
            EpisodeSubject::Wait(Wait::Lock) => "lock".to_owned(),
            EpisodeSubject::Wait(Wait::Ticket) => "ticket".to_owned(),
            EpisodeSubject::Wait(Wait::Replication) => "replication".to_owned(),
            EpisodeSubject::Rest => String::new(),
        };
        Self {
            id: alert_id(subject.rule().name(), &location.server, &name),
            location: location.clone(),
            subject,
            count: 0,
            total_ms: 0,
            max_ms: 0,
            victims: Vec::new(),
            is_due: false,
            is_routed: false,
            folded_into: None,
            relapses,
            advised: Vec::new(),
            transient: Transient::default(),
        }
    }

    pub(super) fn weight(&self) -> u64 {
        self.total_ms.saturating_add(self.transient.earlier_ms)
    }

    fn shape(&self) -> Option<&Shape> {
        Some(&self.transient.stats.as_ref()?.shape)
    }

    /// A router's line, or the rest of a batch of writes, may only repeat what another shape says with its cause.
    pub(super) fn echo_of(&self) -> Option<EchoKey> {
        let shape = self.shape()?;
        let is_batch = matches!(&*shape.operation, "update" | "delete") && shape.query.filter.is_none();
        let [query, batch] = self.sources()?;
        match shape.tier {
            Tier::Router => Some(query),
            Tier::Server => is_batch.then_some(batch),
        }
    }

    /// What an echo of it would name: its query on any server, or its kind of write on this one.
    pub(super) fn sources(&self) -> Option<[EchoKey; 2]> {
        let Shape { namespace, operation, text, .. } = self.shape()?;
        Some([text, &*self.location.server].map(|last: &str| [namespace, operation, last].map(str::to_owned)))
    }

    /// Adds to the figures that it shows.
    pub(super) fn add(&mut self, operation: &SlowOperation, is_victim: bool, now: Millis) {
        let shape = &operation.shape;
        self.count += 1;
        self.total_ms = self.total_ms.saturating_add(operation.duration_ms);
        self.max_ms = self.max_ms.max(operation.duration_ms);
        (self.transient.quiet_since, self.transient.has_grown) = (Some(now), true);
        let is_shape = matches!(self.subject, EpisodeSubject::Shape(_));
        // Once it has been slow by its own doing, its waits would only hide the cause.
        if !is_victim && !std::mem::replace(&mut self.transient.is_own_doing, true) {
            self.transient.stats = None;
        }
        if is_shape && !(is_victim && self.transient.is_own_doing) {
            self.transient
                .stats
                .get_or_insert_with(|| Box::new(ShapeStats::new(shape.clone())))
                .add(operation);
        }
        if self.victims.len() < if is_shape { 1 } else { MAX_VICTIMS } {
            let victim = format!("{} on {}", shape.operation, shape.namespace);
            if !self.victims.contains(&victim) {
                self.victims.push(victim);
            }
        }
    }

    /// Counts an operation towards a message. True if it is the one that makes the message due.
    pub(super) fn charge(&mut self, duration_ms: u64, is_enough: bool, repeats: usize, now: Millis) -> bool {
        let Transient { latest, load, .. } = &mut self.transient;
        let (step, time) = (now / SHARE_STEP_MS, duration_ms.min(SHARE_OVER_MS as u64));
        match load.back_mut().filter(|(last, ..)| *last == step) {
            Some((_, count, total)) => (*count, *total) = (*count + 1, *total + time),
            None => {
                load.retain(|(earlier, ..)| is_within_share(*earlier, now));
                load.push_back((step, 1, time));
            }
        }
        if self.is_due {
            return false;
        }
        while latest.pop_front_if(|time| now - *time > REPEATS_WITHIN_MS).is_some() {}
        latest.push_back(now);
        self.is_due = is_enough || latest.len() >= repeats;
        self.is_due
    }

    /// Its time as a percentage of the last minute, if that is critical. One long report is not.
    pub(super) fn critical_share(&self, rules: &Rules, now: Millis) -> Option<f64> {
        let recent = || self.transient.load.iter().filter(|(step, ..)| is_within_share(*step, now));
        let share = recent().map(|(.., time)| time).sum::<u64>() as f64 / SHARE_OVER_MS as f64 * 100.0;
        let is_repeated = recent().map(|(_, count, _)| count).sum::<usize>() >= rules.slow.repeats;
        let is_large = rules.of(self.subject.rule()).at_or_above(share) == Some(Severity::Critical);
        (is_repeated && is_large).then_some(share)
    }
}

fn is_within_share(step: Millis, now: Millis) -> bool {
    (0..SHARE_OVER_MS / SHARE_STEP_MS).contains(&(now / SHARE_STEP_MS - step))
}
