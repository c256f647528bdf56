//! What the alerts on slow operations say.

use super::episode::{Episode, EpisodeSubject, Wait};
use crate::analysis::alert::finding::{Finding, account};
use crate::model::Millis;
use crate::model::alert::{Account, Severity};
use crate::model::diagnosis::{Cause, Fix};
use crate::model::evidence::Measure;
use crate::model::shape::ShapeId;
use crate::model::stats::{ShapeStats, shares};
use crate::model::summary::ShapeSummary;
use crate::model::text::shortened;
use crate::model::words::{counted, list, number, rough_duration};

const SHAPE_BYTES: usize = 300;
/// What a chart shows when no series is closer to the cause.
pub(super) const LATENCIES: [&str; 2] = ["read_latency_ms", "write_latency_ms"];

pub(super) fn totals(count: u64, total_ms: u64, max_ms: u64) -> String {
    let [total, max] =
        [total_ms, max_ms].map(|millis| rough_duration(millis.try_into().unwrap_or(Millis::MAX)));
    match count {
        1 => format!("1 slow operation so far, of {max}."),
        _ => format!("{}, {total} in total, slowest {max}.", counted(count, "slow operation")),
    }
}

/// Without a diagnosis it says only what was slow.
pub(super) fn finding(episode: &Episode, diagnosis: Option<&ShapeSummary>) -> Finding {
    let totals = totals(episode.count, episode.total_ms, episode.max_ms);
    let victims = list(&episode.victims);
    let warn = |headline: &str| Finding::new(Severity::Warning, headline);
    match (episode.subject, &episode.transient.stats, diagnosis) {
        (EpisodeSubject::Shape(id), Some(stats), _) => {
            let finding = match diagnosis {
                Some(diagnosis) => diagnosed(stats, diagnosis, totals),
                None => warn(&format!("slow {victims}")).line(who(stats)).line(totals).chart(&LATENCIES),
            };
            let namespace = Some(stats.shape.namespace.clone());
            Finding { shape_id: Some(ShapeId(id).to_string()), namespace, ..finding }
        }
        (EpisodeSubject::Wait(wait), ..) => {
            let (what, next) = match wait {
                Wait::Lock => ("for locks", "Look at what was running then, for what held the lock."),
                Wait::Ticket => ("for tickets", "Look at what was running then, for what held the tickets."),
                Wait::Replication => {
                    ("for writes to be confirmed", "Check the secondaries' lag, and the disks.")
                }
            };
            warn(&format!("operations are slow because they wait {what}"))
                .line(format!("It hits {victims}."))
                .line(totals)
                .line(format!("No index would help them. {next}"))
                .chart(&LATENCIES)
        }
        _ => warn("more shapes are slow than can each have an alert")
            .line(format!("Among them: {victims}."))
            .line(totals)
            .chart(&LATENCIES),
    }
}

/// Such as `catalog-import runs upsert { sku: ? }.`
fn who(stats: &ShapeStats) -> String {
    let shape = &stats.shape;
    let applications = shares(&stats.applications);
    let (who, verb) = match applications.len() {
        0 => ("A client".to_owned(), "runs"),
        count => {
            (list(applications.iter().map(|share| &share.name)), if count == 1 { "runs" } else { "run" })
        }
    };
    let operation = shape.noun();
    format!("{}.", format!("{who} {verb} {operation} {}", shortened(&shape.text, SHAPE_BYTES)).trim_end())
}

pub(in crate::analysis::alert) fn diagnosed(
    stats: &ShapeStats,
    diagnosis: &ShapeSummary,
    totals: String,
) -> Finding {
    let ShapeSummary { namespace, operation, cause, advice, findings, .. } = diagnosis;
    let headline = match (advice.first(), cause) {
        _ if findings.fixed_by.is_some() => {
            format!("{operation} on {namespace} was slow, and now has its index")
        }
        (Some(first), _) => format!("missing index on {}", first.namespace),
        (_, Cause::CollectionScan) => format!("{operation} scans all of {namespace}"),
        (_, Cause::PoorIndex) => format!("{operation} on {namespace} uses a poor index"),
        (_, Cause::InMemorySort) => format!("{operation} on {namespace} sorts in memory"),
        (_, Cause::LargeSkip) => format!("{operation} on {namespace} skips far"),
        (_, Cause::Javascript) => format!("{operation} on {namespace} runs JavaScript"),
        _ => format!("slow {operation} on {namespace}"),
    };
    let growth = findings
        .growing_reads
        .map(|reads| format!("That number is growing: from {} to {}.", number(reads.from), number(reads.to)));
    let plan = findings.plan_change.as_ref().filter(|_| findings.fixed_by.is_none());
    let plan = plan.map(|change| format!("Its plan changed from {} to {}.", change.from, change.to));
    let indexes = findings.indexes.as_ref().filter(|_| !advice.is_empty()).map(|indexes| {
        format!(
            "Indexes today: {}.",
            list(indexes.iter().map(|index| if index.name == "_id_" { "_id" } else { &index.name }))
        )
    });
    let sentences = |all: &[Option<String>]| all.iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    let scans = matches!(cause, Cause::CollectionScan | Cause::PoorIndex)
        && (diagnosis.docs_examined.is_some() || stats.measure(Measure::Estimated).known().is_some());
    Finding::new(Severity::Warning, headline)
        .line(sentences(&[Some(who(stats)), Some(findings.explanation.clone()), growth, plan]))
        .line(sentences(&[Some(totals), indexes]))
        .lines(findings.remedy.clone())
        .lines(findings.fixed_by.as_ref().map(|fix| fix.summary.clone()))
        .fix((!advice.is_empty()).then(|| diagnosis.commands()))
        .chart(match scans {
            true => &["documents_scanned_per_second", "documents_returned_per_second"],
            false => &LATENCIES,
        })
}

pub(super) fn fixed(diagnosis: &ShapeSummary, fix: &Fix) -> Account {
    // Its first sentence is the headline over again.
    let comparison = fix.summary.rfind("Before: ").map_or(&*fix.summary, |start| &fix.summary[start..]);
    account(format!("{} has the index {}", diagnosis.namespace, fix.index), [comparison.to_owned()])
}

pub(super) fn quiet(episode: &Episode, quiet_ms: Millis) -> Account {
    let what = match episode.subject {
        EpisodeSubject::Shape(_) => format!("no slow {}", list(&episode.victims)),
        EpisodeSubject::Wait(_) => "no operation has been slow from waiting".to_owned(),
        EpisodeSubject::Rest => "no slow operation of further shapes".to_owned(),
    };
    let before =
        format!("Before: {}", totals(episode.count, episode.total_ms, episode.max_ms).replace(" so far", ""));
    account(format!("{what} for {}", rough_duration(quiet_ms)), [before])
}
