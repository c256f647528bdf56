//! The rules on a replica set as a whole, so that all its members give one alert.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::finding::{Finding, Location, Verdict};
use super::rules::RuleSettings;
use super::snapshot::Snapshot;
use crate::model::Millis;
use crate::model::alert::Severity;
use crate::model::replication::{ARBITER, Member, PRIMARY, ReplicaSet, SECONDARY};
use crate::model::server::ServerName;
use crate::model::words::{list, rough_duration, rough_seconds, utc_clock};

/// What is remembered of a set between rounds. Two sets can have the same name, so a set is known by its members too.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SetState {
    /// Stands for the set in alert ids, whatever becomes of its members.
    pub key: String,
    name: String,
    /// The names that the set uses, each with the name that we watch it by.
    members: BTreeMap<String, ServerName>,
    primary: Option<String>,
    failover: Option<Failover>,
    lagging: Vec<String>,
    /// The majority's position, and since when it has stood there with writes ahead of it.
    #[serde(skip)]
    stuck: Option<((u32, u32), Millis)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Failover {
    from: String,
    to: String,
    time: Millis,
    reason: Option<String>,
    /// False until a rule has seen it.
    is_known: bool,
}

/// The members that answer, and the one whose word counts.
pub(super) struct MemberViews<'a> {
    all: Vec<(&'a Snapshot, &'a ReplicaSet)>,
    snapshot: &'a Snapshot,
    view: &'a ReplicaSet,
}

impl<'a> MemberViews<'a> {
    /// The newest term wins, and in it the primary.
    pub fn of(snapshots: impl Iterator<Item = &'a Snapshot>) -> Option<Self> {
        let all: Vec<_> =
            snapshots.filter_map(|snapshot| Some((snapshot, snapshot.replication.as_ref()?))).collect();
        let is_primary = |view: &ReplicaSet| view.own_member().is_some_and(|own| own.state == PRIMARY);
        let weight = |view: &ReplicaSet| (view.term, is_primary(view), primary(view).is_some());
        let (snapshot, view) = *all.iter().max_by_key(|(_, view)| weight(view))?;
        Some(Self { all, snapshot, view })
    }

    pub fn location(&self) -> Location {
        Location { title: self.view.set.clone(), ..Location::of(&self.snapshot.state) }
    }

    fn votes(&self, member: &Member) -> bool {
        self.snapshot.settings_of(&member.name).is_none_or(|settings| settings.votes)
    }

    fn voters(&self) -> String {
        let voters = || self.view.members.iter().filter(|member| self.votes(member));
        let (up, all) = (voters().filter(|member| member.healthy).count(), voters().count());
        let outlook = match up.checked_sub(all / 2 + 1) {
            None => format!(": a primary needs {}", all / 2 + 1),
            Some(0) if up < all => ": one more loss stops writes".to_owned(),
            Some(_) => String::new(),
        };
        format!("{up} of {all} voters {} up{outlook}.", if up == 1 { "is" } else { "are" })
    }

    fn is_fsync_locked(&self, member: &Member) -> bool {
        let is_own = |view: &ReplicaSet| view.own_member().is_some_and(|own| own.name == member.name);
        self.all.iter().any(|(snapshot, view)| snapshot.is_fsync_locked() && is_own(view))
    }

    /// How far it is behind, beyond the delay that it is meant to have.
    fn excess_lag(&self, member: &Member) -> Option<f64> {
        let delay = self.snapshot.settings_of(&member.name).map_or(0.0, |settings| settings.delay_seconds);
        member.lag_seconds.filter(|_| member.state == SECONDARY).map(|lag| lag - delay)
    }

    fn condition(&self, member: &Member) -> String {
        let name = &member.name;
        match member.lag_seconds.filter(|_| member.state == SECONDARY) {
            _ if !member.healthy => format!("{name} is down."),
            Some(lag) if self.is_fsync_locked(member) => {
                format!(
                    "{name} is fsync-locked, so it applies nothing, and is {} behind.",
                    rough_seconds(lag)
                )
            }
            Some(lag) => format!("{name} is {} behind.", rough_seconds(lag)),
            None => format!("{name} is in the state {}.", member.state_name),
        }
    }

