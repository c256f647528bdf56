//! How large the store may be: under its cap, and clear of the disk's last free space.

use std::path::Path;

use rusqlite::{Connection, Result};

use super::Retention;

const MIB: u64 = 1 << 20;
/// The part of the cap that is left for SQLite's write-ahead log.
const LOG_BYTES: u64 = 8 * MIB;
/// By default a tenth of the disk is left free, but no more than this.
const DEFAULT_MIN_FREE: u64 = 1_000_000_000;
/// A smaller store is not to blame for a full disk, so it waits and deletes nothing.
const WORTH_RECYCLING: u64 = 64 * MIB;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Space {
    /// The size of the file, and the part of it that is not free pages.
    pub file: u64,
    pub used: u64,
    pub cap: u64,
    /// Of the disk. None where the system does not say.
    pub free: Option<u64>,
    pub min_free: u64,
}

impl Space {
    pub fn measure(db: &Connection, path: &Path, retention: &Retention) -> Result<Self> {
        let pragma = |name| db.prepare_cached(name)?.query_row([], |row| row.get::<_, u32>(0)).map(u64::from);
        let (page, pages) = (pragma("PRAGMA page_size")?, pragma("PRAGMA page_count")?);
        let disk = fs4::statvfs(path).ok().filter(|disk| disk.total_space() > 0);
        let default_min_free = disk.as_ref().map_or(0, |disk| DEFAULT_MIN_FREE.min(disk.total_space() / 10));
        Ok(Self {
            file: page * pages,
            used: page * (pages - pragma("PRAGMA freelist_count")?),
            cap: retention.max_bytes - LOG_BYTES.min(retention.max_bytes / 2),
            free: disk.map(|disk| disk.available_space()),
            min_free: retention.min_free_bytes.unwrap_or(default_min_free),
        })
    }

    /// On a disk that is low, the file keeps the size that it has.
    fn limit(&self) -> u64 {
        self.free.map_or(self.cap, |free| {
            self.cap.min(self.file.saturating_add(free.saturating_sub(self.min_free)))
        })
    }

    pub fn is_held_by_disk(&self) -> bool {
        self.limit() < self.cap
    }

    pub fn has_room(&self) -> bool {
        self.used + MIB <= self.limit()
    }

    /// How much of the oldest history should go now, so that there is always room for the newest.
    pub fn excess(&self) -> u64 {
        let limit = if self.used < WORTH_RECYCLING { self.cap } else { self.limit() };
        let margin = (limit / 50).max(MIB);
        if self.used + 2 * margin > limit { (self.used + 3 * margin).saturating_sub(limit) } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_store_recycles_its_pages_on_a_low_disk_and_a_small_one_waits() {
        let space = |file, used, free| {
            let space = Space {
                file: file * MIB,
                used: used * MIB,
                cap: 2000 * MIB,
                free: Some(free * MIB),
                min_free: 1000 * MIB,
            };
            (space.has_room(), space.excess() / MIB)
        };
        assert_eq!(space(500, 500, 9000), (true, 0));
        assert_eq!(space(1950, 1950, 9000), (true, 70));
        assert_eq!(space(500, 500, 10), (false, 30));
        assert_eq!(space(500, 470, 10), (true, 0));
        assert_eq!(space(20, 20, 999), (false, 0));
    }
}
