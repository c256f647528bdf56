//! The live state, and the frames that tell viewers about it.
//!
//! Collectors write here and outputs read here. No lock is held across I/O, and samples and slow
//! operations are behind separate locks, so a log storm cannot delay a sample.

mod alerts;
mod collections;
mod coverage;
mod diagnosis;
mod frames;
mod indexes;
mod losses;
mod running;
mod server;
mod spare;
mod tally;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, broadcast};

pub use collections::Collections;
pub use coverage::unlogged_waits;
pub use diagnosis::ShapesByServer;
pub use frames::{Frame, FrameText, OperationView};
pub use indexes::{Indexes, ShardKeys};
pub use server::{Server, Status};
pub use tally::{DURATION_BOUNDS_MS, LogBatch, Tally, Total, WAITS};

use crate::analysis::status::catalog::SERIES;
use crate::model::operation::SlowOperation;
use crate::model::server::{ServerName, ServerView};
use crate::model::summary::ShapeSummary;
use crate::store::Error;
use crate::store::history::History;
pub use crate::store::history::{Selection, SeriesColumns, WINDOW_MS, now};
use frames::{Frames, OperationBudget};

const SNAPSHOT_OPERATIONS: usize = 50;
/// How far a terminal may fall behind before it is told how many lines it lost. Every place in a queue takes
/// memory from the start, so they hold pointers.
const TERMINAL_QUEUE: usize = 1024;

/// Copies share one threshold, which a reload can change.
#[derive(Clone, Debug)]
pub struct Settings {
    threshold_ms: Arc<AtomicU64>,
    pub interval: Duration,
}

impl Settings {
    pub fn new(threshold_ms: u64, interval: Duration) -> Self {
        Self { threshold_ms: Arc::new(threshold_ms.into()), interval }
    }

    pub fn threshold_ms(&self) -> u64 {
        self.threshold_ms.load(Ordering::Relaxed)
    }

    pub fn set_threshold_ms(&self, millis: u64) {
        self.threshold_ms.store(millis, Ordering::Relaxed);
    }
}

pub struct Hub {
    pub settings: Settings,
    pub history: Arc<History>,
    servers: RwLock<BTreeMap<ServerName, Arc<Server>>>,
    slow: Mutex<Slow>,
    /// Signalled while viewers are not sent every operation.
    omitted: Notify,
    frames: Frames,
    alerting: alerts::Alerting,
    live_operations: broadcast::Sender<Arc<OperationView>>,
}

#[derive(Default)]
struct Slow {
    /// The last few to arrive, for a snapshot.
    newest: VecDeque<(ServerName, SlowOperation)>,
    budget: OperationBudget,
}

impl Hub {
    /// One that saves nothing.
    pub fn new(settings: Settings) -> Arc<Self> {
        let history = History::in_memory(settings.interval);
        Self::with_history(settings, history)
    }

