//! Floods of one-off shapes, in a table and in a live stream.

use super::*;
use crate::analysis::slowlog::{LogEvent, LogReader, LogSettings};
use crate::model::operation::SlowOperation;
use crate::model::summary::ShapeSummary;

/// Letters that differ for each number.
fn name(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

/// Reads a scan for each of these arguments of a command on `shop.users`.
fn scans(arguments: impl IntoIterator<Item = (String, u64)>) -> Vec<SlowOperation> {
    let (mut reader, mut operations) = (LogReader::new(LogSettings::default()), Vec::new());
    for (arguments, millis) in arguments {
        let command = if arguments.starts_with(r#""pipeline"#) { "aggregate" } else { "find" };
        let line = format!(
            r#"{{"t":{{"$date":"2026-03-04T10:00:00.000+00:00"}},"s":"I","c":"COMMAND","id":51803,"ctx":"conn7","msg":"Slow query","attr":{{"type":"command","ns":"shop.users","command":{{"{command}":"users",{arguments}}},"planSummary":"COLLSCAN","docsExamined":90000,"nreturned":1,"locks":{{}},"durationMillis":{millis}}}}}"#
        );
        reader.push_entry(line.as_bytes(), &mut |event| match event {
            LogEvent::Operation(operation) => operations.push(operation),
            other => panic!("{other:?}"),
        });
    }
    operations
}

fn find(field: &str, millis: u64) -> (String, u64) {
    (format!(r#""filter":{{"{field}":1}}"#), millis)
}

fn offline(operations: &[SlowOperation], limit: usize) -> Vec<ShapeSummary> {
    let mut table = ShapeTable::with_capacity_limit(limit).folding();
    operations.iter().for_each(|operation| table.add(operation));
    table.finish();
    let rows = table.summaries();
    assert_eq!(
        rows.iter().map(|row| row.total_ms).sum::<u64>(),
        operations.iter().map(|operation| operation.duration_ms).sum::<u64>()
    );
    rows
}

fn counts(rows: &[ShapeSummary]) -> Vec<(&str, u64)> {
    rows.iter().map(|row| (&*row.shape, row.count)).collect()
}

#[test]
fn a_heavy_shape_gets_its_row_after_one_offs_that_cannot_be_folded() {
    let one_off = |number| find(&name(number), 100);
    let mixed = (3000..4000).flat_map(|number| [one_off(number), find("sku", 40)]);
    let operations = scans([find("early", 150)].into_iter().chain((0..3000).map(one_off)).chain(mixed));
    let rows = offline(&operations, 500);
    assert_eq!(counts(&rows[..3]), [("other", 3502), ("{ sku: ? }", 1000), ("{ early: ? }", 1)]);
    assert_eq!((rows.len(), rows[1].advice.len()), (501, 1));
    assert_eq!(counts(&rows), counts(&offline(&operations, 500)));
}

#[test]
fn children_that_are_data_fold_from_the_first_and_a_weighty_one_keeps_its_name() {
    let child = |number| match number % 100 {
        50 => find("followers.count", 50),
        _ => find(&format!("followers.{}", name(number)), 50),
    };
    let few = [find("followers.rare", 4000), find("followers.rare", 4000), find("address.city", 50)];
    let operations = scans((0..1500).map(child).chain(few));
    for limit in [900, DEFAULT_MAX_SHAPES] {
        let rows = offline(&operations, limit);
        let expected = [
            ("{ followers.?: ? }", 1485),
            ("{ followers.rare: ? }", 2),
            ("{ followers.count: ? }", 15),
            ("{ address.city: ? }", 1),
        ];
        assert_eq!(counts(&rows), expected);
        assert_eq!(rows.iter().map(|row| row.advice.len()).collect::<Vec<_>>(), [0, 1, 1, 1]);
    }
}

#[test]
fn a_wide_schema_is_not_data() {
    let field = |number| format!("specs.{}", name(number));
    let repeated = scans((0..900).map(|number| find(&field(number % 300), 50)));
    assert_eq!(offline(&repeated, 1000).len(), 300);

    let projection: Vec<_> = (0..300).map(|number| format!(r#""{}":1"#, field(number))).collect();
    let wide = format!(r#""pipeline":[{{"$project":{{{}}}}}]"#, projection.join(","));
    let rows = offline(&scans([(wide, 50), find("specs.colour", 60)]), 1000);
    assert_eq!(rows[0].shape, "{ specs.colour: ? }");
}

#[test]
fn a_child_folds_wherever_a_query_names_it() {
    for (arguments, expected) in [
        (
            r#""filter":{"$or":[{"a.b.NAME.c":1},{"a.b.xNAME.c":1}]},"sort":{"a.b.NAME.d":-1}"#,
            "{ $or: [ { a.b.?.c: ? } ] } sort { a.b.?.d: -1 }",
        ),
        (r#""filter":{"a":{"$elemMatch":{"NAME":1}}}"#, "{ a: { $elemMatch: { ?: ? } } }"),
        (
            r#""pipeline":[{"$match":{"a.NAME":1}},{"$group":{"_id":"$a.NAME"}}]"#,
            r#"[ { $match: { a.?: ? } }, { $group: { _id: "$a.?" } } ]"#,
        ),
    ] {
        let operations = scans((0..250).map(|number| (arguments.replace("NAME", &name(number)), 50)));
        assert_eq!(counts(&offline(&operations, 1000)), [(expected, 250)]);
    }
}

#[test]
fn a_live_stream_folds_once_the_parent_is_known_and_so_does_a_wildcard_plan() {
    let child = |number| format!("followers.{}", name(number));
    let late = std::iter::repeat_n(find("followers.count", 50), 12);
    let mut operations = scans((0..2000).map(|number| find(&child(number), 50)).chain(late));
    operations[500].plan = Some(format!("IXSCAN {{ $_path: 1, {}: 1 }}", child(500)).into());
    let mut folder = PathFolder::default();
    operations.chunks_mut(1).for_each(|batch| folder.fold_operations(batch));
    let count = |text| operations.iter().filter(|operation| operation.shape.text == text).count();
    assert_eq!((count("{ followers.?: ? }"), count("{ followers.count: ? }")), (1801 + 9, 3));
    assert_eq!(operations[500].plan.as_deref(), Some("IXSCAN { $_path: 1, followers.?: 1 }"));
}
