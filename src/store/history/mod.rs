//! The past of every server: samples, slow operations, shape statistics, running operations and events.
//!
//! What is recorded goes through three stages:
//!
//! 1. A [`Recorder`] holds it in memory, in numbered slices.
//! 2. Each second the new slices of all servers are appended to the journal, which is read only after a restart.
//! 3. About once a minute a server's slices settle: they move into compressed tables, and leave memory.
//!
//! Every question is answered from the tables plus the slices that have not settled. So an answer is never
//! behind, and with a full disk, or no store at all, it still covers the last [`WINDOW_MS`].

mod block;
mod chunk;
mod documents;
mod events;
mod journal;
mod metadata;
mod one_offs;
mod operations;
mod read_only;
mod recorder;
mod retention;
pub(super) mod retention_clock;
mod running;
mod saver;
mod scatter;
mod series;
mod shapes;
mod space;
mod status;
mod sums;
mod surplus;
mod time;
mod view;

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

pub use documents::StoredSettings;
pub use metadata::{Revision, Subject};
pub use recorder::Recorder;
pub use retention::{Kind, Retention};
pub use scatter::{Dot, Scatter};
pub use series::{DEFAULT_POINTS, SeriesColumns};
pub use shapes::ShapeTrend;
pub use status::{HistoryState, HistoryStatus};

use super::{Error, Store};
use crate::model::Millis;
use crate::model::index::HintId;
use crate::model::record::ServerRecord;
use crate::model::server::ServerName;
use crate::model::shape::{Shape, ShapeId};
use documents::Document;
use recorder::Backlog;
use space::Space;
use time::now;

/// How far back memory reaches while nothing can be saved, and the default range of every view.
pub const WINDOW_MS: Millis = 15 * time::MINUTE;

#[derive(Clone, Debug)]
pub struct Selection {
    /// None is every server, those that are no longer watched too.
    pub servers: Option<HashSet<ServerName>>,
    pub from: Millis,
    pub to: Millis,
    pub with_internal: bool,
    pub shape: Option<ShapeId>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { servers: None, from: Millis::MIN, to: Millis::MAX, with_internal: true, shape: None }
    }
}

impl Selection {
    pub fn of(server: &ServerName, from: Millis, to: Millis) -> Self {
        Self { servers: Some([server.clone()].into()), from, to, ..Self::default() }
    }

    fn has_shape(&self, shape: &Shape) -> bool {
        (self.with_internal || !shape.internal) && self.shape.is_none_or(|wanted| wanted == shape.id)
    }
}

/// Its questions read the disk, so ask them off the runtime's threads.
pub struct History {
    store: Option<Store>,
    retention: Retention,
    /// The time between samples.
    interval: Millis,
    recorders: RwLock<BTreeMap<ServerName, Arc<Recorder>>>,
    backlog: Arc<Backlog>,
    documents: documents::Unsaved,
    is_read_only: bool,
    space: Mutex<Option<Space>>,
    /// Whether standard error last said that there is no room.
    has_warned: AtomicBool,
    /// Signalled after each try to save.
    tidy_due: Notify,
}

impl History {
    /// Takes up where the last run stopped. Nothing is written until [`Self::save_until`] runs.
    pub fn open(store: Store, retention: Retention, interval: Duration) -> Arc<Self> {
        let history = Arc::new(Self::new(Some(store.clone()), retention, interval));
        // If it cannot be read now, the saver tries again.
        _ = store.read_blocking(|db| history.recover(db));
        history
    }

    /// Keeps the last [`WINDOW_MS`], and touches no file.
    pub fn in_memory(interval: Duration) -> Arc<Self> {
        Arc::new(Self::new(None, Retention::default(), interval))
    }

    fn new(store: Option<Store>, retention: Retention, interval: Duration) -> Self {
        Self {
            backlog: Arc::new(Backlog::new(store.is_some())),
            store,
            retention,
            interval: interval.as_millis() as Millis,
            recorders: RwLock::default(),
            documents: Default::default(),
            is_read_only: false,
            space: Mutex::default(),
            has_warned: false.into(),
            tidy_due: Notify::new(),
        }
    }

    pub fn recorder(&self, name: &ServerName) -> Arc<Recorder> {
        let new = || Arc::new(Recorder::new(name.clone(), self.backlog.clone()));
        self.recorders.write().entry(name.clone()).or_insert_with(new).clone()
    }

    /// Samples that are further apart than this have a gap between them.
    pub fn least_gap(&self) -> Millis {
        (3 * self.interval).max(5 * time::SECOND)
    }

    /// One for each server that is watched or has a past, in the order of their names.
    fn recorders(&self) -> Vec<Arc<Recorder>> {
        self.recorders.read().values().cloned().collect()
    }

    pub fn server_names(&self) -> Vec<ServerName> {
        self.recorders.read().keys().cloned().collect()
    }

    /// The indexes that a server's operations have named in a hint.
    pub fn hints(&self, server: &str) -> Vec<HintId> {
        self.recorders.read().get(server).map(|recorder| recorder.hints()).unwrap_or_default()
    }

    /// A subject's values by key, as they were at a time, or as they were last saved.
    pub fn metadata<T: DeserializeOwned>(
        &self,
        server: &str,
        subject: Subject,
        at: Option<Millis>,
    ) -> Result<Vec<(String, T)>, Error> {
        self.read_tables(|db| metadata::read(db, server, subject, at))
    }

    /// Every state that any server had in a range, oldest first.
    pub fn server_records(
        &self,
        range: RangeInclusive<Millis>,
    ) -> Result<Vec<(ServerName, ServerRecord)>, Error> {
        self.read_tables(|db| metadata::server_records(db, &range))
    }

    pub fn document<T: Document>(&self) -> Result<Option<T>, Error> {
        self.read_tables(documents::read)
    }

    pub fn save_document(&self, document: &impl Document) {
        self.documents.add(document);
    }

    /// Runs off the runtime's threads. With no store, the answer is empty.
    pub async fn read_store<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        match &self.store {
            Some(store) => store.read(work).await,
            None => Ok(T::default()),
        }
    }

    /// The answer is empty with no store, or one in trouble: the status then shows why.
    fn read_tables<T: Default>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let Some(store) = &self.store else { return Ok(T::default()) };
        store.read_blocking(work).or_else(|error| store.problem().map(|_| T::default()).ok_or(error))
    }
}

#[cfg(test)]
mod flood_tests;
#[cfg(test)]
mod tests;
