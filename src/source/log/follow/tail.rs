//! Reads what a log has gained, and moves on when another file has taken its place.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::file::{Fingerprint, OpenFile, Piece, ReadStatus, modified};
use super::rotated;
use crate::model::Millis;
use crate::model::position::FileMark;

/// Compressing a copy may round its time down.
const TIME_SLACK_MS: Millis = 2000;

#[derive(Clone, Copy)]
pub enum Start {
    /// This many bytes before the end. Only a file that exists at the first read is entered midway.
    NearEnd(u64),
    /// Where an earlier run stopped: in the file, or in what rotation has made of it since.
    At(FileMark),
}

pub struct Tail {
    path: PathBuf,
    start: Option<Start>,
    /// The file that is being read, and the later ones that are still to be gone through.
    files: VecDeque<OpenFile>,
    /// When the last file that is done with was last written to, and how it began.
    passed: Option<(Millis, Fingerprint)>,
    /// The time of the empty file for which copies were last looked for.
    searched: Option<Millis>,
}

impl Tail {
    pub fn new(path: PathBuf, start: Start) -> Self {
        Self { path, start: Some(start), files: VecDeque::new(), passed: None, searched: None }
    }

    /// The newest open file's path with symlinks resolved.
    pub fn real_path(&self) -> Option<&Path> {
        self.files.back().map(|open| open.real_path.as_path())
    }

    /// Delivers one chunk at most. True if there may be more to read right away.
    pub fn read(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<bool> {
        if self.files.is_empty() {
            return self.open(deliver).map(|()| true);
        }
        let status = self.queue_skipped(deliver).and_then(|()| self.files[0].read(deliver));
        match status {
            Ok(ReadStatus::More) => {}
            _ if self.files.len() > 1 => self.leave(matches!(status, Ok(ReadStatus::End)), deliver),
            Ok(ReadStatus::Rewritten) => self.start_over(deliver)?,
            _ => return if self.queue_successor(deliver)? { Ok(true) } else { status.map(|_| false) },
        }
        Ok(true)
    }

    fn leave(&mut self, is_read_whole: bool, deliver: &mut impl FnMut(Piece<'_>)) {
        let Some(left) = self.files.pop_front() else { return };
        deliver(Piece::Break);
        if !is_read_whole {
            deliver(Piece::Gap);
        }
        if let Some(mark) = left.mark.filter(|mark| mark.offset > 0) {
            self.passed = Some((mark.modified, left.fingerprint));
        }
    }

    /// After a truncation, the rest of what the file held may be in a copy.
    fn start_over(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<()> {
        let (mark, fingerprint) = (self.files[0].mark, self.files[0].fingerprint.clone());
        self.passed = mark.map(|mark| (mark.modified, fingerprint));
        match mark.and_then(|mark| self.copy_with(&mark, &mut |_| {})) {
            Some(copy) => self.files.push_front(copy),
            None => [Piece::Break, Piece::Gap].into_iter().for_each(deliver),
        }
        self.files.back_mut().map_or(Ok(()), OpenFile::rewind)
    }

    /// After an outside rename the server writes to the old file until it is told to reopen,
    /// so the old file is left only when a newer one has content, and after one last read.
    fn queue_successor(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<bool> {
        let open = &self.files[0];
        let successor = match Handle::from_path(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            successor => successor?,
        };
        let metadata = successor.as_file().metadata()?;
        let has_later_copy = || {
            let since = open.metadata().map_or(Millis::MAX, |own| modified(&own) + 1);
            !rotated::copies(&self.path, since..=modified(&metadata)).is_empty()
        };
        if successor == open.handle || (metadata.len() == 0 && !has_later_copy()) {
            return Ok(false);
        }
        let successor = OpenFile::new(&self.path, None)?;
        let Some(mark) = open.mark.filter(|_| successor.fingerprint.matches(&open.fingerprint)) else {
            self.files.push_back(successor);
            return Ok(true);
        };
        // A copy has been put in its place, as editors do. The server is in whichever of the two grows.
        if metadata.len() == mark.offset || modified(&metadata) <= mark.modified {
            return Ok(false);
        }
        match successor.resume(&mark, &mut |_| {})? {
            Some(longer) => self.files[0] = longer,
            None => {
                self.files.push_back(OpenFile::new(&self.path, None)?);
                deliver(Piece::Gap);
            }
        }
        Ok(true)
    }

    /// Before the newest file is begun, queues the copies that came between it and the last one read.
    /// All are opened now, since the next rotation may rename them.
    fn queue_skipped(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<()> {
        if self.files.len() > 1 || !self.files[0].is_unread() {
            return Ok(());
        }
        let metadata = self.files[0].metadata()?;
        let until = modified(&metadata);
        if metadata.len() == 0 && self.searched.replace(until) == Some(until) {
            return Ok(());
        }
        self.files[0].rewind()?;
        let (since, passed) = self.passed.get_or_insert((until, Fingerprint::default()));
        // A truncation shows in a file's size before it shows in its time, which may then be older than its copy's.
        self.files[0].began = until.max(*since);
        let since = std::mem::replace(since, self.files[0].began);
        // Newest first, since a backup holds less than the rotation that follows it.
        for path in rotated::copies(&self.path, since + 1..=until).into_iter().rev() {
            let Ok(copy) = OpenFile::rotated(&path) else {
                deliver(Piece::Gap);
                continue;
            };
            let is_known =
                |open: &OpenFile| open.handle == copy.handle || open.fingerprint.matches(&copy.fingerprint);
            if !passed.matches(&copy.fingerprint) && !self.files.iter().any(is_known) {
                self.files.push_front(copy);
            }
        }
        Ok(())
    }

    /// The rotated copy that holds the mark, ready to go on from it.
    fn copy_with(&self, mark: &FileMark, deliver: &mut impl FnMut(Piece<'_>)) -> Option<OpenFile> {
        let copies = rotated::copies(&self.path, mark.modified - TIME_SLACK_MS..=Millis::MAX);
        // Of a backup and a later rotation, the newer holds more.
        copies.iter().rev().find_map(|path| OpenFile::rotated(path).ok()?.resume(mark, deliver).ok()?)
    }

    fn open(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<()> {
        let backfill_bytes = match self.start {
            Some(Start::At(mark)) => return self.resume(&mark, deliver),
            Some(Start::NearEnd(bytes)) => Some(bytes),
            None => None,
        };
        let opened = OpenFile::new(&self.path, backfill_bytes);
        if opened.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::NotFound) {
            self.start = None;
        }
        self.files.push_back(opened?);
        Ok(())
    }

    fn resume(&mut self, mark: &FileMark, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<()> {
        let current = OpenFile::new(&self.path, None);
        let is_missing = current.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        // The start of an empty file fits any file. Only the time tells which are newer.
        let found = match mark.offset {
            0 => None,
            _ if is_missing => self.copy_with(mark, deliver),
            _ => current?.resume(mark, deliver)?.or_else(|| self.copy_with(mark, deliver)),
        };
        let open = match found {
            Some(open) => open,
            None => {
                let open = OpenFile::new(&self.path, None)?;
                if mark.offset > 0 {
                    deliver(Piece::Gap);
                }
                open
            }
        };
        (self.start, self.passed) = (None, Some((mark.modified, Fingerprint::default())));
        self.files.push_back(open);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
