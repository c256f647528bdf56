//! Applies the rules on sets and servers, in an order that lets one incident be one message.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::finding::{Location, Verdict};
use super::presence::{self, Process};
use super::rules::{Rule, Rules};
use super::sets::{Set, Witnesses};
use super::snapshot::Snapshot;
use super::states::{AlertStates, alert_id};
use super::{blocked, pressure};
use crate::model::Millis;
use crate::model::server::ServerName;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Conditions {
    sets: Vec<Set>,
    processes: BTreeMap<ServerName, Process>,
}

/// What its set's rules found out about a server.
#[derive(Default)]
struct FromSet {
    missed: Option<String>,
    /// The alert that already says that it is down.
    covered_by: Option<String>,
}

/// The rules at one place and moment.
struct Site<'a> {
    states: &'a mut AlertStates,
    rules: &'a Rules,
    /// A server's name, or a set's key.
    scope: &'a str,
    place: Location,
    now: Millis,
}

impl Site<'_> {
    fn id(&self, rule: Rule) -> String {
        alert_id(rule.name(), self.scope, "")
    }

    fn judge(&mut self, rule: Rule, mut verdict: Verdict, folded_into: Option<String>) {
        if let Verdict::Holds(finding) = &mut verdict {
            // A warning cannot stand in for something that should page.
            let severity = self.rules.of(rule).severity.unwrap_or(finding.severity);
            let is_as_severe = |id: &String| {
                self.states.entries.get(id).is_some_and(|other| other.alert.severity >= severity)
            };
            finding.folded_into = finding.folded_into.take().or(folded_into).filter(is_as_severe);
        }
        self.states.judge(&self.id(rule), rule.name(), self.rules.of(rule), &self.place, verdict, self.now);
    }

    /// For a set's alert that one member is to blame for, so that a silence of that member covers it.
    fn judge_about(
        &mut self,
        member: Option<&ServerName>,
        rule: Rule,
        verdict: Verdict,
        folded_into: Option<String>,
    ) {
        let witness = self.place.server.clone();
        self.place.server = member.unwrap_or(&witness).clone();
        self.judge(rule, verdict, folded_into);
        self.place.server = witness;
    }

    /// The first of these rules' alerts that tells of what is going on.
    fn telling(&self, rules: &[Rule]) -> Option<String> {
        rules.iter().map(|rule| self.id(*rule)).find(|id| self.states.tells(id, self.now))
    }
}

impl Conditions {
    /// True if there is something new to save.
    pub fn judge(
        &mut self,
        states: &mut AlertStates,
        rules: &Rules,
        snapshots: &[Snapshot],
        now: Millis,
    ) -> bool {
        let mut has_learnt = false;
        let mut members: BTreeMap<usize, Vec<&Snapshot>> = BTreeMap::new();
        for (snapshot, view) in
            snapshots.iter().filter_map(|snapshot| Some((snapshot, snapshot.replication.as_ref()?)))
        {
            let index = self.sets.iter().position(|set| set.is_seen_in(view)).unwrap_or_else(|| {
                self.sets.push(Set::new(view));
                self.sets.len() - 1
            });
            members.entry(index).or_default().push(snapshot);
        }
        let mut from_sets = HashMap::new();
        for (index, set) in self.sets.iter_mut().enumerate() {
            let key = set.key.clone();
            match Witnesses::of(members.remove(&index).into_iter().flatten()) {
                Some(witnesses) => {
                    has_learnt |= set.update(&witnesses, states.wall(now));
                    let mut site = Site { states, rules, scope: &key, place: witnesses.place(), now };
                    judge_set(&mut site, set, &witnesses, &mut from_sets);
                }
                None => {
                    SET_RULES.iter().for_each(|rule| states.lose_sight(&alert_id(rule.name(), &key, ""), now))
                }
            }
        }
        for snapshot in snapshots {
            let name = &snapshot.state.name;
            let mut site = Site { states, rules, scope: name, place: Location::of(&snapshot.state), now };
            has_learnt |= self.judge_restart(&mut site, snapshot);
            judge_server(&mut site, snapshot, from_sets.remove(name).unwrap_or_default());
        }
        has_learnt
    }

