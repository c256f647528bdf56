//! Applications that connected. Only counts of connections can show that one is new: samples may just have missed it.

use super::comparison::Comparison;
use super::rank::Finding;
use super::shift::Shift;
use crate::model::Millis;
use crate::model::change::{Change, ChangeKind};
use crate::model::clients::Arrival;
use crate::model::words::counted;

/// Shells and scripts come and go with fewer.
const LEAST_CONNECTIONS: u64 = 10;
/// An application may connect this long before its work begins, and be counted this long after.
const NEAR_MS: Millis = 60_000;

pub fn of_arrival(comparison: &Comparison, arrival: &Arrival) -> Option<Finding> {
    let Arrival { application, time, connections } = arrival;
    if *connections < LEAST_CONNECTIONS || !comparison.period.contains(time) {
        return None;
    }
    let (clock, held) = (comparison.clock(*time, 0), counted(*connections, "connection"));
    let change = Change {
        kind: ChangeKind::Application,
        text: format!("Application {application} was first seen connected at {clock}, and had up to {held}."),
        time: Some(*time),
        before: Some(0.0),
        after: Some(*connections as f64),
        application: Some(application.clone()),
        ..Change::default()
    };
    // Below any work that moved.
    Some(Finding { change, weight: 0.0 })
}

pub(super) fn came_with(arrivals: &[Arrival], application: &str, shift: &Shift) -> bool {
    let is_near = |time: Millis| (time - shift.during.start).abs() <= NEAR_MS + shift.step;
    arrivals.iter().any(|arrival| arrival.application == application && is_near(arrival.time))
}
