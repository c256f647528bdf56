//! Chooses where a server's log is read from, and reads it.

mod intake;
mod locate;
mod ring;
mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bson::{RawDocument, rawdoc};
use tokio::time::Instant;

use super::pace::Pace;
use super::session::Session;
use super::watcher::Job;
use crate::hub::{Server, now};
use crate::input::follow::Follower;
use crate::model::coverage::LogSource;
use crate::model::position::{Place, START_WOBBLE_MS};
use crate::model::server::Feature;
use intake::{Destination, Intake};
use ring::{Ring, RingCursor};

/// Each getLog returns the whole ring, so without a sign of a slow operation it is fetched only this often.
const IDLE_FETCH: Duration = Duration::from_secs(5);
const BUSY_FETCH: Duration = Duration::from_secs(1);

/// Outlives connections, so that no line is read twice after a reconnect.
pub(super) struct LogWatch {
    destination: Destination,
    source: Source,
}

enum Source {
    Undecided,
    /// `--log-file`, which is read whether or not the server answers.
    Given(#[expect(dead_code, reason = "follows until it is dropped")] Option<Follower>),
    OwnFile(PathBuf, #[expect(dead_code, reason = "follows until it is dropped")] Option<Follower>),
    GetLog(RingCursor, Box<Intake>),
}

impl LogWatch {
    pub fn new(job: &Job, server: &Arc<Server>) -> Self {
        let destination = Destination { hub: job.hub.clone(), server: server.clone(), watched_since: now() };
        let source = job
            .log_file
            .as_deref()
            .map_or(Source::Undecided, |path| Source::Given(sources::read(path, &destination)));
        Self { destination, source }
    }

    /// `same_run` is false if the server has restarted since the last connection.
    pub async fn run(&mut self, session: &Session<'_>, mut same_run: bool) {
        if matches!(self.source, Source::Given(_)) {
            return;
        }
        let mut pace = Pace::new(Feature::SlowLog);
        let mut may_be_local = session.connection.is_local && !session.job.options.getlog_only;
        let mut last_fetch = Instant::now();
        loop {
            let Some(reply) = pace.note(session, session.fast(rawdoc! { "getLog": "global" }).await) else {
                if pace.is_refused() && !matches!(self.source, Source::OwnFile(..)) {
                    session.server.set_log_source(LogSource::None);
                }
                pace.wait(Duration::ZERO).await;
                continue;
            };
            if std::mem::take(&mut may_be_local)
                && let Some(path) = locate::own_file(session, &reply).await
            {
                return self.follow(&path);
            }
            let share_new = self.take_ring(&reply, std::mem::replace(&mut same_run, true));
            // Come back before a third of the ring is new, whatever kind of line is filling it.
            let filling = std::mem::replace(&mut last_fetch, Instant::now())
                .elapsed()
                .div_f64((share_new * 3.0).max(0.001));
            _ = tokio::time::timeout(filling.clamp(BUSY_FETCH, IDLE_FETCH), session.log_due.notified()).await;
        }
    }

    fn follow(&mut self, path: &Path) {
        if !matches!(&self.source, Source::OwnFile(followed, _) if followed == path) {
            self.source = Source::OwnFile(path.to_owned(), sources::read(path, &self.destination));
        }
    }

    /// Reads the lines that are new, and gives the share of the ring that they are.
    fn take_ring(&mut self, reply: &RawDocument, mut same_run: bool) -> f64 {
        let (server, mut resumed) = (&self.destination.server, false);
        let started = server.state().started;
        if !matches!(self.source, Source::GetLog(..)) {
            let mut cursor = RingCursor::default();
            if let Place::Ring(mark) = server.recorder.log_position().place {
                same_run = mark
                    .started
                    .zip(started)
                    .is_some_and(|(then, now)| then.abs_diff(now) <= START_WOBBLE_MS);
                (cursor, resumed) = (RingCursor::at(mark), true);
            }
            self.source = Source::GetLog(cursor, Box::new(Intake::new(self.destination.clone())));
        }
        let Source::GetLog(cursor, intake) = &mut self.source else { return 0.0 };
        server.set_log_source(LogSource::GetLog);
        let ring = Ring::read(reply);
        let news = cursor.advance(&ring, same_run);
        let replayed: Option<Vec<_>> = resumed.then(|| ring.lines_from(0).take(news.first).collect());
        let entries: Vec<_> = ring.lines_from(news.first).collect();
        intake.take_entries(replayed.as_deref(), &entries, news.missed, Place::Ring(cursor.mark(started)));
        intake.caught_up();
        (ring.len() - news.first) as f64 / ring.len().max(1) as f64
    }
}
