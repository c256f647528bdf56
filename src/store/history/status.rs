//! Whether history is being saved, and if not, why.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;
use serde::Serialize;
use ts_rs::TS;

use super::space::Space;
use super::{History, HistoryKind};
use crate::model::Millis;
use crate::store::{Error, Store};

const DISK_FULL: &str = "The disk is full. Free some space.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum HistoryState {
    Saving,
    /// It waits, so as to leave the disk's last free space to others.
    LowSpace,
    /// It waits until old history has been deleted.
    AtCap,
    DiskFull,
    Damaged,
    Failing,
    /// A write has not come back for seconds.
    Stalled,
    /// It was opened with no server, and nothing is added.
    ReadOnly,
}

#[derive(Debug, Serialize, TS)]
#[ts(rename = "StoreStatus")]
pub struct HistoryStatus {
    pub state: HistoryState,
    /// Unless it is saving: what is wrong and what to do, in words.
    pub problem: Option<String>,
    /// When this run last saved.
    pub saved: Option<Millis>,
    pub bytes: Option<u64>,
    pub max_bytes: u64,
    pub disk_free_bytes: Option<u64>,
    /// Given up since the start, because they could not be saved in time.
    pub dropped_samples: u64,
    pub dropped_operations: u64,
    #[ts(type = "Record<string, number>")]
    pub retention_ms: BTreeMap<HistoryKind, Millis>,
}

fn waiting(space: &Space) -> Option<(HistoryState, String)> {
    if space.has_room() {
        None
    } else if space.is_held_by_disk() && space.min_free == 0 {
        Some((HistoryState::DiskFull, DISK_FULL.to_owned()))
    } else if space.is_held_by_disk() {
        let min_free = ByteSize(space.min_free).display().si();
        let advice = "Free some space, or lower min_free under [retention].";
        Some((
            HistoryState::LowSpace,
            format!("The disk is down to the {min_free} that leafwatch leaves free. {advice}"),
        ))
    } else {
        let advice = "If this lasts, raise max_size under [retention].";
        Some((
            HistoryState::AtCap,
            format!("The store is at its size cap until old history is deleted. {advice}"),
        ))
    }
}

impl History {
    pub(super) fn note_space(&self, space: Space) {
        *self.space.lock() = Some(space);
        match waiting(&space) {
            // In a storm it waits for room many times a second.
            Some((HistoryState::AtCap, _)) if self.backlog.is_moving() => {}
            Some((_, reason)) if !self.has_warned.swap(true, Relaxed) => {
                tracing::warn!("history is not being saved. {reason}")
            }
            None if self.has_warned.swap(false, Relaxed) => tracing::info!("history is being saved again"),
            _ => {}
        }
    }

    /// Reads no file.
    pub fn status(&self) -> HistoryStatus {
        let space = *self.space.lock();
        let trouble = match self.store.as_ref().and_then(Store::problem) {
            None => space.as_ref().and_then(waiting).or_else(|| {
                let has_stalled = self.store.is_some() && !self.is_read_only && !self.backlog.is_moving();
                has_stalled.then(|| (HistoryState::Stalled, "The disk is slow to answer.".to_owned()))
            }),
            Some(Error::Full) => Some((HistoryState::DiskFull, DISK_FULL.to_owned())),
            Some(Error::Damaged(reason)) => Some((
                HistoryState::Damaged,
                format!(
                    "The store is damaged ({reason}). Stop leafwatch, and restore the store or move it away."
                ),
            )),
            Some(error) => Some((HistoryState::Failing, format!("The store cannot be written to: {error}."))),
        };
        let normal = if self.is_read_only { HistoryState::ReadOnly } else { HistoryState::Saving };
        HistoryStatus {
            state: trouble.as_ref().map_or(normal, |(state, _)| *state),
            problem: trouble.map(|(_, reason)| {
                format!("History is not being saved. The last 15 minutes are in memory. {reason}")
            }),
            saved: Some(self.backlog.saved.load(Relaxed)).filter(|time| *time > 0),
            bytes: space.map(|space| space.file),
            max_bytes: self.retention.max_bytes,
            disk_free_bytes: space.and_then(|space| space.free),
            dropped_samples: self.backlog.dropped_samples.load(Relaxed),
            dropped_operations: self.backlog.dropped_operations.load(Relaxed),
            retention_ms: self.retention.keep.clone(),
        }
    }
}
