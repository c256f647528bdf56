use bson::{Document, doc};

use super::{blocked, read_at, update};
use crate::analysis::running::Correlator;
use crate::model::Millis;
use crate::model::evidence::Measure;
use crate::model::operation::SlowOperation;
use crate::model::query::ParsedQuery;
use crate::model::shape::Tier;

fn observe(correlator: &mut Correlator, time: Millis, entries: Vec<Document>) {
    correlator.observe(&read_at(time, entries), time, 30, true);
}

/// A correlator that saw connection 1 wait from 8 s to 10 s, and gone at 11 s.
fn after_a_wait() -> Correlator {
    let mut correlator = Correlator::default();
    observe(&mut correlator, 9000, vec![blocked(1, 1000, doc! {})]);
    observe(&mut correlator, 10_000, vec![blocked(1, 2000, doc! {})]);
    observe(&mut correlator, 11_000, vec![]);
    correlator
}

/// The line of an update command on connection 1, with no filter.
fn command_line(time: Millis, duration_ms: u64) -> SlowOperation {
    let shape = crate::analysis::shape::build(
        "shop.orders",
        "update",
        ParsedQuery::default(),
        Tier::Server,
        false,
        false,
    );
    let mut line =
        SlowOperation { connection: Some(1), ..SlowOperation::new(time, duration_ms, shape.into()) };
    line.evidence.set(Measure::ReplyBytes, 60);
    line
}

#[test]
fn a_wait_with_no_line_counts_once_the_log_has_passed_its_end() {
    let mut correlator = after_a_wait();
    assert_eq!(correlator.take_unlogged(10_900), []);
    let [caught] = &correlator.take_unlogged(11_000)[..] else { panic!() };
    assert_eq!((caught.time, caught.duration_ms, &*caught.shape.text), (10_000, 2000, "{ _id: ? }"));
    assert_eq!(
        [Measure::LockWaitMicros, Measure::Unlogged].map(|measure| caught.evidence.get(measure)),
        [Some(2_000_000), Some(1)]
    );
    assert_eq!(correlator.take_unlogged(12_000), []);
}

#[test]
fn its_line_counts_in_its_place_whenever_that_comes() {
    let line = || command_line(10_400, 2400);
    let mut in_time = after_a_wait();
    assert!(in_time.reconcile(&mut line(), |_, _| None));
    assert_eq!(in_time.take_unlogged(20_000), []);

    let mut late = after_a_wait();
    assert_eq!(late.take_unlogged(20_000).len(), 1);
    assert!(!late.reconcile(&mut line(), |_, _| None));

    let mut before_the_sample = Correlator::default();
    assert!(before_the_sample.reconcile(&mut line(), |_, _| None));
    observe(&mut before_the_sample, 10_000, vec![blocked(1, 2000, doc! {})]);
    observe(&mut before_the_sample, 11_000, vec![]);
    assert_eq!(before_the_sample.take_unlogged(20_000), []);
}

#[test]
fn the_connections_other_lines_are_not_its_own() {
    let mut correlator = after_a_wait();
    for mut other in [command_line(7900, 5000), command_line(10_100, 50), command_line(15_000, 4000)] {
        assert!(correlator.reconcile(&mut other, |_, _| None));
        assert_eq!(other.shape.text, "(filter not logged)");
    }
    assert_eq!(correlator.take_unlogged(20_000).len(), 1);
}

#[test]
fn before_8_0_the_log_has_every_wait() {
    let mut correlator = Correlator::default();
    for (time, entries) in [(1000, vec![blocked(1, 1000, doc! {})]), (2000, vec![])] {
        correlator.observe(&read_at(time, entries), time, 30, false);
    }
    assert_eq!(correlator.take_unlogged(9000), []);
}

/// The line of a 4 s batch, two of whose statements were seen beside another connection's scan.
fn batch_with(fields: [&str; 2], scan_rate: f64) -> SlowOperation {
    let mut correlator = Correlator::default();
    for (time, field) in [1000, 2000].into_iter().zip(fields) {
        let statement =
            update(1, 2, doc! { "command": { "q": { field: 1 }, "u": {} }, "planSummary": "COLLSCAN" });
        observe(&mut correlator, time, vec![statement, update(2, time, doc! { "planSummary": "COLLSCAN" })]);
    }
    let mut line = command_line(4500, 4000);
    assert!(correlator.reconcile(&mut line, |_, _| Some(scan_rate)));
    line
}

#[test]
fn a_batch_gets_its_statements_shape_and_its_share_of_the_scans() {
    let line = batch_with(["sku", "sku"], 2e6);
    assert_eq!(
        (&*line.shape.text, line.plan.as_deref(), line.docs_examined),
        ("{ sku: ? }", Some("COLLSCAN"), Some(4_000_000))
    );
    assert_eq!(batch_with(["sku", "sku"], 12.0).docs_examined, None);
    assert_eq!(batch_with(["sku", "name"], 2e6), command_line(4500, 4000));
}
