//! Decides which indexes to advise for one shape, given those that exist.

use serde_json::Map;

use super::cause::{judge, scans_another_collection, waste};
use super::figures::Figures;
use super::key::{Collation, covers, key_for, serves};
use super::knowledge::Knowledge;
use super::pushdown::{collection, is_time_series, stages};
use super::requirements::{is_usable, requirements_of};
use super::{command, fix, plan, rank, remedy, restore};
use crate::model::Millis;
use crate::model::diagnosis::{Advice, Cause, Fix};
use crate::model::evidence::Measure;
use crate::model::index::{Index, IndexRequirements, default_name};
use crate::model::operation::SlowOperation;
use crate::model::query::{Clause, Direction, Stage, Test};
use crate::model::shape::Tier;
use crate::model::stats::ShapeStats;
use crate::model::text::printable;

/// An operation that mostly waited still gets advice if it would be this slow without the wait.
const SLOW_BY_ITSELF_MS: f64 = 30.0;
/// While a shape keeps running slowly, its index metadata is always older than its last operation.
/// It counts as current for this long.
const METADATA_VALID_MS: Millis = 3000;

#[derive(Default)]
pub struct Recommendation {
    pub advice: Vec<Advice>,
    pub tentative: Vec<Advice>,
    pub remedy: Option<String>,
    pub fixed_by: Option<Fix>,
    /// The index metadata was ignored, since it is older than the operations.
    pub awaits_metadata: bool,
    /// The collections that it takes to lack an index, or to be gone.
    pub namespaces: Vec<String>,
}

