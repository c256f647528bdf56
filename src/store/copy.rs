//! Copies a store without changing it, so that it can be migrated and read while its folder stays as it is.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::open::{self, FILE_NAME, LOCK_NAME, OpenError};

/// From a store's file to an empty folder.
pub fn copy(original: &Path, to: &Path) -> Result<(), OpenError> {
    let copy = to.join(FILE_NAME);
    let unreadable = |reason: String| OpenError::Unreadable { path: original.to_owned(), reason };
    // Held to the end, so that no instance starts to write meanwhile.
    let lock = File::open(original.with_file_name(LOCK_NAME)).ok();
    if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock_shared) {
        // Only SQLite can take one moment of a store that is being written to.
        let vacuum = |db: rusqlite::Connection| db.execute("VACUUM INTO ?", [copy.to_string_lossy()]);
        return open::reader(original)
            .and_then(vacuum)
            .map(drop)
            .map_err(|error| unreadable(error.to_string()));
    }
    // Opening it with SQLite would write to the index of its write-ahead log.
    let log = |store: &Path| PathBuf::from(OsString::from_iter([store.as_os_str(), "-wal".as_ref()]));
    let copied = copy_file(original, &copy).and_then(|()| match copy_file(&log(original), &log(&copy)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    });
    copied.map_err(|error| match error.kind() {
        ErrorKind::StorageFull => unreadable(format!("{} has no room for a copy: set TMPDIR", to.display())),
        _ => unreadable(error.to_string()),
    })
}

/// Unlike `fs::copy`, it leaves the copy of a read-only file writable.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
}
