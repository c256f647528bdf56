//! One server's live state and its recent samples.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::collections::Collections;
use super::coverage::Sight;
use super::frames::{Frame, Frames};
use super::indexes::Indexes;
use super::running::Running;
use super::tally::{LogBatch, Tally};
use super::{SeriesColumns, Settings, now};
use crate::analysis::shape::Folder;
use crate::analysis::status::latency::SlowCount;
use crate::analysis::status::{FieldValues, Sample};
use crate::model::Millis;
use crate::model::coverage::{LogProgress, LogSettings, LogSource};
use crate::model::problem::Problem;
use crate::model::replication::{MemberSettings, Oplog, ReplicaSet, Sharding};
use crate::model::server::{Feature, FeatureOff, Health, ServerName, ServerState, ServerView};
use crate::model::text::printable;
use crate::store::Error;
use crate::store::history::{DEFAULT_POINTS, History, Recorder};
use crate::system::clock::monotonic;

/// How far back samples are at hand without asking the history.
const RECENT_MS: Millis = 60_000;

pub struct Server {
    pub name: ServerName,
    /// Signalled by a new slow shape whose collection's indexes need a look.
    pub new_suspect: Notify,
    pub recorder: Arc<Recorder>,
    history: Arc<History>,
    pub(super) settings: Settings,
    frames: Frames,
    state_changed: Notify,
    live: Mutex<Live>,
    folder: Mutex<Folder>,
    tally: Mutex<Tally>,
    collections: Mutex<Collections>,
    indexes: Mutex<Indexes>,
    pub(super) running: Mutex<Running>,
}

#[derive(Default)]
struct Live {
    status: Status,
    sight: Sight,
    samples: VecDeque<(Millis, Sample)>,
}

/// What a scrape needs. Everything but `state` and the counts is None while the server gives no samples.
#[derive(Clone, Default)]
pub struct Status {
    pub state: ServerState,
    /// When its health last changed, by the monotonic clock.
    pub health_changed: Millis,
    pub sampled: Option<Millis>,
    pub fields: Option<FieldValues>,
    /// Every numeric field under its native name, when that was asked for.
    pub all_fields: Option<Arc<BTreeMap<String, f64>>>,
    pub replication: Option<ReplicaSet>,
    pub oplog: Option<Oplog>,
    /// The last that were read.
    pub member_settings: Arc<[MemberSettings]>,
    pub sharding: Option<Sharding>,
    /// On 2.2 to 2.6, the database whose write lock was held longest since the last sample.
    pub most_locked_database: Option<String>,
    /// The path of a local server's log, while we lack the permission to read it.
    pub forbidden_log: Option<String>,
    /// Lock pressure summed over time, as it was sampled.
    pub lock_held_seconds: Option<f64>,
    pub lock_wait_seconds: Option<f64>,
    pub samples_taken: u64,
    pub samples_missed: u64,
}

impl Server {
    pub(super) fn new(name: ServerName, settings: Settings, frames: Frames, history: Arc<History>) -> Self {
        let mut live = Live::default();
        live.status.state = ServerState { name: name.clone(), since: now(), ..ServerState::default() };
        live.status.health_changed = monotonic();
        Self {
            recorder: history.recorder(&name),
            history,
            name,
            settings,
            frames,
            state_changed: Notify::new(),
            live: Mutex::new(live),
            new_suspect: Notify::new(),
            folder: Mutex::default(),
            tally: Mutex::default(),
            collections: Mutex::default(),
            indexes: Mutex::default(),
            running: Mutex::default(),
        }
    }

    pub fn state(&self) -> ServerState {
        self.live.lock().status.state.clone()
    }

    pub fn health(&self) -> Health {
        self.live.lock().status.state.health
    }

    pub fn skew_ms(&self) -> Millis {
        self.live.lock().status.state.skew_ms()
    }

    /// The time now by the server's clock, which stamps its log.
    pub fn clock(&self) -> Millis {
        now().saturating_add(self.skew_ms())
    }

    /// Returns once the server is in a state other than `Up`.
    pub async fn trouble(&self) {
        loop {
            let changed = self.state_changed.notified();
            if self.health() != Health::Up {
                return;
            }
            changed.await;
        }
    }

    pub fn status(&self) -> Status {
        self.live.lock().status.clone()
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock()
    }