pub fn advise(
    stats: &ShapeStats,
    figures: &Figures<'_>,
    cause: Cause,
    known: &dyn Knowledge,
) -> Recommendation {
    let wanted = wanted(figures, cause);
    let planned = figures.plan.map(plan::keys).unwrap_or_default();
    let collation: Option<Collation> = Some(&figures.shape.query.collation)
        .filter(|options| !options.is_empty())
        .map(|options| options.iter().cloned().collect());
    let (mut missing, mut appeared, mut unused) = (Vec::new(), Vec::new(), None);
    let (first, last) = fix::seen(stats, figures);
    let listed_by = first.max(last.saturating_sub(METADATA_VALID_MS));
    let (mut recommendation, mut notes) = (Recommendation::default(), Vec::new());
    let mut is_sure = true;
    for (namespace, requirements) in wanted {
        if known.gone_after(&namespace).is_some_and(|gone| gone >= listed_by) {
            notes.push(format!(
                "No index is advised, since {} is no collection on this server: it was dropped or renamed, or is a view.",
                printable(&namespace)
            ));
            recommendation.namespaces.push(namespace);
            continue;
        }
        let is_own = namespace == collection(figures.shape);
        // A plan does not show an index's collation.
        let is_planned = is_own && planned.iter().any(|key| serves(key, &requirements));
        if is_planned && collation.is_none() {
            continue;
        }
        // An index may have been dropped since, and that may be just why the operation was slow.
        let is_outdated = known.listed_at(&namespace).is_some_and(|listed| listed < listed_by);
        recommendation.awaits_metadata |= is_outdated;
        let existing = known.indexes(&namespace).filter(|_| !is_outdated);
        // A query with no collation takes its collection's, which the `_id` index shows.
        let id_index = existing.iter().flat_map(|all| all.iter()).find(|index| index.name == "_id_");
        let default = id_index.and_then(|index| index.options.as_ref()?.collation.as_ref());
        let (effective, dropped) = (collation.as_ref().or(default), known.dropped(&namespace));
        let candidates = existing.as_deref().unwrap_or(known.logged_builds(&namespace)).iter();
        let covering = candidates
            .filter(|index| covers(index, &requirements, effective))
            .min_by_key(|index| !index.is_usable());
        let later_plan = (is_own && existing.is_none())
            .then(|| fix::index_of_later_plan(stats, figures, &requirements))
            .flatten();
        match covering.cloned().or(later_plan) {
            Some(index) if index.is_usable() && fix::came_after(&index, stats, figures) => {
                appeared.push(index)
            }
            Some(_) if is_planned && existing.is_some() => {}
            Some(index) if existing.is_some() => {
                let may_be_newer = known.known_since(&namespace).is_some_and(|since| last < since);
                unused = Some((index, may_be_newer))
            }
            _ if let Some(index) = restore::served(&dropped, &requirements, effective, first) => {
                let restoration = restore::restore(&namespace, index, requirements, default.is_some());
                recommendation.namespaces.push(namespace);
                is_sure &= restoration.is_sure;
                missing.extend(restoration.advice);
                notes.push(restoration.note);
            }
            _ => {
                let key = key_for(&requirements);
                let mut options =
                    Map::from_iter(collation.clone().map(|options| ("collation".to_owned(), options.into())));
                let name = default_name(&key);
                let taken = existing.iter().flat_map(|all| all.iter()).map(|index| &index.name);
                if is_planned || taken.chain(dropped.iter().map(|index| &index.name)).any(|own| *own == name)
                {
                    options.insert("name".to_owned(), rank::distinct_name(&key, &options).into());
                }
                missing.push(command::advice(&namespace, key, options, requirements));
                recommendation.namespaces.push(namespace);
            }
        }
    }

    if !missing.is_empty() {
        // A server that ignores the option still accepts it.
        let is_old =
            known.may_build_in_foreground().unwrap_or(stats.measure(Measure::TextLine).operations > 0);
        let indexes = rank::without_overlap(missing);
        // The indexes of an `$or` work only together, so they share what they save.
        let saves_ms = saves_ms(figures) / indexes.len() as u64;
        let finished = |advice: &Advice| {
            let background = is_old.then_some(("background", true.into()));
            Advice { saves_ms, ..command::amended(advice, advice.key.clone(), background) }
        };
        let doubt = doubt(figures, cause, known);
        let list = if doubt.is_none() && is_sure {
            &mut recommendation.advice
        } else {
            &mut recommendation.tentative
        };
        *list = indexes.iter().map(finished).collect();
        notes.extend(doubt.map(str::to_owned));
    }
    notes.dedup();
    if !notes.is_empty() || !recommendation.advice.is_empty() {
        recommendation.remedy = (!notes.is_empty()).then(|| notes.join(" "));
    } else if let Some((index, may_be_newer)) = unused {
        recommendation.remedy = Some(why_unused(&index, may_be_newer, figures));
    } else if !appeared.is_empty() {
        recommendation.fixed_by = fix::describe(&appeared, stats, figures, known);
    } else {
        recommendation.remedy = remedy::remedy(figures, cause).map(str::to_owned);
    }
    recommendation
}

/// A quick test that rules most operations out.
pub fn may_need_an_index(operation: &SlowOperation) -> bool {
    let figures = Figures::of_operation(operation);
    waste(&figures).is_some()
        || (operation.shape.query.filter.is_some() && is_silent(&figures, judge(&figures)))
}

/// What the shape needs of an index, and on which collection, if the figures say that one could help.
fn wanted(figures: &Figures<'_>, cause: Cause) -> Vec<(String, IndexRequirements)> {
    let (shape, pushdown) = (figures.shape, &figures.pushdown);
    let is_wasteful =
        matches!(waste(figures), Some(Cause::CollectionScan | Cause::PoorIndex | Cause::InMemorySort))
            && (cause.is_fixable() || figures.own_ms() >= SLOW_BY_ITSELF_MS);
    // These run only on their own kind of index, so they have it.
    let is_special = pushdown.any_nested(|clause| *clause == Clause::Text)
        || pushdown.any_test(|test| matches!(test, Test::Operator(name) if name.starts_with("$near")));
    if !(is_wasteful || is_silent(figures, cause))
        || is_special
        || shape.tier == Tier::Router
        || shape.internal
        || shape.query.tailable
        || shape.operation == "explain"
        || shape.query.collation.iter().any(|(_, value)| value.is_null())
    {
        return Vec::new();
    }
    let own = collection(shape);
    let branches = requirements_of(pushdown, figures.matched().is_some());
    let mut wanted: Vec<_> =
        branches.into_iter().map(|requirements| (own.to_owned(), requirements)).collect();
    if scans_another_collection(figures) {
        let database = own.split('.').next().unwrap_or_default();
        let joined = joins(figures).map(|(from, field)| {
            (
                format!("{database}.{from}"),
                IndexRequirements { equal: vec![field.to_owned()], ..IndexRequirements::default() },
            )
        });
        wanted.extend(joined);
    }
    wanted.retain(|(namespace, requirements)| {
        is_users(namespace) && !matches!(&key_for(requirements)[..], [(field, _)] if field == "_id")
    });
    wanted
}

