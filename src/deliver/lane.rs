//! One sink's queue, and the task that empties it.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::failure::Failure;
use super::sink::Sink;
use super::{Courier, alertmanager};
use crate::hub::now;
use crate::model::Millis;
use crate::model::alert::{AlertState, Notice, SinkStatus};
use crate::store::alerts::Letter;

/// Past this, the oldest are dropped.
const MAX_QUEUED: usize = 10_000;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

pub(super) struct Lane {
    pub name: String,
    sink: Mutex<Arc<Sink>>,
    queue: Mutex<Queue>,
    has_letters: Notify,
    was_replaced: Notify,
}

#[derive(Default)]
struct Queue {
    letters: VecDeque<Letter>,
    status: SinkStatus,
    /// The store still has letters that were dropped here.
    overflowed: bool,
}

impl Lane {
    pub fn new(sink: Sink, letters: Vec<Letter>) -> Self {
        Self {
            name: sink.name.clone(),
            sink: Mutex::new(Arc::new(sink)),
            queue: Mutex::new(Queue { letters: letters.into(), ..Queue::default() }),
            has_letters: Notify::new(),
            was_replaced: Notify::new(),
        }
    }

    pub fn sink(&self) -> Arc<Sink> {
        self.sink.lock().clone()
    }

    /// The new one is tried at once, since it may be the mended form of the old.
    pub fn replace(&self, sink: Sink) {
        *self.sink.lock() = Arc::new(sink);
        self.was_replaced.notify_waiters();
        self.has_letters.notify_one();
    }

    pub fn push(&self, letters: impl Iterator<Item = Letter>) {
        let mut queue = self.queue.lock();
        queue.letters.extend(letters);
        let excess = queue.letters.len().saturating_sub(MAX_QUEUED);
        queue.letters.drain(..excess);
        queue.status.dropped += excess as u64;
        queue.overflowed |= excess > 0;
        self.has_letters.notify_one();
    }

    pub fn take_overflow(&self) -> bool {
        std::mem::take(&mut self.queue.lock().overflowed)
    }

    pub fn letters(&self) -> Vec<Letter> {
        self.queue.lock().letters.iter().cloned().collect()
    }

    pub fn remove_through(&self, position: i64) {
        let mut queue = self.queue.lock();
        while queue.letters.pop_front_if(|letter| letter.position <= position).is_some() {}
    }

    pub fn status(&self) -> SinkStatus {
        let (sink, queue) = (self.sink(), self.queue.lock());
        SinkStatus {
            name: self.name.clone(),
            kind: sink.destination.kind(),
            severity: sink.severity,
            queued: queue.letters.len(),
            queued_since: queue.letters.front().map(|letter| letter.queued),
            ..queue.status.clone()
        }
    }

    /// The first letters that can share a message: all firing or all resolved, and no alert twice.
    fn next_message(&self, limit: usize) -> (Vec<Arc<Notice>>, Option<i64>) {
        let (mut notices, mut last) = (Vec::<Arc<Notice>>::new(), None);
        for Letter { notice, position, .. } in self.queue.lock().letters.iter().take(limit) {
            let clashes = |other: &Arc<Notice>| {
                other.alert.state != notice.alert.state || other.alert.id == notice.alert.id
            };
            if notices.iter().any(clashes) {
                break;
            }
            notices.push(notice.clone());
            last = Some(*position);
        }
        (notices, last)
    }

    pub async fn run(self: Arc<Self>, courier: Arc<Courier>) -> Infallible {
        let (mut backoff, mut resend_at) = (FIRST_BACKOFF, Instant::now());
        loop {
            let sink = self.sink();
            let (limit, pause) = sink.destination.pace();
            let (mut notices, last) = self.next_message(limit);
            let is_resend = last.is_none() && Instant::now() >= resend_at;
            if is_resend {
                resend_at = Instant::now() + alertmanager::RESEND_EVERY;
                notices = still_firing(&sink, &courier);
            }
            if notices.is_empty() {
                _ = timeout_at(resend_at, self.has_letters.notified()).await;
                continue;
            }
            let outcome = sink.send(&notices, &courier.hub).await;
            let wait = match &outcome {
                Err(Failure { is_final: false, retry_after, .. }) => {
                    let own = backoff.mul_f64(1.0 + fastrand::f64() / 4.0);
                    backoff = (backoff * 2).min(LONGEST_BACKOFF);
                    Some(retry_after.map_or(own, |asked| asked.min(LONGEST_RETRY_AFTER).max(own)))
                }
                _ => None,
            };
            self.note(outcome, notices.len(), wait);
            if let Some(wait) = wait {
                resend_at = resend_at.min(Instant::now());
                _ = timeout(wait, self.was_replaced.notified()).await;
                continue;
            }
            backoff = FIRST_BACKOFF;
            if let Some(position) = last {
                courier.settle(&self, position).await;
            }
            sleep(pause).await;
        }
    }

    fn note(&self, outcome: Result<(), Failure>, alerts: usize, wait: Option<Duration>) {
        let status = &mut self.queue.lock().status;
        let error = outcome.err().map(|failure| failure.reason);
        match &error {
            None => (status.sent, status.last_sent) = (status.sent + 1, Some(now())),
            Some(_) if wait.is_some() => status.failures += 1,
            Some(_) => {
                (status.failures, status.dropped) = (status.failures + 1, status.dropped + alerts as u64)
            }
        }
        match (&error, wait) {
            (Some(reason), None) => tracing::warn!("{} refused a message for good: {reason}", self.name),
            _ if error == status.error => {}
            (Some(reason), _) => {
                tracing::warn!("cannot send to {}, and will keep trying: {reason}", self.name)
            }
            (None, _) => tracing::info!("sending to {} works again", self.name),
        }
        (status.error, status.next_attempt) = (error, wait.map(|wait| now() + wait.as_millis() as Millis));
    }
}

/// For a sink that takes an alert to be over unless it keeps hearing of it.
fn still_firing(sink: &Sink, courier: &Courier) -> Vec<Arc<Notice>> {
    if !sink.destination.forgets() {
        return Vec::new();
    }
    let announced = courier.hub.alerts().announced().into_iter();
    let own = announced.filter(|alert| alert.state == AlertState::Firing && sink.takes(alert));
    own.map(|alert| Arc::new(Notice { alert, escalated: false })).collect()
}
