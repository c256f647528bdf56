//! SQLite's write-ahead log, which counts against the store's cap.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, Result};

/// SQLite starts the log again at about 4 MiB, so only a large commit or a long read takes it past this.
pub(super) const KEPT_BYTES: u64 = 5 << 20;
const WAIT_FOR_READERS: Duration = Duration::from_millis(100);

pub(super) fn bytes(store: &Path) -> u64 {
    let mut path = store.as_os_str().to_owned();
    path.push("-wal");
    std::fs::metadata(path).map_or(0, |file| file.len())
}

/// Moves the log into the store and cuts it to nothing, unless a reader still needs it.
pub(super) fn empty(connection: &Connection) -> Result<()> {
    let usual: u32 = connection.pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
    connection.busy_timeout(WAIT_FOR_READERS)?;
    let emptied = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    connection.busy_timeout(Duration::from_millis(usual.into())).and(emptied)
}
