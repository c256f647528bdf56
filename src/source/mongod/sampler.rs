//! Polls serverStatus, and with it the replica set's status.

use std::sync::Arc;
use std::time::Duration;

use bson::{RawDocument, rawdoc};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};
use xxhash_rust::xxh3::xxh3_64;

use super::pace::Pace;
use super::roster::{Identity, SetView, Sighting};
use super::session::Session;
use crate::analysis::status::membership::{Membership, replica_set, split_hosts};
use crate::analysis::status::{Discount, Reading, Sample, Supplied, native, status_command};
use crate::hub::now;
use crate::model::problem::Problem;
use crate::model::replication::ReplicaSet;
use crate::model::reply::Reply;
use crate::model::server::{ClusterRole, Feature, Health, Role, ServerState};
use crate::source::client::{Address, Channel, Error};

/// A serverStatus that takes longer makes us ask whether the server answers at all.
const LATE: Duration = Duration::from_millis(1500);

pub(super) struct Sampler<'a> {
    session: &'a Session<'a>,
    last: Option<Reading>,
    last_read: Instant,
    discount: Discount,
    samples: Pace,
    replication: Pace,
    reported_set: Option<SetView>,
}

impl<'a> Sampler<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        let (samples, replication) = (Pace::new(Feature::Samples), Pace::new(Feature::Replication));
        session.server.update(|status| {
            (status.state.role, status.state.set) =
                (Some(session.membership.role), session.membership.set.clone());
        });
        Self {
            session,
            last: None,
            last_read: Instant::now(),
            discount: Discount::default(),
            samples,
            replication,
            reported_set: None,
        }
    }

    /// Polls until the server fails or restarts. A tick that is missed is skipped, never made up for.
    pub async fn run(&mut self) -> Result<(), Error> {
        let period = self.session.job.hub.settings.interval;
        // Each server has its own phase, so a fleet's polls are spread over the period.
        let phase = xxh3_64(self.session.server.name.as_bytes()) % 1000;
        let mut ticks = interval_at(Instant::now() + period.mul_f64(0.5 + phase as f64 / 1000.0), period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let due = ticks.tick().await;
            if !self.poll().await? {
                return Ok(());
            }
            // A late reply would be followed at once by the tick that it delayed.
            if due.elapsed() > period {
                ticks.reset();
            }
        }
    }

    /// False if the server has restarted since the last poll.
    pub async fn poll(&mut self) -> Result<bool, Error> {
        let session = self.session;
        if !self.samples.is_due() {
            return self.poll_without_status().await;
        }
        let command = status_command(session.job.options.all_fields);
        let outcome = tokio::select! {
            outcome = session.connection.run(Channel::Status, "admin", command) => outcome,
            error = watch_for_lock(session) => return Err(error),
        };
        let reply = match outcome {
            Err(Error::Timeout(_)) if session.server.health() == Health::Locked => return Ok(true),
            Err(Error::Unauthorized) if session.membership.role == Role::Arbiter => {
                self.samples.note(session, outcome);
                return self.poll_without_status().await;
            }
            outcome => outcome?,
        };
        self.samples.note(session, Ok(()));
        let reading = Reading::read(&reply);
        if self.last.as_ref().is_some_and(|last| reading.restarted_since(last)) {
            return Ok(false);
        }
        self.discount.apply(self.last.as_mut(), &reading, session.connection.traffic());
        self.publish(&reply, &reading).await;
        session.end_poll(self.last.as_ref().and_then(|last| reading.clients_at_work(last)));
        self.last = Some(reading);
        Ok(true)
    }

    /// An arbiter with authentication tells a remote client only that it is there.
    async fn poll_without_status(&mut self) -> Result<bool, Error> {
        self.session.fast(rawdoc! { "isMaster": 1 }).await?;
        self.session.server.set_health(Health::Up, None);
        self.session.server.add_sample(None, None);
        self.session.end_poll(None);
        Ok(true)
    }

    async fn publish(&mut self, reply: &RawDocument, reading: &Reading) {
        let Self { session, .. } = *self;
        let skew = reading.local_time.map(|theirs| theirs.saturating_sub(now()));
        let our_elapsed = std::mem::replace(&mut self.last_read, Instant::now()).elapsed();
        let repl = reply.section("repl").filter(|_| !session.is_router());
        let membership = repl.map_or_else(|| session.membership.clone(), Membership::read);
        if session.process.set(reading.process.clone()).is_ok() {
            // Routers know each other by host name, and set members by the name in the set's configuration.
            let advertised =
                if session.is_router() { &reading.process.host } else { &membership.advertised_name };
            let advertised =
                advertised.as_deref().and_then(Address::advertised).map(|address| address.name());
            session
                .report(Sighting::Identity(Identity { process: reading.process.clone(), advertised }))
                .await;
        }
        let set = self.poll_set(&membership).await;

        let mut supplied = Supplied {
            our_elapsed_ms: Some(our_elapsed.as_secs_f64() * 1000.0),
            lag_seconds: set.as_ref().and_then(|set| set.own_member()?.lag_seconds),
            // The two are sampled apart, so the counts may be a little over an interval old.
            active: session
                .server
                .state_counts(now() - 2 * session.job.hub.settings.interval.as_millis() as i64),
            ..Supplied::default()
        };
        session.server.update(|status| {
            describe(&mut status.state, reading, skew);
            place(&mut status.state, reply, membership, session.connection.hello.flag("configsvr"));
            supplied.oplog_window_seconds = status.oplog.map(|oplog| oplog.window_seconds());
            status.fields = Some(reading.fields.clone());
            status.all_fields = session.job.options.all_fields.then(|| Arc::new(native::flatten(reply)));
            status.most_locked_database =
                self.last.as_ref().and_then(|last| reading.most_locked_database(last)).map(str::to_owned);
            status.replication = set;
        });
        session.server.set_health(Health::Up, None);

        let histograms =
            reading.latencies.as_ref().zip(self.last.as_ref().and_then(|last| last.latencies.as_ref()));
        let slow =
            histograms.map(|(now, before)| now.slow_since(before, session.job.hub.settings.threshold_ms()));
        let sample = Sample::derive(reading, self.last.as_ref(), supplied);
        let writes_scan = writes_scan(&sample);
        session.server.add_sample(Some(sample), slow);
        if writes_scan || slow.is_none_or(|slow| slow.certain + slow.borderline > 0.0) {
            session.log_due.notify_one();
        }
    }

    async fn poll_set(&mut self, membership: &Membership) -> Option<ReplicaSet> {
        let name = membership.set.clone()?;
        let mut set = None;
        if self.replication.is_due() {
            let outcome = self.session.fast(rawdoc! { "replSetGetStatus": 1 }).await;
            set = self.replication.note(self.session, outcome).and_then(|reply| replica_set(&reply));
        }
        let members: Vec<&str> = match &set {
            Some(set) => set.members.iter().map(|member| member.name.as_str()).collect(),
            None if self.replication.is_refused() => membership.members.iter().map(String::as_str).collect(),
            None => return None,
        };
        let view = SetView {
            set: name,
            version: membership.set_version,
            from_primary: membership.role == Role::Primary,
            has_hidden: set.is_some(),
            members: members.into_iter().filter_map(Address::advertised).collect(),
        };
        if self.reported_set.as_ref() != Some(&view) {
            self.reported_set = Some(view.clone());
            self.session.report(Sighting::Set(view)).await;
        }
        set
    }
}