    /// Says how each of `members` is, and what to do about it.
    fn blame(&self, finding: Finding, members: &[&Member]) -> Finding {
        let finding = finding.lines(members.iter().map(|member| self.condition(member)));
        let locked: Vec<_> = members.iter().filter(|member| self.is_fsync_locked(member)).collect();
        if !locked.is_empty() {
            let names = list(locked.iter().map(|member| &member.name));
            return finding
                .line(format!("Unless a backup is still copying its files, run this on {names}."))
                .fix(Some("db.fsyncUnlock()".to_owned()));
        }
        finding.line(if members.iter().any(|member| !member.healthy) {
            "Bring back the members that are down."
        } else {
            "Check the disks and the network of these members, and look for a burst of writes."
        })
    }

    pub fn no_primary(&self) -> Verdict {
        if let Some(primary) = primary(self.view) {
            return Verdict::Clear(format!("{} is primary, and takes writes", primary.name));
        }
        let absent = self.view.members.iter().filter(|member| !matches!(member.state, SECONDARY | ARBITER));
        Finding::new(Severity::Critical, "no primary, so every write fails")
            .line(self.voters())
            .lines(absent.map(|member| self.condition(member)))
            .line("Bring back the members that are down. If a majority is up, check priorities and the network between them.")
            .chart(&["inserts_per_second", "updates_per_second", "queries_per_second"])
            .into()
    }
}

fn primary(view: &ReplicaSet) -> Option<&Member> {
    view.members.iter().find(|member| member.state == PRIMARY && member.healthy)
}

impl SetState {
    pub fn new(view: &ReplicaSet) -> Self {
        let first = view.members.iter().map(|member| member.name.as_str()).min().unwrap_or_default();
        let members = view.members.iter().map(|member| (member.name.clone(), member.name.as_str().into()));
        Self {
            key: format!("{}/{first}", view.set),
            name: view.set.clone(),
            members: members.collect(),
            ..Self::default()
        }
    }

    pub fn is_seen_in(&self, view: &ReplicaSet) -> bool {
        self.name == view.set && view.members.iter().any(|member| self.members.contains_key(&member.name))
    }

    pub fn servers(&self) -> impl Iterator<Item = &ServerName> {
        self.members.values()
    }

    /// The members that the set misses, by the names that we watch them by, each with a sentence on what that means.
    pub fn missed(&self, views: &MemberViews) -> impl Iterator<Item = (ServerName, String)> {
        let down = views.view.members.iter().filter(|member| !member.healthy);
        down.filter_map(|member| self.members.get(&member.name))
            .map(|server| (server.clone(), format!("The set misses it too. {}", views.voters())))
    }

    /// The server that the last failover left.
    pub fn former_primary(&self) -> Option<&ServerName> {
        self.members.get(&self.failover.as_ref()?.from)
    }

    pub fn only_laggard(&self) -> Option<&ServerName> {
        let [only] = &self.lagging[..] else { return None };
        self.members.get(only)
    }

    /// True if there is something new to save.
    pub fn update(&mut self, views: &MemberViews, now: Millis) -> bool {
        let view = views.view;
        self.members.retain(|name, _| view.members.iter().any(|member| member.name == *name));
        for member in view.members.iter() {
            self.members.entry(member.name.clone()).or_insert_with(|| member.name.as_str().into());
        }
        for (snapshot, own) in
            views.all.iter().filter_map(|(snapshot, view)| Some((snapshot, view.own_member()?)))
        {
            self.members.insert(own.name.clone(), snapshot.state.name.clone());
        }
        let Some(current) = primary(view).filter(|member| self.primary.as_ref() != Some(&member.name)) else {
            return false;
        };
        self.failover = self.primary.replace(current.name.clone()).map(|from| Failover {
            from,
            to: current.name.clone(),
            time: current.elected.unwrap_or(now),
            reason: view.own_status.election_reason.clone().filter(|_| current.is_self),
            is_known: false,
        });
        true
    }

