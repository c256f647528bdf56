use super::*;
use crate::model::diagnosis::{Cause, GrowingReads};

fn find_of(log: &[String]) -> ShapeSummary {
    shapes(&log.concat()).into_iter().find(|shape| shape.operation == "find").unwrap()
}

fn build(second: i64, changes: Value) -> String {
    let command =
        json!({ "createIndexes": "orders", "indexes": [{ "key": { "a": 1, "b": 1 }, "name": "a_1_b_1" }] });
    line(
        second,
        with(
            json!({ "command": command, "planSummary": null, "docsExamined": null, "nreturned": null }),
            changes,
        ),
    )
}

#[test]
fn a_logged_build_is_a_fix_only_if_the_scans_stop() {
    let scan = |second| line(second, json!({}));
    let fixed = find_of(&[scan(0), scan(5), build(10, json!({}))]);
    assert_eq!(fixed.advice, []);
    assert_eq!(
        fixed.findings.fixed_by.unwrap().summary,
        "An index on { a: 1, b: 1 } appeared. Before: 2 slow operations of 100 ms on average. Since: none."
    );
    for log in [
        [scan(0), build(10, json!({})), scan(20)],
        [scan(0), scan(5), build(10, json!({ "errName": "Interrupted" }))],
    ] {
        let open = find_of(&log);
        assert_eq!((open.advice.len(), open.findings.fixed_by), (1, None));
    }
}

#[test]
fn a_plan_that_gets_better_is_a_fix_and_each_side_has_its_own_cause() {
    for (millis, overall) in [(40, Cause::CollectionScan), (400, Cause::LargeResult)] {
        let shape =
            find_of(&[line(0, json!({})), line(9, with(indexed(4000), json!({ "durationMillis": millis })))]);
        let fix = shape.findings.fixed_by.unwrap();
        assert_eq!((fix.before.cause, fix.after.unwrap().cause), (Cause::CollectionScan, Cause::LargeResult));
        assert_eq!((shape.cause, shape.advice), (overall, vec![]));
    }
}

#[test]
fn a_plan_that_gets_worse_is_the_cause_however_new_it_is() {
    let mut log: Vec<_> = (0..20).map(|second| line(second, indexed(4000))).collect();
    log.push(line(30, json!({})));
    let shape = find_of(&log);
    let change = shape.findings.plan_change.unwrap();
    assert_eq!((&*change.from, &*change.to, change.alternates), ("IXSCAN { a: 1 }", "COLLSCAN", false));
    assert_eq!((shape.cause, shape.advice.len()), (Cause::CollectionScan, 1));
}

#[test]
fn one_index_under_two_stage_names_is_no_change_of_plan() {
    let express = with(indexed(1), json!({ "planSummary": "EXPRESS_IXSCAN { a: 1 }" }));
    assert_eq!(find_of(&[line(0, indexed(1)), line(1, express)]).findings.plan_change, None);
}

#[test]
fn only_a_steady_rise_is_growth() {
    let growth = |reads: fn(i64) -> i64| {
        let log: Vec<_> =
            (0..60).map(|second| line(second, json!({ "docsExamined": reads(second) }))).collect();
        find_of(&log).findings.growing_reads
    };
    assert_eq!(growth(|second| 150_000 + second), Some(GrowingReads { from: 150_000, to: 150_059 }));
    assert_eq!(growth(|_| 150_000), None);
    assert_eq!(growth(|second| 150_000 - second), None);
    assert_eq!(growth(|second| 150_000 + (second + 7) * 7919 % 1000), None);
    assert_eq!(growth(|second| if second == 59 { 900_000 } else { 150_000 }), None);
}
