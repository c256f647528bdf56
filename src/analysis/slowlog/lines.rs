//! Cuts a stream into lines, however it arrives.

use memchr::memchr3;

/// The rest of a longer line is dropped. It is the largest document that MongoDB accepts.
pub const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;
/// This many NULs are a hole that a truncation left. Fewer are part of a value, and are just dropped.
const HOLE_BYTES: usize = 32;
/// A buffer that one long line has grown past this is not kept.
const KEPT_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Lines {
    /// The beginning of a line whose end has not arrived.
    held: Vec<u8>,
    nuls: usize,
    /// The last line ended in a carriage return, so a line feed now is part of that end.
    after_return: bool,
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.nuls == 0 && !self.after_return
    }

    pub fn push(&mut self, mut bytes: &[u8], emit: &mut impl FnMut(&[u8])) {
        while let Some(&first) = bytes.first() {
            if first == 0 {
                let nuls = bytes.iter().take_while(|byte| **byte == 0).count();
                self.nuls = self.nuls.saturating_add(nuls);
                bytes = &bytes[nuls..];
                continue;
            }
            if std::mem::take(&mut self.after_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            if std::mem::take(&mut self.nuls) >= HOLE_BYTES {
                self.finish(emit);
            }
            let (piece, rest) = bytes.split_at(memchr3(b'\n', b'\r', 0, bytes).unwrap_or(bytes.len()));
            self.after_return = rest.starts_with(b"\r");
            match rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r")) {
                Some(after) if self.held.is_empty() => {
                    emit(&piece[..piece.len().min(MAX_LINE_BYTES)]);
                    bytes = after;
                }
                Some(after) => {
                    append(&mut self.held, piece);
                    self.finish(emit);
                    bytes = after;
                }
                None => {
                    append(&mut self.held, piece);
                    bytes = rest;
                }
            }
        }
    }

    /// Emits what is held as a line of its own.
    pub fn finish(&mut self, emit: &mut impl FnMut(&[u8])) {
        if !self.held.is_empty() {
            emit(&self.held);
        }
        self.held.clear();
        self.held.shrink_to(KEPT_BUFFER_BYTES);
        self.nuls = 0;
    }
}

/// Adds to a line, as far as the limit allows.
pub fn append(line: &mut Vec<u8>, piece: &[u8]) {
    line.extend_from_slice(&piece[..piece.len().min(MAX_LINE_BYTES.saturating_sub(line.len()))]);
}
