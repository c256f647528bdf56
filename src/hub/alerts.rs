//! Feeds the alert rules from the live state, and tells viewers what they decide.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, broadcast};

use super::{Frame, Hub, Server, Status, TERMINAL_QUEUE};
use crate::analysis::alert::{Alerts, Insight, Location, Round, Snapshot};
use crate::analysis::diagnose::{Knowledge, diagnose};
use crate::analysis::status::Sample;
use crate::model::alert::{Alert, Delivery, Silence};
use crate::model::operation::SlowOperation;
use crate::model::server::Role;
use crate::model::stats::ShapeStats;
use crate::model::summary::ShapeSummary;
use crate::model::{Millis, Moment};
use crate::system::clock::moment;

/// How long past its interval a sample still stands for the present.
const SAMPLE_GRACE_MS: Millis = 5000;
const DISK_FRESH_MS: Millis = 30 * 60_000;

pub(super) struct Alerting {
    alerts: Mutex<Alerts>,
    /// Alerts that fired or changed state, until they are taken to be stored.
    unsaved: Mutex<Vec<Alert>>,
    transitions: broadcast::Sender<Arc<Alert>>,
    round_due: Notify,
    delivery: Mutex<Delivery>,
}

impl Default for Alerting {
    fn default() -> Self {
        Self {
            alerts: Mutex::default(),
            unsaved: Mutex::default(),
            transitions: broadcast::Sender::new(TERMINAL_QUEUE),
            round_due: Notify::new(),
            delivery: Mutex::default(),
        }
    }
}

impl Insight for Hub {
    fn diagnose(&self, server: &str, stats: &ShapeStats) -> Option<ShapeSummary> {
        Some(self.server(server)?.diagnose(stats))
    }

    fn awaits_listing(&self, server: &str, stats: &ShapeStats) -> bool {
        self.server(server).is_some_and(|server| diagnose(stats, &*server).awaits_listing)
    }

    fn is_gone(&self, server: &str, namespace: &str) -> bool {
        self.server(server).is_some_and(|server| server.gone_after(namespace).is_some())
    }
}

impl Hub {
    pub fn alerts(&self) -> MutexGuard<'_, Alerts> {
        self.alerting.alerts.lock()
    }

    /// Each alert as it fires, turns critical and resolves, and each slow shape as it first shows.
    pub fn alert_changes(&self) -> broadcast::Receiver<Arc<Alert>> {
        self.alerting.transitions.subscribe()
    }

    pub(super) fn observe_for_alerts(&self, server: &Server, operations: &[SlowOperation]) {
        if operations.is_empty() {
            return;
        }
        let (place, mut is_due) = (Location::of(&server.state()), false);
        let (mut alerts, now) = (self.alerts(), moment());
        for operation in operations {
            is_due |= alerts.observe(&place, operation, self.settings.threshold_ms(), now);
        }
        self.publish_alerts(&mut alerts);
        if is_due {
            self.alerting.round_due.notify_one();
        }
    }

    /// Returns when an alert should not wait for the next regular round.
    pub async fn alert_round_due(&self) {
        self.alerting.round_due.notified().await;
    }

    /// Applies the rules. Also gives the alerts whose stored form is out of date.
    pub fn alert_round(&self) -> (Round, Vec<Alert>) {
        let now = moment();
        let snapshots: Vec<_> = self.servers().iter().map(|server| self.look(server, now)).collect();
        let mut alerts = self.alerts();
        let round = alerts.round(&snapshots, self, now);
        self.publish_alerts(&mut alerts);
        (round, std::mem::take(&mut self.alerting.unsaved.lock()))
    }

    pub fn change_silences<T>(&self, change: impl FnOnce(&mut Vec<Silence>) -> T) -> T {
        let mut alerts = self.alerts();
        let outcome = alerts.change_silences(change, moment());
        self.frames.publish(&Frame::Silences { silences: alerts.silences().to_vec() });
        self.publish_alerts(&mut alerts);
        outcome
    }

    pub fn delivery(&self) -> Delivery {
        self.alerting.delivery.lock().clone()
    }

    pub fn set_delivery(&self, delivery: Delivery) {
        let mut shown = self.alerting.delivery.lock();
        if *shown != delivery {
            shown.clone_from(&delivery);
            self.frames.publish(&Frame::Delivery { delivery });
        }
    }

    fn publish_alerts(&self, alerts: &mut Alerts) {
        let changes = alerts.take_changes();
        for alert in changes.transitions {
            if alert.fired.is_some() {
                self.alerting.unsaved.lock().push(alert.clone());
            }
            if alert.fired.is_some() || (alert.shape_id.is_some() && alert.resolved.is_none()) {
                _ = self.alerting.transitions.send(alert.into());
            }
        }
        changes
            .changed
            .into_iter()
            .for_each(|alert| self.frames.publish(&Frame::Alert { alert: Box::new(alert) }));
    }

    fn look(&self, server: &Arc<Server>, now: Moment) -> Snapshot {
        let Status {
            state,
            health_changed,
            sampled,
            replication,
            member_settings,
            oplog,
            most_locked_database,
            ..
        } = server.status();
        let (health_age_ms, now) = (now.monotonic - health_changed, now.wall);
        let fresh_for = self.settings.interval.as_millis() as Millis + SAMPLE_GRACE_MS;
        let is_fresh =
            |time: Option<Millis>| state.up && time.is_some_and(|time| (now - time).abs() <= fresh_for);
        // Running operations can be read while serverStatus waits for a lock.
        let running = Some(server.current_operations()).filter(|running| is_fresh(running.time));
        if !is_fresh(sampled) {
            return Snapshot { running, health_age_ms, ..Snapshot::new(state, Sample::gap()) };
        }
        // A router reports the sum of its shards' disks.
        let disk = server
            .collections()
            .fullest_disk(now - DISK_FRESH_MS)
            .filter(|_| state.role != Some(Role::Router));
        Snapshot {
            health_age_ms,
            replication,
            member_settings,
            oplog,
            running,
            disk,
            most_locked_database,
            ..Snapshot::new(state, server.latest())
        }
    }
}
