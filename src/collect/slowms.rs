//! Reads which operations the server logs and, only when asked to, lowers its slowms.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bson::{RawDocument, rawdoc};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::pace::{Pace, grant};
use super::profilers::Profilers;
use super::session::Session;
use crate::model::Millis;
use crate::model::coverage::LogSettings;
use crate::model::problem::Problem;
use crate::model::reply::Reply;
use crate::model::server::Feature;
use crate::model::text::printable;
use crate::mongo::{Connection, Error, Lane, wire_version};
use crate::status::Process;
use crate::store::whole_file;

const READ_INTERVAL: Duration = Duration::from_secs(5);
/// Before 3.2 even reading it takes a write lock.
const OLD_READ_INTERVAL: Duration = Duration::from_secs(60);
/// How often every database's profiler is looked at again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(60);
const PUT_BACK_TIMEOUT: Duration = Duration::from_secs(1);

/// Written before the change, so that a later run can undo it if this one is killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Change {
    original: i64,
    lowered_to: i64,
    /// Where our user may run the command.
    database: String,
    pid: Option<i64>,
    started: Option<Millis>,
}

pub(super) struct Slowms {
    /// None without `--set-slowms`.
    file: Option<PathBuf>,
    change: Option<Change>,
}

impl Slowms {
    pub fn new(folder: Option<&Path>, server: &str) -> Self {
        let name = format!("{}.json", utf8_percent_encode(server, NON_ALPHANUMERIC));
        let file = folder.map(|folder| folder.join("slowms").join(name));
        let change = file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
        Self { file, change }
    }

    pub async fn run(&mut self, session: &Session<'_>) {
        let process = session.process.get();
        // A restart has already undone the change.
        let made_on = |change: &Change, process: &Process| Process {
            pid: change.pid,
            started: change.started,
            ..process.clone()
        };
        if self
            .change
            .as_ref()
            .zip(process)
            .is_some_and(|(change, process)| !made_on(change, process).is_same(process))
        {
            self.forget();
        }
        let usual = if session.is_at_least(wire_version::V3_2) { READ_INTERVAL } else { OLD_READ_INTERVAL };
        let mut pace = Pace::new(Feature::Slowms);
        let (mut review_at, mut may_lower) = (Instant::now(), self.file.is_some());
        let mut filtered_databases = Vec::new();
        loop {
            let reply = pace
                .note(session, session.slow("admin", rawdoc! { "profile": -1 }).await)
                .unwrap_or_default();
            let Some(mut slowms) = reply.integer("slowms") else {
                if pace.is_refused() {
                    session.server.set_log_settings(None);
                }
                pace.wait_for_poll(session, usual).await;
                continue;
            };
            if self
                .change
                .as_ref()
                .is_some_and(|change| ![change.lowered_to, change.original].contains(&slowms))
            {
                self.forget();
                may_lower = false;
                let reason = "Someone else has set slowms since, so it is left as they set it.";
                session.server.set_feature(Feature::SetSlowms, Some(Problem::new(reason)));
            }
            // Filters exist from 4.4.
            if review_at <= Instant::now() && (may_lower || session.is_at_least(wire_version::V4_4)) {
                let started = Instant::now();
                let profilers = Profilers::read(session).await;
                review_at = Instant::now() + REVIEW_INTERVAL.max(started.elapsed() * 100);
                if let Ok(profilers) = &profilers {
                    filtered_databases.clone_from(&profilers.filtered);
                }
                if may_lower {
                    let outcome = self.review(session, &mut slowms, profilers).await;
                    if matches!(outcome, Err(None)) {
                        review_at = Instant::now();
                    }
                    session.server.set_feature(Feature::SetSlowms, outcome.err().flatten());
                }
            }
            let sample_rate = reply.number("sampleRate").unwrap_or(1.0);
            session.server.set_log_settings(Some(LogSettings {
                slowms,
                sample_rate,
                filtered_databases: filtered_databases.clone(),
            }));
            pace.wait_for_poll(session, usual).await;
        }
    }

