//! What a diagnosis may know beyond one shape's statistics.

use std::sync::Arc;

use foldhash::HashMap;

use super::plan;
use crate::model::Millis;
use crate::model::diagnosis::RateChange;
use crate::model::index::{Built, DroppedIndex, Index, Key};
use crate::model::query::{Direction, SortKey};
use crate::model::stats::ShapeStats;

pub trait Knowledge {
    /// All indexes of a collection, if the server has been asked.
    fn indexes(&self, _namespace: &str) -> Option<Arc<[Index]>> {
        None
    }

    /// The latest time in the log that this metadata is known to follow.
    fn listed_at(&self, _namespace: &str) -> Option<Millis> {
        None
    }

    /// The earliest time for which it is known which indexes the collection had.
    fn known_since(&self, _namespace: &str) -> Option<Millis> {
        None
    }

    /// The latest time in the log after which the collection is known to have been missing.
    fn gone_after(&self, _namespace: &str) -> Option<Millis> {
        None
    }

    /// The indexes that it was seen to have, and has lost.
    fn dropped(&self, _namespace: &str) -> Arc<[DroppedIndex]> {
        Arc::default()
    }

    /// Whether a build may lock the database unless it asks for `background`. None leaves it to the log's format.
    fn may_build_in_foreground(&self) -> Option<bool> {
        None
    }

    /// Indexes that the log saw being built. They may have been dropped since.
    fn logged_builds(&self, _namespace: &str) -> &[Index] {
        &[]
    }

    /// How the server's rate of an operation changed between two moments, by its own clock.
    fn rate(&self, _operation: &str, _until: Millis, _from: Millis) -> Option<RateChange> {
        None
    }
}

/// All that a log alone tells about indexes.
#[derive(Default)]
pub struct LoggedBuilds(HashMap<String, Vec<Index>>);

impl LoggedBuilds {
    pub fn among(shapes: &[ShapeStats]) -> Self {
        let field = |key: &SortKey| {
            let direction = match key.direction {
                Direction::Ascending => 1,
                Direction::Descending => -1,
                Direction::Unknown => 0,
            };
            (key.path.name.clone(), direction)
        };
        let mut builds = Self::default();
        for stats in shapes.iter().filter(|stats| stats.failed == 0) {
            for fields in &stats.shape.query.indexes {
                let key: Key = fields.iter().map(field).collect();
                let built = Some(Built { after: stats.last_seen, by: stats.last_seen });
                let index = Index { name: plan::text(&key), key, built, ..Index::default() };
                builds.0.entry(stats.shape.namespace.clone()).or_default().push(index);
            }
        }
        builds
    }
}

impl Knowledge for LoggedBuilds {
    fn logged_builds(&self, namespace: &str) -> &[Index] {
        self.0.get(namespace).map_or(&[], Vec::as_slice)
    }
}
