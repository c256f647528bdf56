//! Events: noticing them, storing them and listing them.

use std::cmp::Reverse;

use rusqlite::{Connection, Result, params};
use serde::{Deserialize, Serialize};

use super::{History, Selection};
use crate::model::Millis;
use crate::model::event::{Event, EventKind};
use crate::model::operation::SlowOperation;
use crate::model::position::START_WOBBLE_MS;
use crate::model::replication::ReplicaSet;
use crate::model::server::{Role, ServerName, ServerState};
use crate::model::text::shortened;
use crate::store::Error;
use crate::store::codec::damaged;

const MAX_TEXT_BYTES: usize = 300;

/// A server as it was last seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub version: Option<String>,
    pub role: Option<Role>,
    pub set: Option<String>,
    pub cluster: Option<String>,
    /// By its own clock, which is this far ahead of ours.
    pub started: Option<Millis>,
    pub skew: Millis,
}

impl Run {
    pub(super) fn of(state: &ServerState) -> Self {
        let ServerState { version, role, set, cluster, started, .. } = state;
        Self {
            version: version.clone(),
            role: *role,
            set: set.clone(),
            cluster: cluster.clone(),
            started: *started,
            skew: state.skew_ms(),
        }
    }
}

/// While we were `in_touch`, a start time that moves is a clock that was set.
pub(super) fn between(
    server: &ServerName,
    before: &Run,
    run: &Run,
    in_touch: bool,
    now: Millis,
    set: Option<&ReplicaSet>,
) -> Vec<Event> {
    let mut events = Vec::new();
    let mut add = |theirs: Option<Millis>, kind, text: String| {
        let time = theirs.map_or(now, |time| time.saturating_sub(run.skew).min(now));
        events.push(Event { time, server: server.clone(), kind, text });
    };
    let starts = before.started.zip(run.started);
    let restarted = !in_touch && starts.is_some_and(|(old, new)| new.abs_diff(old) > START_WOBBLE_MS);
    match before.version.as_ref().zip(run.version.as_ref()) {
        Some((old, new)) if old != new => {
            let numbers = |version: &str| {
                version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>()
            };
            let verb = if numbers(new) < numbers(old) { "Downgraded" } else { "Upgraded" };
            add(run.started, EventKind::Upgrade, format!("{verb} from {old} to {new}"));
        }
        _ if restarted => add(run.started, EventKind::Restart, "Restarted".to_owned()),
        _ => {}
    }
    // No member is primary when it starts.
    match (before.role == Some(Role::Primary) && !restarted, run.role == Some(Role::Primary)) {
        (false, true) => {
            let elected = set.and_then(|set| set.own_member()?.elected);
            add(elected, EventKind::Election, "Elected primary".to_owned());
        }
        (true, false) => add(None, EventKind::StepDown, "Stepped down".to_owned()),
        _ => {}
    }
    events
}

pub(super) fn of_operation(server: &ServerName, operation: &SlowOperation) -> Option<Event> {
    let shape = &operation.shape;
    (shape.operation == "createIndexes" && operation.error.is_none() && !shape.internal).then(|| Event {
        time: operation.time,
        server: server.clone(),
        kind: EventKind::IndexBuilt,
        text: shortened(
            format!("Index built on {} {}", shape.namespace, shape.text).trim_end(),
            MAX_TEXT_BYTES,
        )
        .into_owned(),
    })
}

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

impl History {
    /// Newest first.
    pub fn events(&self, selection: &Selection, limit: usize) -> std::result::Result<Vec<Event>, Error> {
        self.read(selection, |view| {
            let mut events = Vec::new();
            for source in &view.sources {
                let unsettled = source.slices.iter().flat_map(|slice| &slice.events);
                events.extend(unsettled.filter(|event| view.range.contains(&event.time)).cloned());
                source.each(
                    "SELECT data FROM events WHERE server = ? AND time >= ? AND time < ? ORDER BY time DESC LIMIT ?",
                    params![view.range.start, view.range.end, limit as i64],
                    |_, row| serde_json::from_str(&row.get::<_, String>(0)?).map(|event| events.push(event)).map_err(damaged),
                )?;
                events.sort_by_key(|event: &Event| Reverse(event.time));
                events.truncate(limit);
            }
            Ok(events)
        })
    }
}