    pub fn with_history(settings: Settings, history: Arc<History>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            history,
            servers: RwLock::default(),
            slow: Mutex::default(),
            omitted: Notify::new(),
            frames: Frames::new(),
            alerting: alerts::Alerting::default(),
            live_operations: broadcast::Sender::new(TERMINAL_QUEUE),
        })
    }

    /// The server is shown until the handle is dropped.
    pub fn add(self: &Arc<Self>, name: ServerName) -> Listed {
        let server = Arc::new(Server::new(
            name.clone(),
            self.settings.clone(),
            self.frames.clone(),
            self.history.clone(),
        ));
        self.servers.write().insert(name, server.clone());
        self.frames.publish(&Frame::Server { server: Box::new(server.state()) });
        Listed { hub: self.clone(), server }
    }

    pub fn server(&self, name: &str) -> Option<Arc<Server>> {
        self.servers.read().get(name).cloned()
    }

    /// In the order of their names.
    pub fn servers(&self) -> Vec<Arc<Server>> {
        self.servers.read().values().cloned().collect()
    }

    pub fn server_views(&self) -> Vec<ServerView> {
        self.servers().iter().map(|server| server.view()).collect()
    }

    /// Takes in what a log reader found. Viewers get it now, not on the next tick.
    pub fn record(&self, server: &Server, mut batch: LogBatch) {
        server.reconcile(&mut batch);
        server.fold(&mut batch);
        server.count(&batch);
        // Before any frame, so that whatever a viewer has been sent is in the API's answers.
        server.recorder.add_operations(batch.backfill.iter().chain(&batch.live), batch.place.take());
        if batch.is_empty() {
            return;
        }
        self.observe_for_alerts(server, &batch.live);
        let now = now();
        let mut slow = self.slow.lock();
        for frame in
            slow.budget.frames(&server.name, batch.backfill.iter().chain(&batch.live), now, &self.frames)
        {
            self.frames.publish(&frame);
        }
        if slow.budget.has_omitted() {
            self.omitted.notify_one();
        }
        for operation in &batch.live {
            if self.live_operations.receiver_count() > 0 {
                _ = self.live_operations.send(OperationView::new(&server.name, operation).into());
            }
        }
        let earlier = (batch.backfill.len() + batch.live.len()).saturating_sub(SNAPSHOT_OPERATIONS);
        for operation in batch.backfill.into_iter().chain(batch.live).skip(earlier) {
            slow.newest.truncate(SNAPSHOT_OPERATIONS - 1);
            slow.newest.push_front((server.name.clone(), operation));
        }
    }

    /// Newest first. Like every question about the past, it may read the disk.
    pub fn operations(&self, selection: &Selection, limit: usize) -> Result<Vec<OperationView>, Error> {
        Ok(views(&self.history.operations(selection, limit)?))
    }

    pub fn shapes(&self, selection: &Selection) -> Result<Vec<ShapeSummary>, Error> {
        Ok(self.summaries(&self.history.shapes(selection)?))
    }

    /// Each slow operation that happens from now on.
    pub fn live_operations(&self) -> broadcast::Receiver<Arc<OperationView>> {
        self.live_operations.subscribe()
    }

    /// A snapshot, and every frame after it. No slow operation is in both.
    pub fn subscribe(&self) -> (FrameText, broadcast::Receiver<FrameText>) {
        let (frames, slow_operations) = {
            let slow = self.slow.lock();
            (self.frames.subscribe(), views(&slow.newest))
        };
        let (alerts, silences) = {
            let alerts = self.alerts();
            (alerts.all(), alerts.silences().to_vec())
        };
        let snapshot = Frame::Snapshot {
            time: now(),
            version: env!("CARGO_PKG_VERSION"),
            threshold_ms: self.settings.threshold_ms(),
            interval_ms: self.settings.interval.as_millis() as u64,
            series: SERIES,
            servers: self.server_views(),
            slow_operations,
            alerts,
            silences,
            delivery: self.delivery(),
            current_operations: self.running_news(),
        };
        (snapshot.text(), frames)
    }

    /// Tells viewers, each second, how many operations they were not sent.
    pub async fn report_omitted(&self) -> std::convert::Infallible {
        loop {
            self.omitted.notified().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Some(frame) = self.slow.lock().budget.omitted_frame() {
                self.frames.publish(&frame);
            }
        }
    }
}

/// Newest first: servers' logs arrive in bursts, so arrival is not quite time order.
fn views<'a>(operations: impl IntoIterator<Item = &'a (ServerName, SlowOperation)>) -> Vec<OperationView> {
    let mut views: Vec<_> =
        operations.into_iter().map(|(server, operation)| OperationView::new(server, operation)).collect();
    views.sort_by_key(|view| std::cmp::Reverse(view.time));
    views
}

/// A server's place in the hub.
pub struct Listed {
    hub: Arc<Hub>,
    pub server: Arc<Server>,
}

impl Drop for Listed {
    fn drop(&mut self) {
        let name = &self.server.name;
        {
            let mut servers = self.hub.servers.write();
            // A successor of the same name may already have taken the place.
            if !servers.get(name).is_some_and(|listed| Arc::ptr_eq(listed, &self.server)) {
                return;
            }
            servers.remove(name);
        }
        self.hub.frames.publish(&Frame::ServerRemoved { name: name.clone() });
    }
}
