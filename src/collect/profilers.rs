//! Looks at every database's profiler: `admin` says nothing of the others.

use bson::{RawDocument, rawdoc};

use super::session::Session;
use crate::model::reply::Reply;
use crate::mongo::Error;

#[derive(Default)]
pub(super) struct Profilers {
    /// Databases with a filter that may keep slow operations out of the log.
    pub filtered: Vec<String>,
    /// A database whose profiler records whatever takes longer than slowms.
    pub recording_by_slowms: Option<String>,
}

impl Profilers {
    pub async fn read(session: &Session<'_>) -> Result<Self, Error> {
        let mut profilers = Self::default();
        let threshold_ms = session.job.hub.settings.threshold_ms();
        for database in session.database_names().await? {
            let profiler = session.slow(&database, rawdoc! { "profile": -1 }).await?;
            match profiler.section("filter") {
                Some(filter) if !keeps_all_from(filter, threshold_ms) => profilers.filtered.push(database),
                None if profiler.integer("was") == Some(1) => profilers.recording_by_slowms = Some(database),
                _ => {}
            }
        }
        let options = session.slow("admin", rawdoc! { "getCmdLineOpts": 1 }).await?;
        if options.text("parsed/operationProfiling/mode") == Some("slowOp")
            || options.integer("parsed/profile") == Some(1)
        {
            profilers.recording_by_slowms.get_or_insert_with(|| "every new database".to_owned());
        }
        Ok(profilers)
    }
}

fn keeps_all_from(filter: &RawDocument, threshold_ms: u64) -> bool {
    let is_only_condition = filter.fields().count() == 1
        && filter.section("millis").is_some_and(|bounds| bounds.fields().count() == 1);
    is_only_condition && filter.number("millis/$gte").is_some_and(|from| from <= threshold_ms as f64)
}
