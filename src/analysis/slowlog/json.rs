//! A forward-only scanner for JSON, which passes over what it is not asked for.
//!
//! Real log lines repeat keys, nest past serde_json's limit and hold invalid UTF-8, and most of their
//! bytes are of no interest. An error is sticky: loops end, and the caller asks `is_intact` once.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;

use super::scan::{until, until_closed};

/// Like `Json::each_field`, and several times quicker for keys that come in the order given.
///
/// The keys are only a forecast: any other is visited too. `$visit` is compiled once for each of them.
macro_rules! each_field_expecting {
    ($json:ident, [$($expected:literal),*], |$key:ident| $visit:expr) => {
        if $json.enter(b'{') {
            loop {
                $(if $json.eat_key(concat!("\"", $expected, "\":")) {
                    let $key = $expected.as_bytes();
                    $visit;
                    $json.eat_comma();
                })*
                let Some($key) = $json.key() else { break };
                $visit;
                $json.eat_comma();
            }
        }
    };
}
pub(super) use each_field_expecting;

pub struct Json<'a> {
    rest: &'a [u8],
    intact: bool,
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, intact: true }
    }

    pub fn is_intact(&self) -> bool {
        self.intact
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// What has been read since `rest` was taken.
    pub fn since(&self, rest: &'a [u8]) -> &'a [u8] {
        &rest[..rest.len() - self.rest.len()]
    }

    #[inline(always)]
    fn fail(&mut self) -> &'a [u8] {
        std::hint::cold_path();
        self.intact = false;
        self.rest = &[];
        &[]
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        while let [byte, after @ ..] = self.rest {
            if *byte > b' ' {
                return *byte;
            }
            std::hint::cold_path();
            self.rest = after;
        }
        0
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        self.eat_exactly(&[byte]) || (self.peek() == byte && self.eat_exactly(&[byte]))
    }

    #[inline(always)]
    fn eat_exactly(&mut self, text: &[u8]) -> bool {
        self.rest.strip_prefix(text).map(|after| self.rest = after).is_some()
    }

    #[inline(always)]
    pub fn eat_key(&mut self, quoted: &str) -> bool {
        self.eat_exactly(quoted.as_bytes())
    }

    #[inline(always)]
    pub fn eat_comma(&mut self) {
        self.eat_exactly(b",");
    }

    /// The comma after a field, and the spaces by which a server lines up its columns.
    #[inline(always)]
    pub fn eat_padding(&mut self) {
        self.eat_comma();
        while self.eat_exactly(b" ") {}
    }

    /// Runs a call that is not inlined on a copy, which lets the caller keep its scanner in registers.
    #[inline(always)]
    pub fn aside<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = Self { ..*self };
        let result = call(&mut copy);
        *self = copy;
        result
    }

    /// Steps into an object or an array. Any other value is passed over.
    #[inline(always)]
    pub fn enter(&mut self, bracket: u8) -> bool {
        self.eat_exactly(&[bracket]) || self.aside(|json| json.enter_after_space(bracket))
    }

    #[cold]
    fn enter_after_space(&mut self, bracket: u8) -> bool {
        let entered = self.eat(bracket);
        if !entered {
            self.skip();
        }
        entered
    }

    /// The next key of the object, still escaped, or `None` once it is closed.
    #[inline(always)]
    pub fn key(&mut self) -> Option<&'a [u8]> {
        loop {
            match self.rest {
                [b',', b'"', after @ ..] | [b'"', after @ ..] => {
                    self.rest = after;
                    let key = self.rest_of_string();
                    if self.eat(b':') {
                        return Some(key);
                    }
                }
                [b'}', after @ ..] => {
                    self.rest = after;
                    return None;
                }
                [b',' | ..=b' ', after @ ..] => {
                    self.rest = after;
                    continue;
                }
                _ => {}
            }
            self.fail();
            return None;
        }
    }

    /// Whether the array has another item. If not, it is closed.
    #[inline(always)]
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
    #[inline(always)]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        if self.enter(b'"') { Some(self.rest_of_string()) } else { None }
    }

    /// A number's whole part, or a boolean as 0 or 1. Any other value is passed over.
    #[inline(always)]
    pub fn unsigned(&mut self) -> Option<u64> {
        if let [digit @ b'0'..=b'9', b',' | b'}', ..] = self.rest {
            self.rest = &self.rest[1..];
            return Some(u64::from(digit - b'0'));
        }
        match leading_number(self.rest) {
            (Some(number), after @ [b',' | b'}', ..]) => {
                self.rest = after;
                Some(number)
            }
            _ if self.eat_exactly(b"true") => Some(1),
            _ => self.aside(Self::unusual_unsigned),
        }
    }

    fn unusual_unsigned(&mut self) -> Option<u64> {
        match self.peek() {
            b'0'..=b'9' => {
                let (number, fraction) = leading_number(self.scalar());
                number.filter(|_| fraction.iter().all(|byte| *byte <= b'9'))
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
    #[inline(always)]
    pub fn scalar(&mut self) -> &'a [u8] {
        match self.rest.split_at(until(self.rest, *b",}] {")) {
            (scalar @ [_, ..], after @ [_, ..]) => {
                self.rest = after;
                scalar
            }
            _ => self.fail(),
        }
    }

    /// Passes over one value.
    #[inline(always)]
    pub fn skip(&mut self) {
        match self.rest {
            [b'"', after @ ..] => {
                self.rest = after;
                self.rest_of_string();
            }
            // A length that the processor can predict is quicker than one that it must search for.
            [b'0'..=b'9', b',' | b'}', ..] => self.rest = &self.rest[1..],
            _ => self.aside(Self::skip_other),
        }
    }

    #[inline(never)]
    fn skip_other(&mut self) {
        match self.peek() {
            b'{' | b'[' => {
                self.rest = &self.rest[1..];
                self.leave();
            }
            b't' if self.eat_exactly(b"true") => {}
            b'f' if self.eat_exactly(b"false") => {}
            b'"' => self.skip(),
            _ => {
                self.scalar();
            }
        }
    }

    /// Passes over the rest of the object or array that the scanner is in.
    #[inline(always)]
    pub fn leave(&mut self) {
        if !self.eat_exactly(b"}") {
            self.rest = match until_closed(self.rest) {
                Some(length) => &self.rest[length..],
                None => self.fail(),
            };
        }
    }

    #[inline(always)]
    fn rest_of_string(&mut self) -> &'a [u8] {
        let (content, after) = match self.rest.split_at_checked(until(self.rest, *b"\"\\")) {
            Some((content, [b'"', after @ ..])) => (content, after),
            _ => match split_escaped(self.rest) {
                Some(parts) => parts,
                None => return self.fail(),
            },
        };
        self.rest = after;
        content
    }
}

/// The content of a string that has escapes, and what follows it.
#[cold]
fn split_escaped(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut at = 0;
    loop {
        at += until(text.get(at..)?, *b"\"\\");
        if *text.get(at)? == b'"' {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}

/// The number that `text` opens with, if it has one that fits, and what follows the digits.
#[inline(always)]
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