    /// It holds for the first round, and then for as long as the former primary is down. Also says whether it is new.
    pub fn failover(&mut self, views: &MemberViews, is_open: bool) -> (Verdict, bool) {
        let Some(failover) = &mut self.failover else { return (Verdict::Unknown, false) };
        let is_new = !std::mem::replace(&mut failover.is_known, true);
        let Failover { from, to, time, reason, .. } = failover;
        let former = views.view.members.iter().find(|member| member.name == *from);
        let is_down = former.is_some_and(|member| !member.healthy);
        if !(is_new || is_open && is_down) {
            return (Verdict::Clear(format!("{to} is primary, and the set has settled")), false);
        }
        let why = match reason.as_deref() {
            Some("electionTimeout") => " (election timeout)",
            Some("priorityTakeover") => " (higher priority)",
            Some("catchupTakeover") => " (newer data)",
            Some("stepUpRequest" | "stepUpRequestSkipDryRun") => " (handed over)",
            _ => "",
        };
        let (severity, next) = if is_down {
            (
                Severity::Critical,
                format!(
                    "{from} is down: check its process and the end of its log. Writes that only it had will be rolled back."
                ),
            )
        } else {
            (
                Severity::Warning,
                format!("{from} is still up. If nobody meant this, its log says why it stepped down."),
            )
        };
        let finding =
            Finding::new(severity, format!("failover from {from} to {to} at {}{why}", utc_clock(*time)))
                .line(views.voters())
                .line(next)
                .chart(&["connections_current"]);
        (finding.into(), is_new)
    }

    pub fn lag(&mut self, views: &MemberViews, settings: &RuleSettings) -> Verdict {
        let members = || views.view.members.iter();
        let severity = |member: &Member| settings.at_or_above(views.excess_lag(member)?);
        // A member that lagged and then went down has not caught up.
        let is_unknown =
            |member: &Member| member.lag_seconds.is_none() && self.lagging.contains(&member.name);
        let lagging = members().filter(|member| severity(member).is_some() || is_unknown(member));
        let late: Vec<_> = lagging.collect();
        self.lagging = late.iter().map(|member| member.name.clone()).collect();
        let Some(worst) = late.iter().filter_map(|member| severity(member)).max() else {
            return if late.is_empty() {
                Verdict::Clear("every secondary has caught up".to_owned())
            } else {
                Verdict::Unknown
            };
        };
        let longest = late.iter().filter_map(|member| member.lag_seconds).fold(0.0, f64::max);
        let finding = Finding::new(worst, format!("replication lags by {}", rough_seconds(longest)))
            .line("Reads from a member that lags give old data, and it cannot take over at once.")
            .chart(&["replication_lag_seconds"]);
        views.blame(finding, &late).into()
    }

    /// Timed by our own polls: after a quiet spell, the positions are far apart for a moment with nothing wrong.
    pub fn stall(&mut self, views: &MemberViews, settings: &RuleSettings, now: Millis) -> Verdict {
        let view = views.view;
        let own = primary(view).filter(|member| member.is_self);
        let Some((primary, (committed, applied))) =
            own.zip(view.own_status.committed.zip(view.own_status.applied))
        else {
            self.stuck = None;
            return Verdict::Unknown;
        };
        let since = self.stuck.filter(|(position, _)| *position == committed).map_or(now, |(_, since)| since);
        self.stuck = (applied > committed).then_some((committed, since));
        let stood = self.stuck.map(|(_, since)| now - since);
        let severity = stood.and_then(|millis| settings.at_or_above(millis as f64 / 1000.0));
        let (Some(stood), Some(severity)) = (stood, severity) else {
            return Verdict::Clear("majority writes go through again".to_owned());
        };
        let is_behind = |member: &&Member| {
            views.votes(member)
                && !matches!(member.state, PRIMARY | ARBITER)
                && (member.state != SECONDARY || member.lag_seconds.is_none_or(|lag| lag > 0.0))
        };
        let behind: Vec<_> = view.members.iter().filter(is_behind).collect();
        let finding =
            Finding::new(severity, format!("majority writes stalled for {}", rough_duration(stood)))
                .line(format!("{} is primary, but too few members confirm its writes.", primary.name))
                .chart(&["replication_lag_seconds"]);
        views.blame(Finding { age_ms: stood, ..finding }, &behind).into()
    }
}
