//! The `leafwatch_history_*` series, which belong to no server.

use super::encoder::Encoder;
use crate::query::{HistoryState, HistoryStatus};

pub(super) fn add(encoder: &mut Encoder, history: &HistoryStatus) {
    #[rustfmt::skip]
    let gauges = [
        ("leafwatch_history_saving", "1 while history is being saved.", Some(u64::from(history.state == HistoryState::Saving))),
        ("leafwatch_history_size_bytes", "The size of the store.", history.bytes),
        ("leafwatch_history_max_size_bytes", "The cap on the size of the store.", Some(history.max_bytes)),
        ("leafwatch_history_disk_free_bytes", "Free space on the store's disk.", history.disk_free_bytes),
    ];
    for (name, help, value) in gauges {
        encoder.gauge(name, help).add(&[], value.map(|value| value as f64));
    }
    let mut dropped = encoder
        .counter("leafwatch_history_dropped_total", "What could not be saved in time, and was given up.");
    dropped.add(&[("kind", "samples")], history.dropped_samples as f64);
    dropped.add(&[("kind", "operations")], history.dropped_operations as f64);
}
