//! The `leafwatch_*` series of running operations.

use strum::VariantArray;

use super::encoder::Encoder;
use crate::model::running::{BlockageKind, CurrentOperations, OperationState, RunningKind};

pub(super) fn add(encoder: &mut Encoder, current: &CurrentOperations) {
    let Some(counts) = current.counts else { return };
    let seconds = |longest: Option<u64>| longest.unwrap_or(0) as f64 / 1000.0;
    let mut rows = encoder
        .gauge("leafwatch_active_operations", "Applications' operations in progress, by what they wait for.");
    for (state, label) in OperationState::ACTIVE {
        rows.add(&[("state", label)], counts.get(state).map(|count| count as f64));
    }
    let mut rows =
        encoder.gauge("leafwatch_blocked_seconds", "How long the longest blockage of each kind has lasted.");
    for &kind in BlockageKind::VARIANTS {
        let of_kind = current.blockages.iter().filter(|blockage| blockage.kind == kind);
        rows.add(&[("kind", kind.into())], seconds(of_kind.map(|blockage| blockage.blocked_ms).max()));
    }
    let applications = || current.operations.iter().filter(|operation| !operation.internal);
    let running = applications().filter(|operation| operation.kind == RunningKind::Operation);
    encoder
        .gauge(
            "leafwatch_longest_operation_seconds",
            "How long the oldest operation of an application has run.",
        )
        .add(&[], seconds(running.filter_map(|operation| operation.running_ms).max()));
    encoder
        .gauge("leafwatch_longest_transaction_seconds", "How long the oldest transaction has been open.")
        .add(&[], seconds(applications().filter_map(|operation| Some(operation.transaction?.open_ms)).max()));
}
