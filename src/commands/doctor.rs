//! `leafwatch doctor`: watches for a moment, then says what works on each server and what is hidden.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::running::with_fleet;
use crate::config::{self, CommonFlags, Invalid, SinkFlags};
use crate::deliver::Sink;
use crate::hub::{Hub, Server, unlogged_waits};
use crate::model::coverage::LogSource;
use crate::model::running::CurrentOperations;
use crate::model::server::{Feature, Health, Problem, Role, ServerName, ServerState};
use crate::model::text::printable;

/// How long nothing must change for the picture to count as whole.
const SETTLED: Duration = Duration::from_millis(1500);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// From here, a server's slow operations show visibly apart from its charts.
const NOTABLE_SKEW_SECONDS: u64 = 2;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    common: CommonFlags,

    /// Print the findings as JSON
    #[arg(long)]
    json: bool,

    /// Send a test alert through every sink. It may page someone
    #[arg(long)]
    test_alert: bool,

    #[command(flatten)]
    sinks: SinkFlags,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Hidden,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    subject: &'static str,
    #[serde(flatten)]
    detail: Problem,
}

#[derive(Serialize)]
struct Report {
    server: ServerName,
    up: bool,
    findings: Vec<Finding>,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (mut fleet, sinks, address) = config::for_doctor(args.common, args.sinks)?;
    if args.test_alert && sinks.is_empty() {
        let reason = "--test-alert needs a sink: give --webhook, --slack, --alertmanager or --config";
        return Err(Invalid(reason.to_owned()).into());
    }
    fleet.settings.interval = fleet.settings.interval.min(Duration::from_secs(1));
    with_fleet(fleet, None, async |hub, _| {
        settle(&hub).await;
        let mut reports: Vec<_> =
            hub.servers().iter().map(|server| examine(server, hub.settings.threshold_ms())).collect();
        if args.test_alert {
            reports.push(test_sinks(&hub, &sinks, &address).await);
        }
        let text = if args.json { serde_json::to_string_pretty(&reports)? } else { render(&reports) };
        writeln!(std::io::stdout(), "{text}")?;
        let all_reached = !reports.is_empty() && reports.iter().all(|report| report.up);
        Ok(if all_reached { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

async fn test_sinks(hub: &Arc<Hub>, sinks: &[Sink], address: &str) -> Report {
    let test = async |sink: &Sink| {
        let (verdict, outcome) = match sink.test(hub, address).await {
            Ok(()) => (Verdict::Ok, "accepted a test alert".to_owned()),
            Err(reason) => (Verdict::Failed, format!("did not take it: {reason}")),
        };
        Finding { verdict, subject: "sink", detail: Problem::new(format!("{} {outcome}.", sink.name)) }
    };
    let findings = futures_util::future::join_all(sinks.iter().map(test)).await;
    Report {
        server: "alerts".into(),
        up: findings.iter().all(|finding| finding.verdict == Verdict::Ok),
        findings,
    }
}

async fn settle(hub: &Hub) {
    let started = Instant::now();
    let (mut picture, mut changed) = (Vec::new(), started);
    while started.elapsed() < LONGEST_WAIT && changed.elapsed() < SETTLED {
        sleep(Duration::from_millis(100)).await;
        let states: Vec<_> = hub.servers().iter().map(|server| server.state()).collect();
        let is_open = states.is_empty() || states.iter().any(awaits_answer);
        let outline = |state: ServerState| (state.name, state.health, state.features_off);
        let latest: Vec<_> = states.into_iter().map(outline).collect();
        if is_open || latest != picture {
            (picture, changed) = (latest, Instant::now());
        }
    }
}

fn awaits_answer(state: &ServerState) -> bool {
    let is_on = |feature| state.features_off.iter().all(|off| off.feature != feature);
    let lacks_log = state.slow_log.source == LogSource::None && is_on(Feature::SlowLog);
    let lacks_slowms = state.slowms.is_none() && is_on(Feature::Slowms);
    state.health == Health::Connecting || (state.health == Health::Up && (lacks_log || lacks_slowms))
}

fn examine(server: &Server, threshold_ms: u64) -> Report {
    let (status, collections) = (server.status(), server.collections().view(server.name.clone(), 0));
    let state = &status.state;
    let mut findings = Vec::new();
    let mut note = |verdict, subject, detail| findings.push(Finding { verdict, subject, detail });
    if state.health != Health::Up {
        note(
            Verdict::Failed,
            "connection",
            state.problem.clone().unwrap_or_else(|| Problem::new("No answer yet.")),
        );
        return Report { server: state.name.clone(), up: state.up, findings };
    }
    let log = &state.slow_log;
    let source = match &log.source {
        LogSource::File { path } => Some(format!("Following {path}.")),
        LogSource::GetLog => Some(
            "By getLog, which can lose lines in a burst. On the server's machine its file is followed."
                .to_owned(),
        ),
        LogSource::Stdin => Some("From standard input.".to_owned()),
        LogSource::None => None,
    };
    let waits = unlogged_waits(threshold_ms);
    let sees_all = log.effective_threshold_ms == Some(threshold_ms)
        && log.blind_spots.iter().all(|spot| *spot == waits)
        && source.is_some();
    let working = [
        ("connection", Some(identity(state))),
        (Feature::Samples.title(), status.sampled.map(|_| "serverStatus answers.".to_owned())),
        (Feature::SlowLog.title(), source),
        ("threshold", sees_all.then(|| format!("The server logs operations from {threshold_ms} ms."))),
        (Feature::RunningOperations.title(), running(&server.current_operations())),
        (
            Feature::Replication.title(),
            status.replication.as_ref().map(|set| format!("Members: {}.", set.members.len())),
        ),
        (
            Feature::OplogWindow.title(),
            status.oplog.map(|oplog| {
                format!("{}.", humantime::format_duration(Duration::from_secs(oplog.window_seconds() as u64)))
            }),
        ),
        (
            Feature::Sharding.title(),
            status.sharding.and_then(|sharding| sharding.shards).map(|count| format!("Shards: {count}.")),
        ),
        (
            Feature::CollectionSizes.title(),
            collections.listed_collections.map(|count| format!("Collections found: {count}.")),
        ),
    ];
    for (subject, detail) in working {
        if let Some(detail) = detail.filter(|_| state.features_off.iter().all(|off| off.title != subject)) {
            note(Verdict::Ok, subject, Problem::new(detail));
        }
    }
    match state.clock_skew_seconds {
        Some(skew) if skew.unsigned_abs() >= NOTABLE_SKEW_SECONDS => {
            note(Verdict::Hidden, "clock", skewed(skew))
        }
        Some(_) => note(Verdict::Ok, "clock", Problem::new("It agrees with this machine's.")),
        None => {}
    }
    state.features_off.iter().for_each(|off| note(Verdict::Hidden, off.title, off.problem.clone()));
    log.blind_spots.iter().for_each(|spot| note(Verdict::Hidden, "slow operations", spot.clone()));
    let holds_data = !matches!(state.role, Some(Role::Arbiter | Role::Router));
    if holds_data
        && state.version.is_some()
        && !state.is_older_than(8, 0)
        && !log.blind_spots.contains(&waits)
    {
        note(Verdict::Hidden, "waits", waits);
    }
    Report { server: state.name.clone(), up: true, findings }
}

fn identity(state: &ServerState) -> String {
    let version = state.version.as_ref().map(|version| format!("MongoDB {version}, ")).unwrap_or_default();
    let set = state.set.as_ref().map(|set| format!(" of {set}")).unwrap_or_default();
    format!("{version}{}{set}.", state.role.map_or("unknown role", Role::name))
}

fn running(current: &CurrentOperations) -> Option<String> {
    let active = current.counts?.total();
    let blocked = current.blockages.first().map(|blockage| format!(" Now: {}", blockage.headline));
    Some(format!("Active: {active}.{}", blocked.unwrap_or_default()))
}

fn skewed(seconds: i64) -> Problem {
    let direction = if seconds > 0 { "ahead of" } else { "behind" };
    Problem {
        reason: format!(
            "It is {} s {direction} this machine's, so its slow operations show at the wrong moment. Run this on both machines.",
            seconds.unsigned_abs()
        ),
        fix: Some("timedatectl set-ntp true".to_owned()),
    }
}

fn render(reports: &[Report]) -> String {
    let finding = |Finding { verdict, subject, detail }: &Finding| {
        let verdict = match verdict {
            Verdict::Ok => "ok",
            Verdict::Hidden => "hidden",
            Verdict::Failed => "FAILED",
        };
        let fix = detail.fix.as_ref().map(|fix| format!("\n{:10}{}", "", printable(fix))).unwrap_or_default();
        format!("\n  {verdict:7} {subject}: {}{fix}", printable(&detail.reason))
    };
    let report = |report: &Report| {
        format!("{}{}", printable(&report.server), report.findings.iter().map(finding).collect::<String>())
    };
    reports.iter().map(report).collect::<Vec<_>>().join("\n\n")
}
