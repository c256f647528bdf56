//! Finds the copies that rotation made of a log.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::file::{COMPRESSED, is_compressed, modified};
use crate::model::Millis;

/// Of more copies than this, the newest are read.
const MAX_COPIES: usize = 100;

/// Those that were last written to in this time, oldest first.
pub(super) fn copies(log: &Path, written: RangeInclusive<Millis>) -> Vec<PathBuf> {
    let real = log.canonicalize().ok();
    let mut found = Vec::new();
    for named in std::path::absolute(log).iter().chain(&real) {
        let Some((folder, name)) = named.parent().zip(named.file_name()) else { continue };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if is_copy_of(&name.to_string_lossy(), &entry.file_name().to_string_lossy())
                && let Some(metadata) = entry.metadata().ok().filter(|own| own.is_file() && own.len() > 0 && written.contains(&modified(own)))
                && let Some(path) = entry.path().canonicalize().ok().filter(|path| Some(path) != real.as_ref())
                // It is still being compressed.
                && !(is_compressed(&path) && path.with_extension("").exists())
            {
                found.push((metadata.modified().ok(), path));
            }
        }
    }
    found.sort();
    found.dedup();
    found.drain(found.len().saturating_sub(MAX_COPIES)..).map(|(_, path)| path).collect()
}

/// The server adds a date and time, and logrotate a date or a small number. Any other ending, such as a port,
/// may be another server's log.
fn is_copy_of(log: &str, name: &str) -> bool {
    let name = COMPRESSED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let Some(ending) = name.strip_prefix(log).and_then(|rest| rest.strip_prefix(['.', '-', '_'])) else {
        return false;
    };
    let digits = ending.bytes().filter(u8::is_ascii_digit).count();
    let is_date = digits >= 8 && ending.bytes().all(|byte| byte.is_ascii_digit() || b"-_T".contains(&byte));
    is_date || (digits == ending.len() && (1..=3).contains(&digits))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_date_or_a_small_number_makes_a_copy() {
        let is_copy = |ending: &&str| super::is_copy_of("mongod.log", &format!("mongod.log{ending}"));
        assert!([".1", ".12.gz", "-20260102", "-20260102.zst", ".2026-01-02T03-04-05"].iter().all(is_copy));
        assert!(!["", "2", ".27018", ".router", ".gz", ".1.tmp", "."].iter().any(is_copy));
    }
}
