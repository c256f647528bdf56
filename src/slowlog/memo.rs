//! Remembers what was made from some bytes, so that a log's many repeats cost one look-up each.

use foldhash::HashMap;

/// When the keys add up to more than this, everything is forgotten. Each entry is charged extra for its value.
const MAX_BYTES: usize = 1024 * 1024;
const ENTRY_BYTES: usize = 64;

pub struct Memo<T> {
    made: HashMap<Box<[u8]>, T>,
    bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { made: HashMap::default(), bytes: 0 }
    }
}

impl<T: Clone> Memo<T> {
    pub fn get(&mut self, key: &[u8], make: impl FnOnce() -> T) -> T {
        if let Some(value) = self.made.get(key) {
            return value.clone();
        }
        if self.bytes > MAX_BYTES {
            self.made.clear();
            self.bytes = 0;
        }
        self.bytes += key.len() + ENTRY_BYTES;
        self.made.entry(key.into()).or_insert_with(make).clone()
    }
}
