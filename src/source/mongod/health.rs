//! A server's health, and the gaps in its samples while it is not up.

use std::convert::Infallible;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::ingest::{Observation, StateChange};
use crate::model::problem::Problem;
use crate::model::server::Health;
use crate::source::reporter::Reporter;

/// A server's health as it was last sent.
pub(super) struct HealthReport<'a> {
    reporter: &'a Reporter,
    health: watch::Sender<Health>,
}

impl<'a> HealthReport<'a> {
    pub fn new(reporter: &'a Reporter) -> Self {
        Self { reporter, health: watch::Sender::default() }
    }

    pub fn get(&self) -> Health {
        *self.health.borrow()
    }

    pub fn set(&self, health: Health, problem: Option<Problem>) {
        self.note(health);
        self.reporter.send_state(StateChange::Health(health, problem));
    }

    /// For a health that a poll implies.
    pub fn note(&self, health: Health) {
        self.health.send_if_modified(|known| std::mem::replace(known, health) != health);
    }

    /// Sends a missed sample for each interval in which the server is not up.
    pub async fn mark_gaps(&self) -> Infallible {
        let mut health = self.health.subscribe();
        loop {
            _ = health.wait_for(|health| *health != Health::Up).await.map(drop);
            sleep(self.reporter.settings.interval).await;
            if self.get() != Health::Up {
                self.reporter.send(Observation::Sample(None));
            }
        }
    }
}
