//! Reads what a log has gained, and moves on when another file has taken its place.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::file::{OpenFile, Piece};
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
    /// The file that is being read, and the later ones that a resumed log still has to go through.
    files: VecDeque<OpenFile>,
}

impl Tail {
    pub fn new(path: PathBuf, start: Start) -> Self {
        Self { path, start: Some(start), files: VecDeque::new() }
    }

    /// The newest open file's path with symlinks resolved.
    pub fn real_path(&self) -> Option<&Path> {
        self.files.back().map(|open| open.real_path.as_path())
    }

    /// Delivers one chunk at most. True if there may be more to read right away.
    pub fn read(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<bool> {
        let has_later = self.files.len() > 1;
        let Some(open) = self.files.front_mut() else { return self.open(deliver).map(|()| true) };
        match open.read(deliver) {
            Ok(true) => return Ok(true),
            outcome if has_later => {
                deliver(Piece::Break);
                if outcome.is_err() {
                    deliver(Piece::Gap);
                }
                self.files.pop_front();
                return Ok(true);
            }
            outcome => outcome?,
        };
        // After an outside rename the server writes to the old file until it is told to reopen,
        // so the old file is left only when the new one has content, and after one last read.
        let successor = match Handle::from_path(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            successor => successor?,
        };
        if successor == open.handle || successor.as_file().metadata()?.len() == 0 {
            return Ok(false);
        }
        self.files.push_back(OpenFile::new(&self.path, None)?);
        Ok(true)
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
        self.files.push_back_mut(opened?).mark_start(deliver)
    }

    fn resume(&mut self, mark: &FileMark, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<()> {
        // The start of an empty file fits any file. Only the time tells which are newer.
        let is_start = mark.offset == 0;
        let mut copies =
            rotated::copies(&self.path, mark.modified - if is_start { -1 } else { TIME_SLACK_MS });
        let current = match OpenFile::new(&self.path, None) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !copies.is_empty() => None,
            current => Some(current?),
        };
        if !is_start {
            if let Some(open) = current.map(|current| current.resume(mark, deliver)).transpose()?.flatten() {
                (self.start, self.files) = (None, [open].into());
                return Ok(());
            }
            let resumed = |(index, path): (usize, &PathBuf)| {
                Some((index, OpenFile::rotated(path).ok()?.resume(mark, deliver).ok()??))
            };
            match copies.iter().enumerate().find_map(resumed) {
                Some((index, open)) => {
                    copies.drain(..=index);
                    self.files.push_back(open);
                }
                None => deliver(Piece::Gap),
            }
        }
        // All are opened now, since the next rotation may rename them.
        for path in copies {
            OpenFile::rotated(&path).map_or_else(|_| deliver(Piece::Gap), |open| self.files.push_back(open));
        }
        let has_content = |open: &OpenFile| open.handle.as_file().metadata().is_ok_and(|own| own.len() > 0);
        let is_written_elsewhere =
            self.files.back().is_some_and(|last| !rotated::is_compressed(&last.real_path));
        self.files.extend(
            OpenFile::new(&self.path, None).ok().filter(|open| !is_written_elsewhere || has_content(open)),
        );
        self.start = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
