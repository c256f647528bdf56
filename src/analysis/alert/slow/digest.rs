//! Many shapes that turn slow together become one alert.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::episode::Episode;
use super::wording::{LATENCIES, totals};
use crate::analysis::alert::finding::{Finding, account};
use crate::analysis::alert::rules::{Rule, Rules};
use crate::analysis::alert::states::{AlertStates, alert_id};
use crate::model::Millis;
use crate::model::alert::Severity;
use crate::model::words::{counted, rough_duration};

/// So many of a server's shapes are sent on their own within the burst's time.
pub(super) const ALONE: usize = 3;
const BURST_MS: Millis = 60_000;
/// Shapes that join later are sent as an update: after a minute, then two, four and so on up to this.
const LONGEST_PAUSE_MS: Millis = 16 * 60_000;
const NAMED: usize = 3;

#[derive(Default)]
pub(super) struct Digest {
    /// When the last few shapes fired.
    latest: VecDeque<Millis>,
    /// When the sinks last heard of it, and the pause until they may again.
    told: Option<(Millis, Millis)>,
    has_new_members: bool,
}

pub(super) fn id(server: &str) -> String {
    alert_id(Rule::SlowQueryDigest.name(), server, "")
}

impl Digest {
    /// Whether shapes that fire now are to be part of it.
    pub fn takes(&mut self, count: usize, now: Millis) -> bool {
        self.latest.extend(std::iter::repeat_n(now, count.min(ALONE + 1)));
        while self.latest.len() > ALONE + 1 || self.latest.front().is_some_and(|time| now - time > BURST_MS) {
            self.latest.pop_front();
        }
        let takes = self.latest.len() > ALONE;
        self.has_new_members |= takes;
        takes
    }

    /// False once there is nothing to remember.
    pub fn update(
        &mut self,
        states: &mut AlertStates,
        rules: &Rules,
        server: &str,
        mut members: Vec<&Episode>,
        now: Millis,
    ) -> bool {
        let id = id(server);
        members.sort_by_key(|member| (Reverse(member.total_ms), &member.id));
        let Some(heaviest) = members.first() else {
            states.resolve(
                &id,
                Some(server),
                account("the query shapes that were slow together no longer are", []),
                now,
            );
            self.told = None;
            return self.latest.back().is_some_and(|time| now - time <= BURST_MS);
        };
        let mut finding = describe(states, &members);
        finding.severity = rules.of(Rule::SlowQueryDigest).severity.unwrap_or(finding.severity);
        // The message that it has turned critical tells of the new members too.
        self.has_new_members &= states.open(&id).is_none_or(|entry| entry.alert.severity >= finding.severity);
        states.raise(&id, Rule::SlowQueryDigest.name(), &heaviest.location, finding, true, now);
        match self.told {
            None => (self.told, self.has_new_members) = (Some((now, BURST_MS)), false),
            Some((told, pause)) if self.has_new_members && now - told >= pause => {
                (self.told, self.has_new_members) = (Some((now, (pause * 2).min(LONGEST_PAUSE_MS))), false);
                states.repeat(&id);
            }
            Some(_) => {}
        }
        true
    }
}

/// `members` have the most time first.
fn describe(states: &AlertStates, members: &[&Episode]) -> Finding {
    let alerts = || members.iter().filter_map(|member| Some((member, &states.open(&member.id)?.alert)));
    let sum = |figure: fn(&Episode) -> u64| {
        members.iter().map(|member| figure(member)).fold(0, u64::saturating_add)
    };
    let slowest = members.iter().map(|member| member.max_ms).max().unwrap_or(0);
    let named = alerts().take(NAMED).enumerate().map(|(index, (member, alert))| {
        let what = alert.headline.split_once(": ").map_or(&*alert.headline, |(_, what)| what);
        let why = alert.lines.first().map_or("", String::as_str);
        format!("{}. {what} ({} in total). {why}", index + 1, rough_duration(member.total_ms as Millis))
    });
    let fix = alerts()
        .take(NAMED)
        .enumerate()
        .find_map(|(index, (_, alert))| Some((index + 1, alert.fix.clone()?)));
    let severity = alerts().map(|(_, alert)| alert.severity).max().unwrap_or(Severity::Warning);
    let headline = match members.len() {
        1 => "one more query shape is slow".to_owned(),
        count => format!("{} are slow at once", counted(count as u64, "query shape")),
    };
    Finding::new(severity, headline)
        .line(totals(sum(|member| member.count), sum(|member| member.total_ms), slowest))
        .lines(named)
        .line(match &fix {
            Some((number, _)) => {
                format!("The command fixes number {number}. The page has the advice for each shape.")
            }
            None => {
                "When many shapes slow down together, look at the server first: its load, cache and disk."
                    .to_owned()
            }
        })
        .fix(fix.map(|(_, command)| command))
        .chart(&LATENCIES)
}
