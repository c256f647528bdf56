//! The time that retention goes by. Our own clock may be far ahead, and what is deleted does not come back.
//!
//! It is never later than our clock. It moves up to a watched server's clock, and by as long as we have run.

use rusqlite::{Connection, Result};

use crate::model::Millis;

/// It is kept among the horizons, under this name.
const KIND: &str = "clock";

/// A store that has none yet starts from its first sample.
pub(in crate::store) fn read(db: &Connection, now: Millis) -> Result<Millis> {
    let stored: Option<Millis> = db.query_row(
        "SELECT coalesce((SELECT time FROM horizons WHERE kind = ?), (SELECT min(first) FROM samples))",
        [KIND],
        |row| row.get(0),
    )?;
    Ok(stored.map_or(now, |stored| stored.min(now)))
}

pub(super) fn advance(db: &Connection, ran_ms: Millis, server_time: Millis, now: Millis) -> Result<Millis> {
    let time = (read(db, now)? + ran_ms).max(server_time).min(now);
    db.execute("REPLACE INTO horizons VALUES (?, ?)", (KIND, time))?;
    Ok(time)
}
