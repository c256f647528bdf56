//! The life of every alert, whatever its rule: pending, firing, resolved, and what the sinks were told.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::finding::{Finding, Location, Verdict, account};
use super::rules::RuleSettings;
use crate::model::alert::{Account, Alert, AlertState, Notice, Receipt, Severity, Silence};
use crate::model::server::ServerName;
use crate::model::words::rough_duration;
use crate::model::{Millis, Moment};

const KEEP_RESOLVED_MS: Millis = 15 * 60_000;
/// A pending alert of which nothing is known for this long starts over.
const PENDING_UNKNOWN_MS: Millis = 30_000;
/// An alert explains others for this long after it last held: counters and log lines come when a wait ends.
const AFTERMATH_MS: Millis = 30_000;

/// `scope` is a server or a set. `subject` tells apart several alerts of one rule there.
pub(super) fn alert_id(rule: &str, scope: &str, subject: &str) -> String {
    format!("{rule}-{:016x}", xxh3_64(format!("{scope}\n{subject}").as_bytes()))
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AlertEntry {
    pub alert: Alert,
    /// The severity that the sinks know it by.
    pub announced: Option<Severity>,
    /// It has news for the sinks other than its severity.
    has_news: bool,
    /// Since when it has been seen not to hold.
    #[serde(skip)]
    clear_since: Option<Millis>,
    #[serde(skip)]
    critical_since: Option<Millis>,
    /// When it was last seen to hold.
    pub held: Millis,
    /// The alert's `started` and `resolved`, by the monotonic clock.
    #[serde(skip)]
    began: Millis,
    #[serde(skip)]
    ended: Millis,
}

#[derive(Default)]
pub struct Changes {
    /// Alerts that changed in any way.
    pub changed: Vec<Alert>,
    /// Alerts as they began, fired, turned critical or resolved.
    pub transitions: Vec<Alert>,
}

/// Every `now` and every time of an entry is by the monotonic clock. Only alerts and silences have the wall's.
#[derive(Default)]
pub(super) struct AlertStates {
    /// How far the wall clock has been set since the start.
    wall_offset: Millis,
    pub entries: BTreeMap<String, AlertEntry>,
    pub silences: Vec<Silence>,
    /// Where the page is, with a last `/`.
    pub address: String,
    /// For each member of a set whose majority writes are stalled: the alert that says so.
    pub stalls: BTreeMap<ServerName, String>,
    changed: BTreeSet<String>,
    /// Alerts as they were when their state or severity changed.
    transitions: Vec<Alert>,
    /// Resolutions that the sinks must hear of.
    endings: Vec<Notice>,
}

impl AlertStates {
    /// Gives the time to go by.
    pub fn set_clock(&mut self, now: Moment) -> Millis {
        self.wall_offset = now.wall - now.monotonic;
        now.monotonic
    }

    pub fn wall(&self, now: Millis) -> Millis {
        now + self.wall_offset
    }

    /// The last run's clock may have been ahead.
    pub fn restore(&mut self, entries: Vec<AlertEntry>, now: Millis) {
        for mut entry in entries {
            (entry.began, entry.held) =
                ((entry.alert.started - self.wall_offset).min(now), entry.held.min(now));
            self.entries.insert(entry.alert.id.clone(), entry);
        }
    }

    /// The entry of an alert that is pending or firing.
    pub fn open(&self, id: &str) -> Option<&AlertEntry> {
        self.entries.get(id).filter(|entry| entry.alert.resolved.is_none())
    }

    pub fn is_firing(&self, id: &str) -> bool {
        self.open(id).is_some_and(|entry| entry.alert.fired.is_some())
    }

    /// Whether an alert fires, or has just stopped.
    pub fn explains(&self, id: &str, now: Millis) -> bool {
        let entry = self.entries.get(id).filter(|entry| entry.alert.fired.is_some());
        entry.is_some_and(|entry| now - entry.held < AFTERMATH_MS)
    }

    /// Applies one evaluation of a condition.
    pub fn judge(
        &mut self,
        id: &str,
        rule: &str,
        settings: &RuleSettings,
        location: &Location,
        verdict: Verdict,
        now: Millis,
    ) {
        let entry = self.entries.get_mut(id).filter(|entry| entry.alert.resolved.is_none());
        match (verdict, entry) {
            (Verdict::Holds(mut finding), entry) if settings.enabled => {
                finding.severity = settings.severity.unwrap_or(finding.severity);
                let mut started = now;
                if let Some(entry) = entry {
                    started = entry.began;
                    let critical = finding.severity == Severity::Critical;
                    entry.critical_since = critical.then(|| entry.critical_since.unwrap_or(now));
                    // One spike must not turn a warning into a page.
                    let is_brief = entry.critical_since.is_some_and(|since| now - since < settings.for_ms);
                    if is_brief && entry.alert.severity == Severity::Warning {
                        finding.severity = Severity::Warning;
                    }
                }
                self.raise(id, rule, location, *finding, now - started >= settings.for_ms, now);
            }
            (Verdict::Clear(headline), Some(entry)) => {
                entry.critical_since = None;
                let since = *entry.clear_since.get_or_insert(now);
                if entry.alert.fired.is_none() {
                    self.withdraw(id, now);
                } else if now - since >= settings.clear_after_ms {
                    let lasted = rough_duration(since - entry.began);
                    let is_event = entry.held == entry.began;
                    let lines = (!is_event).then(|| format!("It lasted {lasted}."));
                    self.resolve(id, Some(&location.title), account(headline, lines), now);
                }
            }
            (Verdict::Unknown, Some(_)) => self.mark_unknown(id, now),
            _ => {}
        }
    }

    /// Time without data never counts towards resolving an alert that fires.
    pub fn mark_unknown(&mut self, id: &str, now: Millis) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        entry.clear_since = None;
        if entry.alert.fired.is_none() && now - entry.held >= PENDING_UNKNOWN_MS {
            self.withdraw(id, now);
        }
    }

    /// Opens an alert or brings it up to date. Once `fires`, it stays firing until it is resolved.
    pub fn raise(
        &mut self,
        id: &str,
        rule: &str,
        location: &Location,
        finding: Finding,
        fires: bool,
        now: Millis,
    ) {
        let (is_new, wall) = (self.open(id).is_none(), self.wall(now));
        if is_new {
            let (id, rule) = (id.to_owned(), rule.to_owned());
            let alert = Alert { id: id.clone(), rule, started: wall - finding.age_ms, ..Alert::default() };
            self.entries
                .insert(id, AlertEntry { alert, began: now - finding.age_ms, ..AlertEntry::default() });
        }
        let Some(entry) = self.entries.get_mut(id) else { return };
        (entry.clear_since, entry.held) = (None, now);
        let before = entry.alert.clone();
        let alert = &mut entry.alert;
        // Routing goes by these, so they stay as the sinks first had them.
        if entry.announced.is_none() {
            (alert.set, alert.namespace) = (location.set.clone(), finding.namespace);
            (alert.server, alert.folded_into) = (location.server.clone(), finding.folded_into);
        }
        alert.severity = alert.fired.map_or(finding.severity, |_| finding.severity.max(alert.severity));
        if fires && alert.fired.is_none() {
            (alert.state, alert.fired) = (AlertState::Firing, Some(wall));
        }
        alert.shape_id = finding.shape_id;
        alert.series = finding.series.into_iter().map(str::to_owned).collect();
        write(alert, Some(&location.title), finding.account);
        link(alert, &self.address);
        alert.silenced_until = silenced_until(&self.silences, alert);
        if is_new || (before.state, before.severity) != (alert.state, alert.severity) {
            self.transitions.push(alert.clone());
        }
        if *alert != before {
            self.changed.insert(id.to_owned());
        }
    }

    pub fn resolve(&mut self, id: &str, title: Option<&str>, account: Account, now: Millis) {
        let wall = self.wall(now);
        let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.alert.resolved.is_none()) else {
            return;
        };
        let alert = &mut entry.alert;
        let Alert { headline, lines, fix, .. } = alert.clone();
        alert.was = Some(Account { headline, lines, fix });
        (alert.state, alert.resolved) = (AlertState::Resolved, Some(wall.max(alert.started)));
        entry.ended = now;
        write(alert, title, account);
        // Also under a silence: a sink that was told would keep its incident open for ever.
        if let Some(severity) = entry.announced.take() {
            self.endings.push(Notice { alert: Alert { severity, ..alert.clone() }, escalated: false });
        }
        self.transitions.push(alert.clone());
        self.changed.insert(id.to_owned());
    }

    fn withdraw(&mut self, id: &str, now: Millis) {
        let Some(Alert { headline, .. }) = self.open(id).map(|entry| &entry.alert) else { return };
        self.resolve(id, None, account(headline.clone(), ["It passed before it fired.".to_owned()]), now);
    }

    pub fn refold(&mut self, id: &str, folded_into: Option<String>) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.alert.folded_into = folded_into;
            self.changed.insert(id.to_owned());
        }
    }

    pub fn retract_fix(&mut self, id: &str) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.alert.fix = None;
            self.changed.insert(id.to_owned());
        }
    }

    pub fn note(&mut self, receipt: &Receipt) {
        if self.entries.get_mut(&receipt.id).is_some_and(|entry| receipt.apply(&mut entry.alert)) {
            self.changed.insert(receipt.id.clone());
        }
    }

    /// Has the sinks told again of an alert that they know.
    pub fn repeat(&mut self, id: &str) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.has_news = true;
        }
    }

    /// Brings links and silences up to date, and forgets what is long over.
    pub fn tidy(&mut self, now: Millis) {
        let wall = self.wall(now);
        self.silences.retain(|silence| silence.until > wall);
        self.entries
            .retain(|_, entry| entry.alert.resolved.is_none() || now - entry.ended < KEEP_RESOLVED_MS);
        for AlertEntry { alert, .. } in self.entries.values_mut() {
            let until = silenced_until(&self.silences, alert);
            if std::mem::replace(&mut alert.silenced_until, until) != until {
                self.changed.insert(alert.id.clone());
            }
            if !alert.link.starts_with(&self.address) {
                link(alert, &self.address);
            }
        }
    }

    /// What the sinks have not been told. It counts as told from here on.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        let mut notices = std::mem::take(&mut self.endings);
        for AlertEntry { alert, announced, has_news, clear_since, .. } in self.entries.values_mut() {
            let is_held_back = alert.folded_into.is_some() || alert.silenced_until.is_some();
            let is_news = *announced < Some(alert.severity) || *has_news;
            if alert.state == AlertState::Firing && is_news && !is_held_back && clear_since.is_none() {
                let escalated = announced.replace(alert.severity).is_some_and(|was| was < alert.severity);
                *has_news = false;
                notices.push(Notice { alert: alert.clone(), escalated });
            }
        }
        notices
    }

    pub fn take_changes(&mut self) -> Changes {
        let ids = std::mem::take(&mut self.changed);
        let changed = ids.iter().filter_map(|id| self.entries.get(id)).map(|entry| entry.alert.clone());
        Changes { changed: changed.collect(), transitions: std::mem::take(&mut self.transitions) }
    }
}

fn write(alert: &mut Alert, title: Option<&str>, Account { headline, lines, fix }: Account) {
    alert.headline = title.map(|title| format!("{title}: {headline}")).unwrap_or(headline);
    alert.summary = format!("{}.", alert.headline);
    lines.iter().for_each(|line| alert.summary.extend([" ", line.trim_start()]));
    (alert.lines, alert.fix) = (lines, fix);
}

fn link(alert: &mut Alert, address: &str) {
    let (id, at) = (&alert.id, alert.fired.unwrap_or(alert.started));
    alert.link = format!("{address}#/alerts/{id}?at={at}");
    alert.chart_path = format!("api/v1/alerts/{id}/chart.png?at={at}");
    alert.chart_url = format!("{address}{}", alert.chart_path);
}

fn silenced_until(silences: &[Silence], alert: &Alert) -> Option<Millis> {
    silences.iter().filter(|silence| silence.covers(alert)).map(|silence| silence.until).max()
}