    /// Lowers slowms if that is needed and harmless, and raises it again if it is harmless no more.
    /// The error is None where the server was only busy.
    async fn review(
        &mut self,
        session: &Session<'_>,
        slowms: &mut i64,
        profilers: Result<Profilers, Error>,
    ) -> Result<(), Option<Problem>> {
        let process = session.process.get();
        let threshold = session.job.hub.settings.threshold_ms() as i64;
        if *slowms <= threshold && self.change.is_none() {
            return Ok(());
        }
        let refused = |error: Error| (!error.is_passing()).then(|| refusal(session, &error));
        if let Some(database) = profilers.map_err(refused)?.recording_by_slowms {
            *slowms = self.put_back(Some(session.connection), &session.server.name).await.unwrap_or(*slowms);
            let reason = format!(
                "The profiler of {database} is at level 1, and a lower slowms would make it record more."
            );
            return Err(Some(Problem::new(reason)));
        }
        if *slowms <= threshold {
            return Ok(());
        }
        let change = Change {
            original: self.change.as_ref().map_or(*slowms, |earlier| earlier.original),
            lowered_to: threshold,
            database: permitted_database(session).await,
            pid: process.and_then(|process| process.pid),
            started: process.and_then(|process| process.started),
        };
        self.remember(&change)
            .map_err(|error| Problem::new(format!("The old value cannot be saved first: {error}.")))?;
        if let Err(error) =
            session.slow(&change.database, rawdoc! { "profile": -1, "slowms": threshold }).await
        {
            if !error.is_passing() {
                self.forget();
            }
            return Err(refused(error));
        }
        tracing::info!("{}: slowms lowered from {slowms} to {threshold}", printable(&session.server.name));
        *slowms = threshold;
        Ok(())
    }

    /// Undoes our change, unless someone has set another value since. Gives the value then in force.
    pub async fn put_back(&mut self, connection: Option<&Connection>, server: &str) -> Option<i64> {
        let Change { original, lowered_to, database, .. } = self.change.clone()?;
        let undo = async {
            let connection = connection?;
            let current = connection
                .run(Lane::Fast, &database, rawdoc! { "profile": -1 })
                .await
                .ok()?
                .integer("slowms")?;
            if current != lowered_to {
                return Some(current);
            }
            connection
                .run(Lane::Fast, &database, rawdoc! { "profile": -1, "slowms": original })
                .await
                .ok()?;
            Some(original)
        };
        let in_force = tokio::time::timeout(PUT_BACK_TIMEOUT, undo).await.ok().flatten();
        let server = printable(server);
        match in_force {
            Some(slowms) => {
                tracing::info!("{server}: slowms is {slowms} again");
                self.forget();
            }
            None => tracing::warn!(
                "{server}: could not put slowms back. The next run with --set-slowms will, as will a restart of the \
                 server, or db.adminCommand({{ profile: -1, slowms: {original} }})"
            ),
        }
        in_force
    }

    fn remember(&mut self, change: &Change) -> std::io::Result<()> {
        if let Some(file) = &self.file {
            whole_file::replace(file, &serde_json::to_vec(change)?)?;
        }
        self.change = Some(change.clone());
        Ok(())
    }

    fn forget(&mut self) {
        self.change = None;
        _ = self.file.as_ref().map(std::fs::remove_file);
    }
}

/// slowms belongs to the whole process, but the right to set it is granted on some database.
async fn permitted_database(session: &Session<'_>) -> String {
    let status = session
        .slow("admin", rawdoc! { "connectionStatus": 1, "showPrivileges": true })
        .await
        .unwrap_or_default();
    let may_set = |privilege: &&RawDocument| {
        privilege.text("resource/collection") == Some("")
            && privilege.items("actions").any(|action| action.as_str() == Some("enableProfiler"))
    };
    let mut databases = status.documents("authInfo/authenticatedUserPrivileges").filter(may_set);
    let named = databases.find_map(|privilege| privilege.text("resource/db").filter(|name| !name.is_empty()));
    named.unwrap_or("admin").to_owned()
}

fn refusal(session: &Session<'_>, error: &Error) -> Problem {
    if *error != Error::Unauthorized {
        return Problem::new(format!("The server refused: {error}."));
    }
    let create = r#"db.getSiblingDB("admin").createRole({ role: "setSlowms", roles: [], privileges: [{ resource: { db: "admin", collection: "" }, actions: ["enableProfiler"] }] })"#;
    Problem {
        reason: "The user lacks the enableProfiler privilege.".to_owned(),
        fix: grant(&session.job.access, "setSlowms").map(|grant| format!("{create}; {grant}")),
    }
}
