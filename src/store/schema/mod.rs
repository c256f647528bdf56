//! The formats of the store, each as the step that leads to it from the one before. A released step never changes.

mod format_2;

use rusqlite::{Connection, Result};

pub(super) const MIGRATIONS: [fn(&Connection) -> Result<()>; 2] = [format_1, format_2::migrate];
pub const FORMAT: u32 = MIGRATIONS.len() as u32;

fn format_1(db: &Connection) -> Result<()> {
    db.execute_batch(include_str!("alerts.sql"))?;
    db.execute_batch(include_str!("history.sql"))
}
