//! One alert for each slow shape on each server.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::Millis;
use crate::model::alert::{Alert, AlertState, Severity};
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::model::shape::{Shape, ShapeId};

const RULE: &str = "slow_query";
/// An alert resolves after this long with the log in sight and no operation of its shape.
const QUIET_MS: Millis = 5 * 60_000;
const KEEP_RESOLVED_MS: Millis = 15 * 60_000;
/// Past this, a server's further shapes share one alert.
const MAX_ALERTS: usize = 1000;

#[derive(Default)]
pub struct SlowQueryAlerts {
    by_subject: HashMap<(ServerName, Option<ShapeId>), Episode>,
}

struct Episode {
    shape: Option<Arc<Shape>>,
    started: Millis,
    quiet_since: Millis,
    resolved: Option<Millis>,
    count: u64,
    total_ms: u64,
    max_ms: u64,
    /// Whether it has grown since it was last reported.
    grown: bool,
}

impl SlowQueryAlerts {
    /// The alert, if this operation starts one. A repeat folds into the alert that is firing.
    pub fn observe(&mut self, server: &ServerName, operation: &SlowOperation, now: Millis) -> Option<Alert> {
        if operation.shape.internal {
            return None;
        }
        let mut subject = (server.clone(), Some(operation.shape.id));
        if self.by_subject.len() >= MAX_ALERTS && !self.by_subject.contains_key(&subject) {
            subject.1 = None;
        }
        let shape = subject.1.map(|_| &operation.shape);
        let fresh = || Episode::new(shape.cloned(), now);
        let episode = self.by_subject.entry(subject).or_insert_with(fresh);
        if episode.resolved.is_some() {
            *episode = fresh();
        }
        episode.quiet_since = now;
        episode.count += 1;
        episode.total_ms = episode.total_ms.saturating_add(operation.duration_ms);
        episode.max_ms = episode.max_ms.max(operation.duration_ms);
        episode.grown = episode.count > 1;
        (episode.count == 1).then(|| episode.alert(server))
    }

    /// The alerts that have grown or resolved since the last call. Silence counts only while a log is in sight.
    pub fn advance(&mut self, now: Millis, log_in_sight: impl Fn(&ServerName) -> bool) -> Vec<Alert> {
        self.by_subject
            .retain(|_, episode| episode.resolved.is_none_or(|time| now - time < KEEP_RESOLVED_MS));
        let mut changed = Vec::new();
        for ((server, _), episode) in
            self.by_subject.iter_mut().filter(|(_, episode)| episode.resolved.is_none())
        {
            if !log_in_sight(server) {
                episode.quiet_since = now;
            }
            episode.resolved = (now - episode.quiet_since >= QUIET_MS).then_some(now);
            if std::mem::take(&mut episode.grown) || episode.resolved.is_some() {
                changed.push(episode.alert(server));
            }
        }
        changed
    }

    pub fn forget(&mut self, server: &ServerName) {
        self.by_subject.retain(|(name, _), _| name != server);
    }

    /// Firing before resolved, and newest first.
    pub fn all(&self) -> Vec<Alert> {
        let mut alerts: Vec<_> =
            self.by_subject.iter().map(|((server, _), episode)| episode.alert(server)).collect();
        alerts.sort_by_key(|alert| (alert.resolved.is_some(), -alert.started));
        alerts
    }
}

impl Episode {
    fn new(shape: Option<Arc<Shape>>, now: Millis) -> Self {
        Self {
            shape,
            started: now,
            quiet_since: now,
            resolved: None,
            count: 0,
            total_ms: 0,
            max_ms: 0,
            grown: false,
        }
    }

    fn alert(&self, server: &ServerName) -> Alert {
        let subject = match &self.shape {
            Some(shape) => format!("Slow {} on {} {}", shape.operation, shape.namespace, shape.text),
            None => format!("Slow operations of more shapes than the {MAX_ALERTS} alerts can name"),
        };
        let figures = match self.count {
            1 => format!("{} ms", self.max_ms),
            count => format!("{count} times, {} ms in all, slowest {} ms", self.total_ms, self.max_ms),
        };
        let shape_id = self.shape.as_ref().map(|shape| shape.id.to_string());
        Alert {
            id: format!("{RULE}/{server}/{}", shape_id.as_deref().unwrap_or("other")),
            rule: RULE,
            state: if self.resolved.is_some() { AlertState::Resolved } else { AlertState::Firing },
            severity: Severity::Warning,
            server: server.clone(),
            summary: format!("{}: {figures}", subject.trim_end()),
            started: self.started,
            resolved: self.resolved,
            shape_id,
        }
    }
}
