//! Diagnoses of log lines. tests/integration/diagnosis proves the advice on real servers.

mod advice;
mod causes;
mod changes;
mod restore;
mod unused;

use serde_json::{Value, json};

use crate::analysis::shape::ShapeTable;
use crate::analysis::slowlog::{LogEvent, LogReader, LogSettings};
use crate::model::operation::SlowOperation;
use crate::model::summary::ShapeSummary;

fn operations(log: &str) -> Vec<SlowOperation> {
    let (mut reader, mut found) = (LogReader::new(LogSettings::default()), Vec::new());
    let mut keep = |event| {
        if let LogEvent::Operation(operation) = event {
            found.push(operation);
        }
    };
    reader.push_bytes(log.as_bytes(), &mut keep);
    reader.finish(&mut keep);
    found
}

fn shapes(log: &str) -> Vec<ShapeSummary> {
    let mut table = ShapeTable::default();
    operations(log).iter().for_each(|operation| table.add(operation));
    table.summaries()
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/logs/{name}.log", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A find on `shop.orders` that scans 50,000 documents for one in 100 ms, but for `changes`. A null removes a field.
fn line(second: i64, changes: Value) -> String {
    let mut attributes = json!({
        "type": "command", "ns": "shop.orders", "command": { "find": "orders", "filter": { "a": 1 } },
        "planSummary": "COLLSCAN", "keysExamined": 0, "docsExamined": 50_000, "nreturned": 1, "durationMillis": 100,
    });
    let fields = attributes.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    let time = jiff::Timestamp::from_second(1_800_000_000 + second).unwrap();
    format!(
        "{}\n",
        json!({ "t": { "$date": format!("{time:.3}") }, "id": 51803, "ctx": "conn1", "attr": attributes })
    )
}

fn scan(filter: Value, sort: Value) -> String {
    line(0, json!({ "command": { "find": "orders", "filter": filter, "sort": sort } }))
}

/// The changes that make a line a lookup through the index on `a`.
fn indexed(reads: u64) -> Value {
    json!({ "planSummary": "IXSCAN { a: 1 }", "keysExamined": reads, "docsExamined": reads, "nreturned": reads })
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