    pub fn collections(&self) -> MutexGuard<'_, Collections> {
        self.collections.lock()
    }

    pub fn indexes(&self) -> MutexGuard<'_, Indexes> {
        self.indexes.lock()
    }

    pub fn latest(&self) -> Sample {
        self.live.lock().samples.back().map_or_else(Sample::gap, |(_, sample)| sample.clone())
    }

    pub fn view(&self) -> ServerView {
        let Status { state, sampled, replication, .. } = self.status();
        ServerView { state, sampled, latest: serde_json::json!(self.latest()), replication }
    }

    /// `series` are positions in the catalog. It may read the disk.
    pub fn series(&self, series: &[usize], from: Millis, to: Millis) -> Result<SeriesColumns, Error> {
        self.history.series(&self.name, series, from, to, DEFAULT_POINTS)
    }

    /// The mean of a rate between two times. For too short a span, the higher of the samples that share it.
    pub(super) fn rate_during(&self, series: &str, from: Millis, to: Millis) -> Option<f64> {
        let live = self.live.lock();
        // A sample's rate is that of the interval before it.
        let interval = self.settings.interval.as_millis() as Millis;
        let rates = |from: Millis, to: Millis| {
            let within = live.samples.iter().filter(move |(time, _)| (from..=to).contains(time));
            within.filter_map(|(_, sample)| sample.get(series))
        };
        match &rates(from.saturating_add(interval), to).collect::<Vec<_>>()[..] {
            [] => rates(from, to.saturating_add(interval)).reduce(f64::max),
            whole => Some(whole.iter().sum::<f64>() / whole.len() as f64),
        }
    }

    /// Changes the status, and tells viewers if its state changed.
    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        self.change(|live| change(&mut live.status));
    }

    fn change(&self, change: impl FnOnce(&mut Live)) {
        let mut live = self.live.lock();
        let before = live.status.state.clone();
        change(&mut live);
        let Live { status: Status { state, .. }, sight, .. } = &mut *live;
        state.slowms = sight.settings.as_ref().map(|settings| settings.slowms);
        state.slow_log = sight.coverage(self.settings.threshold_ms(), state);
        if *state != before {
            self.state_changed.notify_waiters();
            self.frames.publish(&Frame::Server { server: Box::new(state.clone()) });
        }
    }

    pub fn set_health(&self, health: Health, problem: Option<Problem>) {
        self.update(|status| {
            let state = &mut status.state;
            if state.health != health {
                match &problem {
                    Some(problem) => {
                        tracing::warn!("{}: {}", printable(&self.name), printable(&problem.reason))
                    }
                    None => tracing::info!("{}: up", printable(&self.name)),
                }
                (state.since, status.health_changed) = (now(), monotonic());
            }
            (state.health, state.problem) = (health, problem);
            state.up = matches!(health, Health::Up | Health::Locked);
            if health != Health::Up {
                (status.fields, status.all_fields) = (None, None);
            }
            if !state.up {
                (status.replication, status.oplog, status.sharding) = (None, None, None);
            }
        });
    }

    /// Turns a feature off with a reason, which is logged once, or on again.
    pub fn set_feature(&self, feature: Feature, problem: Option<Problem>) {
        self.update(|Status { state, .. }| {
            let was_off = state.features_off.extract_if(.., |off| off.feature == feature).count() > 0;
            let Some(problem) = problem else { return };
            if !was_off {
                let fix = problem.fix.as_ref().map(|fix| format!(" To mend it: {fix}")).unwrap_or_default();
                let message = format!("{}: {} is off. {}{fix}", self.name, feature.title(), problem.reason);
                tracing::warn!("{}", printable(&message));
            }
            state.features_off.push(FeatureOff { feature, title: feature.title(), problem });
            state.features_off.sort_by_key(|off| off.feature);
        });
    }

    /// `sample` is None for a poll that failed. `slow` is what the latency histogram gained since the last sample.
    pub fn add_sample(&self, sample: Option<Sample>, slow: Option<SlowCount>) {
        let time = now();
        self.change(|live| {
            if let Some(sample) = &sample {
                let seconds =
                    live.status.sampled.replace(time).map_or(0, |last| (time - last).max(0)) as f64 / 1000.0;
                let Status { lock_held_seconds, lock_wait_seconds, .. } = &mut live.status;
                for (total, series) in
                    [(lock_held_seconds, "lock_percent"), (lock_wait_seconds, "lock_wait_percent")]
                {
                    if let Some(percent) = sample.get(series) {
                        *total.get_or_insert(0.0) += seconds * percent / 100.0;
                    }
                }
                live.status.samples_taken += 1;
            } else {
                live.status.samples_missed += 1;
            }
            live.sight.tick(monotonic(), slow, self.settings.threshold_ms());
            let Status { state, replication, .. } = &live.status;
            self.recorder.observe(time, sample.as_ref().map(|_| state), replication.as_ref());
            let values = sample.unwrap_or_else(Sample::gap);
            self.recorder.add_sample(time, &values);
            // Our own clock may have been set back.
            while live.samples.pop_back_if(|(newer, _)| *newer >= time).is_some() {}
            while live.samples.pop_front_if(|(older, _)| *older < time - RECENT_MS).is_some() {}
            live.samples.push_back((time, values.clone()));
            let replication = live.status.replication.clone();
            self.frames.publish(&Frame::Sample { server: self.name.clone(), time, values, replication });
        });
    }

    pub fn set_log_settings(&self, settings: Option<LogSettings>) {
        self.change(|live| live.sight.settings = settings);
    }

    pub fn set_log_source(&self, source: LogSource) {
        self.change(|live| (live.sight.source, live.sight.progress) = (source, LogProgress::Current));
    }

    pub fn set_log_progress(&self, source: LogSource, progress: LogProgress) {
        self.change(|live| (live.sight.source, live.sight.progress) = (source, progress));
    }

    pub(super) fn fold(&self, batch: &mut LogBatch) {
        self.folder.lock().fold_operations(batch.backfill.iter_mut().chain(&mut batch.live));
    }

    pub(super) fn count(&self, batch: &LogBatch) {
        self.tally.lock().add(batch);
        self.live.lock().sight.add(batch, monotonic());
        let (mut indexes, now) = (self.indexes(), now());
        for operation in batch.backfill.iter().chain(&batch.live) {
            if indexes.notice(operation, now) {
                self.new_suspect.notify_one();
            }
        }
    }
}
