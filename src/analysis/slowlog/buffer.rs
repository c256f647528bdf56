//! Where the parsers write: a `Vec<u8>` whose appends are always inlined.
//!
//! The crate is built for size, and a `Vec` then takes a call for each piece of two or three bytes.

use std::ops::Deref;

#[derive(Default)]
pub struct Buffer {
    /// Past `length` it holds leftovers.
    bytes: Vec<u8>,
    length: usize,
}

impl Buffer {
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.put(&[byte]);
    }

    #[inline(always)]
    pub fn put(&mut self, piece: &[u8]) {
        let end = self.length + piece.len();
        match self.bytes.get_mut(self.length..end) {
            Some(room) => room.copy_from_slice(piece),
            None => self.put_past_end(piece),
        }
        self.length = end;
    }

    #[cold]
    fn put_past_end(&mut self, piece: &[u8]) {
        self.bytes.truncate(self.length);
        self.bytes.extend_from_slice(piece);
    }

    /// Appends the first `length` bytes of `source`. Copying a fixed number and dropping the excess saves a call.
    #[inline(always)]
    pub fn put_start(&mut self, source: &[u8], length: usize) {
        match source.first_chunk::<32>() {
            Some(chunk) if length <= chunk.len() => {
                let end = self.length + length;
                self.put(chunk);
                self.length = end;
            }
            _ => self.put(&source[..length]),
        }
    }

    #[inline(always)]
    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl std::io::Write for Buffer {
    fn write(&mut self, piece: &[u8]) -> std::io::Result<usize> {
        self.put(piece);
        Ok(piece.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
