//! Decides which message tells of a slow shape: its own, the digest, or that of the shape which it echoes.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::diagnoser::{Diagnoser, diagnosis};
use super::digest::{self, Digest};
use super::episode::{Episode, EpisodeKey};
use crate::analysis::alert::rules::{Rule, Rules};
use crate::analysis::alert::states::AlertStates;
use crate::model::Millis;
use crate::model::server::ServerName;
use crate::model::summary::ShapeSummary;

/// How long a message waits for a collection's indexes to be listed again.
const METADATA_WAIT_MS: Millis = 4000;

/// Folds each echo into the alert that has the cause, for as long as that one fires.
pub(super) fn fold_echoes(all: &mut HashMap<EpisodeKey, Episode>, states: &AlertStates) -> Vec<String> {
    let is_open_question = |episode: &Episode| match &episode.folded_into {
        Some(other) if episode.is_routed => episode.transient.has_grown && !states.is_firing(other),
        _ => episode.is_due && !episode.is_routed,
    };
    let is_candidate = |episode: &Episode| is_open_question(episode) && episode.echo_of().is_some();
    if !all.values().any(is_candidate) {
        return Vec::new();
    }
    let mut by_source = HashMap::default();
    for episode in all.values().filter(|episode| episode.is_due && episode.echo_of().is_none()) {
        by_source.extend(episode.sources().into_iter().flatten().map(|source| (source, episode.id.clone())));
    }
    let fold = |episode: &mut Episode| {
        episode.folded_into = by_source.get(&episode.echo_of()?).cloned();
        episode.is_routed = episode.folded_into.is_some();
        episode.is_routed.then(|| episode.id.clone())
    };
    all.values_mut().filter(|episode| is_candidate(episode)).filter_map(fold).collect()
}

/// Decides, for each that is due and not silenced, whether it is sent alone or in the digest.
pub(super) fn route(
    all: &mut HashMap<EpisodeKey, Episode>,
    digests: &mut BTreeMap<ServerName, Digest>,
    states: &AlertStates,
    rules: &Rules,
    diagnoser: &dyn Diagnoser,
    now: Millis,
) -> Vec<String> {
    let mut due: BTreeMap<ServerName, Vec<&mut Episode>> = BTreeMap::new();
    for episode in all.values_mut().filter(|episode| episode.is_due && !episode.is_routed) {
        if states.open(&episode.id).is_some_and(|entry| entry.alert.silenced_until.is_none()) {
            due.entry(episode.location.server.clone()).or_default().push(episode);
        }
    }
    let mut routed = Vec::new();
    for (server, mut episodes) in due {
        // The collection's indexes, or the source of an echo, are worth one more round, except in a burst.
        let lacks_indexes =
            |found: ShapeSummary| !found.advice.is_empty() && found.findings.indexes.is_none();
        if episodes.len() <= digest::ALONE {
            episodes.retain_mut(|episode| {
                let has_waited = episode.transient.held_since.is_some();
                let held_ms = now - *episode.transient.held_since.get_or_insert(now);
                let stats = episode.transient.stats.as_ref().filter(|_| held_ms < METADATA_WAIT_MS);
                if stats.is_some_and(|stats| diagnoser.awaits_metadata(&server, stats)) {
                    return false;
                }
                has_waited
                    || !(episode.echo_of().is_some()
                        || diagnosis(episode, diagnoser).is_some_and(lacks_indexes))
            });
        }
        let is_shape = |episode: &Episode| episode.subject.rule() == Rule::SlowQuery;
        let shapes = episodes.iter().filter(|episode| is_shape(episode)).count();
        let has_digest = shapes > 0 && rules.of(Rule::SlowQueryDigest).enabled;
        let in_digest = has_digest && digests.entry(server.clone()).or_default().takes(shapes, now);
        for episode in episodes {
            episode.is_routed = true;
            episode.folded_into = (in_digest && is_shape(episode)).then(|| digest::id(&server));
            routed.push(episode.id.clone());
        }
    }
    routed
}
