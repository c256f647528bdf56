//! One open log file, read on from a place in it.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, Encoding, UTF_8};
use same_file::Handle;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::Millis;
use crate::model::position::FileMark;

const CHUNK_BYTES: u64 = 256 << 10;
/// A file is known by this many bytes before the offset: size and inode miss a rewrite in place.
const REMEMBERED_BYTES: usize = 4096;
/// Enough for a stamp and a line or two, which no other log starts with.
const FINGERPRINT_BYTES: u64 = 1024;
const REPLAYED_BYTES: u64 = 1 << 20;
pub(super) const COMPRESSED: [&str; 2] = [".gz", ".zst"];

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// The next bytes, which may end within a line, and the place after them.
    Text(&'a [u8], FileMark),
    /// The last bytes before the mark that we resume from. They have been delivered before, but what follows
    /// may finish their last line, or be the command of a statement among them.
    Replayed(&'a [u8]),
    /// What follows comes from a new or rewritten file, and starts a line.
    Break,
    /// Lines may be gone that were never read.
    Gap,
}

pub(super) enum ReadStatus {
    More,
    End,
    /// What was read is no longer there.
    Rewritten,
}

/// The first bytes of a file, by which its copies are known.
#[derive(Clone, Default)]
pub(super) struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub fn matches(&self, other: &Self) -> bool {
        // Truncation leaves zeros in every file whose writer does not append.
        let common = || self.0.iter().zip(&other.0);
        common().all(|(own, theirs)| own == theirs) && common().any(|(own, _)| *own != 0)
    }
}

pub(super) struct OpenFile {
    pub handle: Handle,
    pub real_path: PathBuf,
    pub fingerprint: Fingerprint,
    /// The place after the last bytes that were delivered.
    pub mark: Option<FileMark>,
    /// The time of its mark while it is empty: every copy up to then has been read.
    pub began: Millis,
    /// For a rotated copy that has been compressed, and so can only be read onwards.
    unpacked: Option<Box<dyn Read + Send>>,
    offset: u64,
    /// The bytes just before `offset`.
    remembered: Vec<u8>,
    /// Set when a byte-order mark says UTF-16.
    decoder: Option<Decoder>,
    within_first_line: bool,
}

impl OpenFile {
    /// With `backfill_bytes`, it is entered that far from its end.
    pub fn new(path: &Path, backfill_bytes: Option<u64>) -> io::Result<Self> {
        let handle = Handle::from_path(path)?;
        let size = handle.as_file().metadata()?.len();
        // An even offset is the start of a UTF-16 unit too.
        let offset = backfill_bytes.map_or(0, |bytes| size.saturating_sub(bytes) & !1);
        let fingerprint = read_at(handle.as_file(), 0, FINGERPRINT_BYTES)?;
        Ok(Self {
            decoder: decoder_for(&fingerprint),
            fingerprint: Fingerprint(fingerprint),
            mark: None,
            began: 0,
            real_path: path.canonicalize()?,
            handle,
            unpacked: None,
            offset,
            remembered: Vec::new(),
            within_first_line: offset > 0,
        })
    }

    pub fn rotated(path: &Path) -> io::Result<Self> {
        let mut open = Self::new(path, None)?;
        if is_compressed(path) {
            let (mut unpacked, mut fingerprint) =
                (crate::source::log::decode(File::open(path)?)?, Vec::new());
            unpacked.by_ref().take(FINGERPRINT_BYTES).read_to_end(&mut fingerprint)?;
            open.unpacked = Some(Box::new(io::Cursor::new(fingerprint.clone()).chain(unpacked)));
            open.fingerprint = Fingerprint(fingerprint);
        }
        Ok(open)
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.handle.as_file().metadata()
    }

    pub fn is_unread(&self) -> bool {
        self.offset == 0
    }

    /// Starts again, with whatever the file holds now.
    pub fn rewind(&mut self) -> io::Result<()> {
        (self.offset, self.within_first_line, self.mark) = (0, false, None);
        self.remembered.clear();
        self.fingerprint = Fingerprint(read_at(self.handle.as_file(), 0, FINGERPRINT_BYTES)?);
        Ok(())
    }

    /// Goes on from the mark, if this is the file that it was made in.
    pub fn resume(
        mut self,
        mark: &FileMark,
        deliver: &mut impl FnMut(Piece<'_>),
    ) -> io::Result<Option<Self>> {
        let start = mark.offset.saturating_sub(REPLAYED_BYTES) & !1;
        if let Some(unpacked) = &mut self.unpacked {
            io::copy(&mut unpacked.take(start), &mut io::sink())?;
        }
        (self.offset, self.within_first_line) = (start, start > 0);
        let bytes = self.bytes(mark.offset - start)?;
        let hashed = &bytes[bytes.len().saturating_sub(mark.hashed)..];
        if start + bytes.len() as u64 != mark.offset || xxh3_64(hashed) != mark.hash {
            return Ok(None);
        }
        self.advance(&bytes, |text, _| deliver(Piece::Replayed(text)))?;
        Ok(Some(self))
    }

    /// Delivers one chunk at most.
    pub fn read(&mut self, deliver: &mut impl FnMut(Piece<'_>)) -> io::Result<ReadStatus> {
        let bytes = self.bytes(CHUNK_BYTES)?;
        if !bytes.starts_with(&self.remembered) {
            return Ok(ReadStatus::Rewritten);
        }
        // An empty file gets a mark too.
        if bytes.len() == self.remembered.len() && self.mark.is_some() {
            return Ok(ReadStatus::End);
        }
        self.advance(&bytes, |text, mark| deliver(Piece::Text(text, mark)))?;
        Ok(ReadStatus::More)
    }

    /// The remembered bytes as they are now, and up to `more` after them.
    fn bytes(&mut self, more: u64) -> io::Result<Vec<u8>> {
        if let Some(unpacked) = &mut self.unpacked {
            let mut bytes = self.remembered.clone();
            return unpacked.take(more).read_to_end(&mut bytes).map(|_| bytes);
        }
        // One read covers the old bytes and the new, so a truncation cannot slip between check and use.
        let known = self.remembered.len() as u64;
        read_at(self.handle.as_file(), self.offset - known, known + more)
    }

    fn advance(&mut self, bytes: &[u8], deliver: impl FnOnce(&[u8], FileMark)) -> io::Result<()> {
        let modified = if bytes.is_empty() { self.began } else { modified(&self.metadata()?) };
        let new = &bytes[self.remembered.len()..];
        if self.offset == 0 {
            self.decoder = decoder_for(new);
        }
        if self.offset == self.remembered.len() as u64 {
            self.fingerprint = Fingerprint(bytes[..bytes.len().min(FINGERPRINT_BYTES as usize)].to_vec());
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
        let (hash, hashed) = (xxh3_64(&self.remembered), self.remembered.len());
        deliver(text, *self.mark.insert(FileMark { offset: self.offset, hash, hashed, modified }));
        Ok(())
    }
}

pub(super) fn modified(metadata: &Metadata) -> Millis {
    let time = metadata.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok());
    time.map_or(0, |time| time.as_millisecond())
}

pub(super) fn is_compressed(path: &Path) -> bool {
    COMPRESSED.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

fn decoder_for(fingerprint: &[u8]) -> Option<Decoder> {
    Encoding::for_bom(fingerprint)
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
