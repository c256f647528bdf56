//! Storing events, and listing them.

use std::cmp::Reverse;

use rusqlite::{Connection, Result, Row, params};

use super::{History, Selection};
use crate::model::event::Event;
use crate::store::Error;
use crate::store::codec::damaged;

pub(super) fn settle<'a>(
    db: &Connection,
    server: i64,
    events: impl Iterator<Item = &'a Event>,
) -> Result<()> {
    for event in events {
        let data = serde_json::json!(event).to_string();
        db.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute((server, event.time, data))?;
    }
    Ok(())
}

pub(super) fn read(row: &Row<'_>) -> Result<Event> {
    serde_json::from_str(row.get_ref(0)?.as_str()?).map_err(damaged)
}

impl History {
    /// Newest first.
    pub fn events(&self, selection: &Selection, limit: usize) -> std::result::Result<Vec<Event>, Error> {
        self.read(selection, |view| {
            let mut events = view.notes(limit)?;
            for source in &view.sources {
                let unsettled = source.slices.iter().flat_map(|slice| &slice.events);
                events.extend(unsettled.filter(|event| view.range.contains(&event.time)).cloned());
                source.each(
                    "SELECT data FROM events WHERE server = ? AND time >= ? AND time < ? ORDER BY time DESC LIMIT ?",
                    params![view.range.start, view.range.end, limit as i64],
                    |_, row| read(row).map(|event| events.push(event)),
                )?;
                events.sort_by_key(|event: &Event| Reverse(event.time));
                events.truncate(limit);
            }
            Ok(events)
        })
    }
}
