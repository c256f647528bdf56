//! The `leafwatch_*` series of load. Users and clients are never labels.

use super::encoder::Encoder;
use crate::analysis::load::SampledLoad;
use crate::model::load::Load;
use crate::model::running::OperationState;

/// Only the heaviest get a series, and only from this load on, so that one-offs add none.
const MAX_SERIES: usize = 10;
const LEAST_LOAD: f64 = 0.01;

pub(super) fn add(encoder: &mut Encoder, SampledLoad { load, shapes }: &SampledLoad) {
    let help = |slice| format!("Mean number of active operations over 30 s{slice}, estimated from samples.");
    encoder.gauge("leafwatch_load", &help("")).add(&[], load.mean(load.micros));
    let mut rows = encoder.gauge("leafwatch_state_load", &help(", by what they wait for"));
    for (_, state) in OperationState::ACTIVE {
        rows.add(&[("state", state)], load.mean(load.states.get(state).copied().unwrap_or(0)));
    }
    for (label, table) in [("namespace", &load.namespaces), ("application", &load.applications)] {
        let mut rows = encoder.gauge(&format!("leafwatch_{label}_load"), &help(", of the ten heaviest"));
        for (name, mean) in heaviest(load, table.iter().map(|(name, micros)| (name, *micros))) {
            rows.add(&[(label, name)], mean);
        }
    }
    let mut rows = encoder.gauge("leafwatch_shape_load", &help(", of the ten heaviest"));
    let by_shape =
        load.shapes().into_iter().filter_map(|(id, totals)| Some((shapes.get(&id)?, totals.micros)));
    for (shape, mean) in heaviest(load, by_shape) {
        let id = shape.id.to_string();
        rows.add(
            &[("namespace", &shape.namespace), ("operation", &shape.operation), ("shape_id", &id)],
            mean,
        );
    }
}

fn heaviest<T>(load: &Load, rows: impl Iterator<Item = (T, u64)>) -> Vec<(T, f64)> {
    let mut rows = Vec::from_iter(rows.filter_map(|(key, micros)| Some((key, load.mean(micros)?))));
    rows.retain(|(_, mean)| *mean >= LEAST_LOAD);
    rows.sort_by(|one, other| other.1.total_cmp(&one.1));
    rows.truncate(MAX_SERIES);
    rows
}