    fn judge_restart(&mut self, site: &mut Site, snapshot: &Snapshot) -> bool {
        let Some(process) = Process::of(snapshot, site.states.wall(site.now)) else {
            site.judge(Rule::Restarted, Verdict::Unknown, None);
            return false;
        };
        let earlier = self.processes.insert(snapshot.state.name.clone(), process.clone());
        let restart = earlier.as_ref().and_then(|earlier| process.restart_since(earlier));
        let has_learnt = earlier.is_none() || restart.is_some();
        // Those who were told that it was down will hear that it is up again.
        let down = Some(site.id(Rule::ServerDown)).filter(|id| site.states.is_firing(id));
        let calm = || Verdict::Clear("has stayed up since its restart".to_owned());
        site.judge(Rule::Restarted, restart.map_or_else(calm, Verdict::from), down);
        has_learnt
    }

    pub fn is_of_watched_set(&self, id: &str, rule: &str, watched: &HashSet<&ServerName>) -> bool {
        self.sets
            .iter()
            .any(|set| alert_id(rule, &set.key, "") == id && set.servers().any(|name| watched.contains(name)))
    }

    pub fn keep_only(&mut self, watched: &HashSet<&ServerName>) {
        self.processes.retain(|name, _| watched.contains(name));
        self.sets.retain(|set| set.servers().any(|name| watched.contains(name)));
    }
}

const SET_RULES: [Rule; 4] = [Rule::NoPrimary, Rule::Failover, Rule::MajorityStalled, Rule::ReplicationLag];

fn judge_set(
    site: &mut Site,
    set: &mut Set,
    witnesses: &Witnesses,
    servers: &mut HashMap<ServerName, FromSet>,
) {
    site.judge(Rule::NoPrimary, witnesses.no_primary(), None);

    let failover = site.id(Rule::Failover);
    let was_firing = site.states.is_firing(&failover);
    let (verdict, is_new) = set.failover(witnesses, site.states.open(&failover).is_some());
    site.judge_about(set.former_primary(), Rule::Failover, verdict, None);
    if is_new && was_firing {
        site.states.repeat(&failover);
    }

    let stall = set.stall(witnesses, site.rules.of(Rule::MajorityStalled), site.now);
    site.judge(Rule::MajorityStalled, stall, None);
    let lag = set.lag(witnesses, site.rules.of(Rule::ReplicationLag));
    site.judge_about(set.only_laggard(), Rule::ReplicationLag, lag, site.telling(&[Rule::MajorityStalled]));

    // A pending one counts too: within seconds it either fires or turns into a failover.
    let no_primary = Some(site.id(Rule::NoPrimary)).filter(|id| site.states.open(id).is_some());
    for (server, sentence) in set.missed(witnesses) {
        let left_behind = set.former_primary() == Some(&server) && site.states.is_firing(&failover);
        let covered_by = no_primary.clone().or_else(|| left_behind.then(|| failover.clone()));
        servers.insert(server, FromSet { missed: Some(sentence), covered_by });
    }
    let stalled = site.telling(&[Rule::MajorityStalled]);
    for server in set.servers() {
        match &stalled {
            Some(id) => site.states.stalls.insert(server.clone(), id.clone()),
            None => site.states.stalls.remove(server),
        };
    }
}

fn judge_server(site: &mut Site, snapshot: &Snapshot, FromSet { missed, covered_by }: FromSet) {
    // The set may see it return a moment before we do, which is no reason to announce it now.
    let covered_before =
        site.states.open(&site.id(Rule::ServerDown)).and_then(|entry| entry.alert.folded_into.clone());
    let covered_by =
        covered_by.or(covered_before.filter(|id| missed.is_none() && site.states.tells(id, site.now)));
    site.judge(Rule::ServerDown, presence::down(snapshot, missed), covered_by);
    site.judge(Rule::AccessDenied, presence::denied(snapshot), None);
    site.judge(Rule::LogLost, presence::log_lost(snapshot), None);
    site.judge(Rule::LogDelayed, presence::log_delayed(snapshot), None);
    let tuning = site.rules.of(Rule::BlockedOperations);
    let blocked = blocked::check(snapshot, tuning, site.states.stalls.get(site.scope));
    site.judge(Rule::BlockedOperations, blocked, None);
    for (rule, check, better) in pressure::RULES {
        let verdict = check(snapshot, site.rules.of(rule)).unwrap_or(Verdict::Unknown);
        site.judge(rule, verdict, site.telling(better));
    }
    let Site { states, rules, scope, place, now } = site;
    for rule in &rules.custom {
        let verdict = match rule.servers.select(scope, place.set.as_deref()) {
            true => pressure::custom(snapshot, rule).unwrap_or(Verdict::Unknown),
            false => Verdict::Clear(format!("the rule {} no longer applies", rule.name)),
        };
        states.judge(&alert_id(&rule.name, scope, ""), &rule.name, &rule.tuning, place, verdict, *now);
    }
}
