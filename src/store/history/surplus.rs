//! What goes before any history does: whatever a flood of shapes leaves, past its share of the store.

use rusqlite::{Connection, Result};

use super::space::Space;
use super::time::now;
use super::{History, one_offs};
use crate::store::{Error, Store};

/// When space is short, shapes may keep one part in this many of it, and so may past and folded alerts.
const SHARE: u64 = 8;
const ALERTS_AT_ONCE: i64 = 250;
/// One that is open is also in the rules' memory, and gets its row again when it resolves.
const DISPENSABLE_ALERTS: &str =
    "alerts WHERE iif(resolved IS NULL, json ->> 'folded_into' IS NOT NULL, true)";

impl History {
    /// False if nothing is past its share.
    pub(super) async fn drop_surplus(
        &self,
        store: &Store,
        space: &Space,
    ) -> std::result::Result<bool, Error> {
        let share = space.limit() / SHARE;
        let (count, bytes) =
            store.read(|db| Ok((one_offs::count(db)?, one_offs::standing_bytes(db, now())?))).await?;
        if bytes > share {
            let fitting = (count as u64 * share / bytes) as usize;
            if one_offs::give_up(store, fitting / 4 * 3, now()).await? {
                return Ok(true);
            }
        }
        let mut has_dropped = false;
        while store.read(alert_bytes).await? > share {
            store.write(delete_oldest_alerts).await?;
            has_dropped = true;
        }
        Ok(has_dropped)
    }
}

fn alert_bytes(db: &Connection) -> Result<u64> {
    let sum = format!("SELECT total(octet_length(json)) FROM {DISPENSABLE_ALERTS}");
    db.query_row(&sum, [], |row| row.get::<_, f64>(0)).map(|bytes| bytes as u64)
}

fn delete_oldest_alerts(db: &Connection) -> Result<usize> {
    let oldest = format!("SELECT rowid FROM {DISPENSABLE_ALERTS} ORDER BY resolved NULLS FIRST LIMIT ?");
    db.execute(&format!("DELETE FROM alerts WHERE rowid IN ({oldest})"), [ALERTS_AT_ONCE])
}