/// A batch logs each slow statement at once, but reaches the latency histogram only when all are done.
fn writes_scan(sample: &Sample) -> bool {
    const READS_OF_A_SLOW_WRITE: f64 = 10_000.0;
    let rate = |series| sample.get(series).unwrap_or(0.0);
    let writes = rate("updates_per_second") + rate("deletes_per_second");
    writes > 0.0 && rate("documents_scanned_per_second") >= READS_OF_A_SLOW_WRITE * writes
}

/// Runs beside a serverStatus. A server that answers isMaster meanwhile is locked, not down.
async fn watch_for_lock(session: &Session<'_>) -> Error {
    loop {
        sleep(LATE).await;
        if let Err(error) = session.fast(rawdoc! { "isMaster": 1 }).await {
            return error;
        }
        let reason = "It answers, but serverStatus is waiting behind a server-wide lock.";
        session.server.set_health(Health::Locked, Some(Problem::new(reason)));
        session.log_due.notify_one();
        session.end_poll(None);
    }
}

fn describe(state: &mut ServerState, reading: &Reading, skew: Option<i64>) {
    state.version.clone_from(&reading.version);
    state.storage_engine.clone_from(&reading.storage_engine);
    // Both wobble by a few milliseconds between replies, which is no news for a viewer.
    let moved =
        |old: Option<i64>, new: Option<i64>| old.zip(new).is_none_or(|(old, new)| old.abs_diff(new) > 1500);
    if moved(state.started, reading.process.started) {
        state.started = reading.process.started;
    }
    if moved(state.clock_skew_seconds.map(|seconds| seconds.saturating_mul(1000)), skew) {
        state.clock_skew_seconds = skew.map(|millis| (millis as f64 / 1000.0).round() as i64);
    }
}

fn place(state: &mut ServerState, reply: &RawDocument, membership: Membership, holds_config: bool) {
    let config_servers = reply.text("sharding/configsvrConnectionString");
    let cluster = config_servers.map(|address| split_hosts(address).0.unwrap_or(address).to_owned());
    (state.cluster_role, state.cluster) = match membership.role {
        Role::Router => (Some(ClusterRole::Router), cluster),
        _ if holds_config => (Some(ClusterRole::Config), membership.set.clone()),
        _ => (cluster.as_ref().map(|_| ClusterRole::Shard), cluster),
    };
    (state.role, state.set) = (Some(membership.role), membership.set);
}
