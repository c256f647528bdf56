//! A forward-only scanner for JSON, which passes over what it is not asked for.
//!
//! Real log lines repeat keys, nest past serde_json's limit and hold invalid UTF-8, and most of their
//! bytes are of no interest. An error is sticky: loops end, and the caller asks `is_intact` once.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;

pub struct Json<'a> {
    bytes: &'a [u8],
    at: usize,
    intact: bool,
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, intact: true }
    }

    pub fn is_intact(&self) -> bool {
        self.intact
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// What has been read since `rest` was taken.
    pub fn since(&self, rest: &'a [u8]) -> &'a [u8] {
        &rest[..rest.len() - self.rest().len()]
    }

    #[cold]
    fn fail(&mut self) {
        self.intact = false;
        self.at = self.bytes.len();
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        while let Some(&byte) = self.bytes.get(self.at) {
            if byte > b' ' {
                return byte;
            }
            self.at += 1;
        }
        0
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    /// Steps into an object or an array. Any other value is passed over.
    #[inline]
    pub fn enter(&mut self, bracket: u8) -> bool {
        let entered = self.eat(bracket);
        if !entered {
            self.skip();
        }
        entered
    }

    /// The next key of the object, still escaped, or `None` once it is closed.
    #[inline]
    pub fn key(&mut self) -> Option<&'a [u8]> {
        self.eat(b',');
        if self.eat(b'"') {
            let key = self.rest_of_string();
            if self.eat(b':') {
                return Some(key);
            }
        } else if self.eat(b'}') {
            return None;
        }
        self.fail();
        None
    }

    /// Whether the array has another item. If not, it is closed.
    #[inline]
    pub fn has_item(&mut self) -> bool {
        self.eat(b',');
        self.intact && !self.eat(b']')
    }

    /// Calls `visit` for each field of an object. It must read or skip the value.
    #[inline]
    pub fn each_field(&mut self, mut visit: impl FnMut(&mut Self, &'a [u8])) {
        if self.enter(b'{') {
            while let Some(key) = self.key() {
                visit(self, key);
            }
        }
    }

    /// Reads the value under a path of keys, and passes over everything else.
    pub fn find<T>(&mut self, path: &[&[u8]], read: fn(&mut Self) -> Option<T>) -> Option<T> {
        let Some((first, deeper)) = path.split_first() else { return read(self) };
        let mut found = None;
        self.each_field(
            |json, key| if key == *first { found = json.find(deeper, read) } else { json.skip() },
        );
        found
    }

    /// A string's content, still escaped. Any other value is passed over.
    #[inline]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        self.enter(b'"').then(|| self.rest_of_string())
    }

    /// A number's whole part, or a boolean as 0 or 1. Any other value is passed over.
    #[inline]
    pub fn unsigned(&mut self) -> Option<u64> {
        match self.peek() {
            b'0'..=b'9' => {
                let (number, after) = leading_number(self.rest());
                self.at = self.bytes.len() - after.len();
                match after.first() {
                    Some(b'.' | b'e' | b'E') => {
                        number.filter(|_| self.scalar().iter().all(|byte| *byte <= b'9'))
                    }
                    _ => number,
                }
            }
            b't' | b'f' => Some(u64::from(self.scalar() == b"true")),
            b'{' => self.find(&[b"$numberLong"], Self::string).and_then(|digits| leading_number(digits).0),
            _ => {
                self.skip();
                None
            }
        }
    }

    /// A value that is no string, object or array.
    #[inline]
    pub fn scalar(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let length =
            rest.iter().position(|byte| matches!(byte, b',' | b'}' | b']' | b'"' | b'{' | b'[' | ..=b' '));
        match length {
            Some(length @ 1..) => {
                self.at += length;
                &rest[..length]
            }
            _ => {
                self.fail();
                &[]
            }
        }
    }

    /// Passes over one value.
    #[inline]
    pub fn skip(&mut self) {
        match self.peek() {
            b'"' => {
                self.at += 1;
                self.rest_of_string();
            }
            b'{' | b'[' => {
                self.at += 1;
                self.leave();
            }
            _ => {
                self.scalar();
            }
        }
    }

    /// Passes over the rest of the object or array that the scanner is in.
    pub fn leave(&mut self) {
        let mut depth = 1usize;
        while let Some(&byte) = self.bytes.get(self.at) {
            self.at += 1;
            match byte {
                b'"' => {
                    self.rest_of_string();
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        self.fail();
    }

    #[inline]
    fn rest_of_string(&mut self) -> &'a [u8] {
        let start = self.at;
        let mut at = start;
        while let Some(offset) = self.bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            at += offset;
            if self.bytes[at] == b'"' {
                self.at = at + 1;
                return &self.bytes[start..at];
            }
            at += 2;
        }
        self.fail();
        &[]
    }
}

/// The number that `text` opens with, if it has one that fits, and what follows the digits.
#[inline]
pub fn leading_number(text: &[u8]) -> (Option<u64>, &[u8]) {
    let (mut number, mut rest) = (0u64, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        rest = after;
    }
    (matches!(text.len() - rest.len(), 1..=19).then_some(number), rest)
}

/// A string's content without its escapes. One with a broken escape is returned as it is.
pub fn unescape(escaped: &[u8]) -> Cow<'_, [u8]> {
    struct Bytes;
    impl Visitor<'_> for Bytes {
        type Value = Vec<u8>;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    if !escaped.contains(&b'\\') {
        return Cow::Borrowed(escaped);
    }
    let quoted = [b"\"", escaped, b"\""].concat();
    serde_json::Deserializer::from_slice(&quoted)
        .deserialize_bytes(Bytes)
        .map_or(Cow::Borrowed(escaped), Cow::Owned)
}

pub fn to_text(escaped: &[u8]) -> String {
    String::from_utf8_lossy(&unescape(escaped)).into_owned()
}
