//! Reads what a log file has gained, and notices when it has become another file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, Encoding, UTF_8};
use same_file::Handle;

const CHUNK_BYTES: u64 = 256 << 10;
/// A file is known by this many bytes before the offset: size and inode miss a rewrite in place.
const REMEMBERED_BYTES: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// The next bytes, which may end within a line.
    Text(&'a [u8]),
    /// What follows comes from a new or rewritten file, and starts a line.
    Break,
}

pub struct Tail {
    path: PathBuf,
    /// How far from its end to enter the file. Only a file that exists at the first read is entered midway.
    backfill_bytes: Option<u64>,
    open: Option<OpenFile>,
}

impl Tail {
    pub fn new(path: PathBuf, backfill_bytes: u64) -> Self {
        Self { path, backfill_bytes: Some(backfill_bytes), open: None }
    }

    /// The open file's path with symlinks resolved.
    pub fn real_path(&self) -> Option<&Path> {
        self.open.as_ref().map(|open| open.real_path.as_path())
    }

    /// Delivers one chunk at most. True if there may be more to read right away.
    pub fn read(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<bool> {
        let Some(open) = &mut self.open else {
            let opened = OpenFile::new(&self.path, self.backfill_bytes);
            if opened.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::NotFound) {
                self.backfill_bytes = None;
            }
            self.open = Some(opened?);
            return Ok(true);
        };
        if open.read(deliver)? {
            return Ok(true);
        }
        // After an outside rename the server writes to the old file until it is told to reopen,
        // so the old file is left only when the new one has content, and after one last read.
        let successor = match Handle::from_path(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            successor => successor?,
        };
        if successor == open.handle || successor.as_file().metadata()?.len() == 0 {
            return Ok(false);
        }
        if !open.read(deliver)? {
            deliver(Piece::Break);
            self.open = Some(OpenFile::new(&self.path, None)?);
        }
        Ok(true)
    }
}

struct OpenFile {
    handle: Handle,
    real_path: PathBuf,
    offset: u64,
    /// The bytes just before `offset`.
    remembered: Vec<u8>,
    /// Set when a byte-order mark says UTF-16.
    decoder: Option<Decoder>,
    within_first_line: bool,
}

impl OpenFile {
    fn new(path: &Path, backfill_bytes: Option<u64>) -> io::Result<Self> {
        let handle = Handle::from_path(path)?;
        let size = handle.as_file().metadata()?.len();
        // An even offset is the start of a UTF-16 unit too.
        let offset = backfill_bytes.map_or(0, |bytes| size.saturating_sub(bytes) & !1);
        let decoder = decoder_for(&read_at(handle.as_file(), 0, 3)?);
        let real_path = path.canonicalize()?;
        Ok(Self { handle, real_path, offset, remembered: Vec::new(), decoder, within_first_line: offset > 0 })
    }

    fn read(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<bool> {
        // One read covers the old bytes and the new, so a truncation cannot slip between check and use.
        let known = self.remembered.len() as u64;
        let bytes = read_at(self.handle.as_file(), self.offset - known, known + CHUNK_BYTES)?;
        let Some(new) = bytes.strip_prefix(self.remembered.as_slice()) else {
            deliver(Piece::Break);
            (self.offset, self.within_first_line) = (0, false);
            self.remembered.clear();
            return Ok(true);
        };
        if new.is_empty() {
            return Ok(false);
        }
        if self.offset == 0 {
            self.decoder = decoder_for(new);
        }
        self.offset += new.len() as u64;
        self.remembered = bytes[bytes.len().saturating_sub(REMEMBERED_BYTES)..].to_vec();

        let decoded = self.decoder.as_mut().map(|decoder| {
            let mut text =
                String::with_capacity(decoder.max_utf8_buffer_length(new.len()).unwrap_or_default());
            _ = decoder.decode_to_string(new, &mut text, false);
            text
        });
        let mut text = decoded.as_ref().map_or(new, String::as_bytes);
        if self.within_first_line {
            let line_end = memchr::memchr(b'\n', text);
            self.within_first_line = line_end.is_none();
            text = line_end.map_or(&[], |end| &text[end + 1..]);
        }
        deliver(Piece::Text(text));
        Ok(true)
    }
}

fn decoder_for(head: &[u8]) -> Option<Decoder> {
    Encoding::for_bom(head)
        .filter(|(encoding, _)| *encoding != UTF_8)
        .map(|(encoding, _)| encoding.new_decoder_with_bom_removal())
}

fn read_at(mut file: &File, offset: u64, limit: u64) -> io::Result<Vec<u8>> {
    let available = file.metadata()?.len().saturating_sub(offset).min(limit);
    let mut bytes = Vec::with_capacity(available as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(available).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests;
