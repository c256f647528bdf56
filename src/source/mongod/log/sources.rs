//! Reads a log from a file or a pipe, on a thread of its own.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::intake::{Destination, Intake};
use crate::hub::Server;
use crate::model::coverage::{LogProgress, LogSource};
use crate::model::position::LogCursor;
use crate::model::problem::Problem;
use crate::model::server::Feature;
use crate::source::log::follow::{Followed, Follower, Piece};

const PIPE_BUFFER_BYTES: usize = 64 << 10;
/// A reader that has not reached the end of its file for this long is catching up.
const BEHIND_AFTER: Duration = Duration::from_millis(500);
const ROOM_POLL: Duration = Duration::from_millis(10);

/// Follows until it is dropped.
pub(super) struct FollowedFile {
    _follower: Follower,
    activity: Arc<Mutex<Activity>>,
}

#[derive(Clone, Copy)]
pub(super) struct Activity {
    pub grew: Instant,
    /// When the follower last found nothing more to read.
    pub looked: Instant,
    pub failing_since: Option<Instant>,
    is_deserted: bool,
}

impl Activity {
    fn grown_now() -> Self {
        Self { grew: Instant::now(), looked: Instant::now(), failing_since: None, is_deserted: false }
    }

    fn note_look(&mut self, has_failed: bool) {
        self.looked = Instant::now();
        self.failing_since = self.failing_since.or(Some(self.looked)).filter(|_| has_failed);
    }
}

impl FollowedFile {
    pub fn activity(&self) -> Activity {
        *self.activity.lock()
    }

    /// The log counts as out of sight until the file grows again.
    pub fn mark_deserted(&self) {
        self.activity.lock().is_deserted = true;
    }
}

/// `-` is standard input. A pipe is read to its end, and a file is followed until the follower is dropped.
pub(super) fn read(path: &Path, destination: &Destination) -> Option<FollowedFile> {
    let is_pipe = path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
    let started = if path == "-" || is_pipe {
        let (path, destination) = (path.to_owned(), destination.clone());
        std::thread::Builder::new()
            .name("pipe".to_owned())
            .spawn(move || read_pipe(&path, &destination))
            .map(|_| None)
    } else {
        follow(path, destination).map(Some)
    };
    started
        .inspect_err(|error| lose_sight(&destination.server, format!("It cannot be read: {error}.")))
        .ok()?
}

fn follow(path: &Path, destination: &Destination) -> io::Result<FollowedFile> {
    let (mut intake, server) = (Intake::new(destination.clone()), destination.server.clone());
    let shown = path.display().to_string();
    let (mut reported, mut reading_since, mut progress) = (None, None, LogProgress::Current);
    let mark = match server.recorder.log_position().place {
        LogCursor::File(mark) => Some(mark),
        _ => None,
    };
    let activity = Arc::new(Mutex::new(Activity::grown_now()));
    let noted = activity.clone();
    let follower = Follower::start(path.to_owned(), mark, move |followed| match followed {
        Followed::Piece(Piece::Text(text, mark)) => {
            *noted.lock() = Activity::grown_now();
            intake.take_bytes(text, LogCursor::File(mark));
            let reading_since = *reading_since.get_or_insert_with(Instant::now);
            loop {
                let is_full = server.recorder.is_full();
                let present = match is_full && !server.recorder.is_saving() {
                    true => LogProgress::WaitingForStore,
                    false if reading_since.elapsed() > BEHIND_AFTER => LogProgress::CatchingUp,
                    false => progress,
                };
                if std::mem::replace(&mut progress, present) != present {
                    reported = None;
                    server.set_log_progress(LogSource::File { path: shown.clone() }, progress);
                }
                if !is_full {
                    break;
                }
                std::thread::sleep(ROOM_POLL);
            }
        }
        Followed::Piece(Piece::Replayed(text)) => intake.replay_bytes(text),
        Followed::Piece(Piece::Gap) => intake.note_gap(),
        Followed::Piece(Piece::Break) => intake.end_stream(),
        Followed::CaughtUp(outcome) => {
            noted.lock().note_look(outcome.is_err());
            (reading_since, progress) = (None, LogProgress::Current);
            let trouble = match outcome {
                Err(error) => Some(format!("{shown} cannot be read: {error}.")),
                Ok(()) if noted.lock().is_deserted => Some(format!(
                    "The server logs lines that do not arrive in {shown}. It may be writing elsewhere."
                )),
                Ok(()) if intake.is_no_log() => Some(format!("No line of {shown} is from a MongoDB log.")),
                Ok(()) => {
                    intake.caught_up();
                    None
                }
            };
            if reported.as_ref() == Some(&trouble) {
                return;
            }
            match reported.insert(trouble) {
                Some(reason) => lose_sight(&server, reason.clone()),
                None => {
                    server.set_feature(Feature::SlowLog, None);
                    server.set_log_source(LogSource::File { path: shown.clone() });
                }
            }
        }
    })?;
    Ok(FollowedFile { _follower: follower, activity })
}

fn read_pipe(path: &Path, destination: &Destination) {
    let mut intake = Intake::new(destination.clone());
    let mut read_all = || -> io::Result<()> {
        let mut input = if path == "-" {
            destination.server.set_log_source(LogSource::Stdin);
            crate::source::log::decode(io::stdin())?
        } else {
            destination.server.set_log_source(LogSource::File { path: path.display().to_string() });
            crate::source::log::decode(std::fs::File::open(path)?)?
        };
        let mut buffer = vec![0; PIPE_BUFFER_BYTES];
        loop {
            match input.read(&mut buffer)? {
                0 => return Ok(()),
                length => intake.take_bytes(&buffer[..length], LogCursor::Unknown),
            }
            // The writer may be the server itself, which a stalled disk of ours must not hold up.
            let recorder = &destination.server.recorder;
            while recorder.is_full() && recorder.is_saving() {
                std::thread::sleep(ROOM_POLL);
            }
        }
    };
    let reason = read_all()
        .map_or_else(|error| format!("It cannot be read: {error}."), |()| "Its input has ended.".to_owned());
    intake.end_stream();
    lose_sight(&destination.server, reason);
}

fn lose_sight(server: &Server, reason: String) {
    server.set_log_source(LogSource::None);
    server.set_feature(Feature::SlowLog, Some(Problem::new(reason)));
}