/// Old servers log some operations with neither a plan nor a count of what they read.
fn is_silent(figures: &Figures<'_>, cause: Cause) -> bool {
    cause == Cause::Unknown && figures.plan.is_none() && figures.reads().is_none() && !figures.is_estimate()
}

/// The collection and field of each `$lookup` that does not join on `_id`.
fn joins<'a>(figures: &Figures<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    stages(&figures.shape.query).filter_map(|stage| match stage {
        Stage::Lookup { from: Some(from), foreign_field: Some(field), .. }
            if is_usable(field) && field.name != "_id" =>
        {
            Some((from.as_str(), field.name.as_str()))
        }
        _ => None,
    })
}

fn is_users(namespace: &str) -> bool {
    namespace.split_once('.').is_some_and(|(_, name)| !name.is_empty() && !name.starts_with("system."))
        && !namespace.contains(['$', '\0', char::REPLACEMENT_CHARACTER])
}

/// Why the advice is only tentative, if it is.
fn doubt(figures: &Figures<'_>, cause: Cause, known: &dyn Knowledge) -> Option<&'static str> {
    let (shape, sort) = (figures.shape, figures.pushdown.sort);
    Some(if shape.partial {
        "The log cut this command short, so conditions or a sort may be missing: check the whole query before you build an index."
    } else if is_silent(figures, cause) {
        "The log gives no plan, so check with explain whether the query has an index."
    } else if shape.query.hint {
        "The query has a hint, so it will use no new index until the hint is removed."
    } else if sort.len() > 1 && sort.iter().any(|key| key.direction == Direction::Unknown) {
        "The log hides the directions of the sort: give the index the same ones as the query."
    } else if is_time_series(shape) {
        "This is a time series, where an index finds whole buckets: it helps most on the meta and time fields."
    } else if scans_another_collection(figures)
        && joins(figures).count() > 1
        && known.indexes(collection(shape)).is_none()
    {
        "The log does not say which $lookup lacks its index."
    } else {
        return None;
    })
}

/// The time not spent waiting, less the share that went on documents that it wanted.
fn saves_ms(figures: &Figures<'_>) -> u64 {
    let wanted_share =
        figures.matched().zip(figures.reads()).map_or(0.0, |(matched, reads)| matched / reads.max(1.0));
    // Even when every document is wanted, an index still saves the sort.
    (figures.own_ms() * figures.count as f64 * (1.0 - wanted_share.min(0.5))).round() as u64
}

fn why_unused(index: &Index, may_be_newer: bool, figures: &Figures<'_>) -> String {
    let name = printable(&index.name);
    if index.building {
        format!("The index {name} will serve this query, and is still being built.")
    } else if !index.is_usable() {
        format!("The index {name} would serve this query, but it is hidden: unhide it.")
    } else if figures.shape.query.hint {
        format!("The index {name} would serve this query, but a hint forces another plan: remove the hint.")
    } else if may_be_newer {
        format!("The index {name} fits this query, and may have been built since the query was last slow.")
    } else if figures.plan.is_none() {
        format!("The index {name} already fits this query, so a new one would not help.")
    } else {
        format!(
            "The index {name} fits this query, but the server chose another plan. Run explain to see why: \
             the index may be sparse or cover an array, or a poor plan may be cached."
        )
    }
}
