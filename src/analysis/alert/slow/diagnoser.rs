//! What the alerts on slow operations ask of the live state.

use super::episode::Episode;
use crate::model::stats::ShapeStats;
use crate::model::summary::ShapeSummary;

pub trait Diagnoser {
    /// With the server's indexes and rates.
    fn diagnose(&self, server: &str, stats: &ShapeStats) -> Option<ShapeSummary>;

    /// Whether the indexes that bear on it were last listed before its operations.
    fn awaits_metadata(&self, server: &str, stats: &ShapeStats) -> bool;

    /// Whether the server is known to have no such collection.
    fn is_gone(&self, _server: &str, _namespace: &str) -> bool {
        false
    }
}

pub(super) fn diagnosis(episode: &Episode, diagnoser: &dyn Diagnoser) -> Option<ShapeSummary> {
    diagnoser.diagnose(&episode.location.server, episode.transient.stats.as_ref()?)
}
