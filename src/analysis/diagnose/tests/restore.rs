use std::sync::Arc;

use bson::{RawDocumentBuf, rawdoc};

use super::*;
use crate::analysis::diagnose::{Knowledge, rank};
use crate::analysis::shape::summary;
use crate::analysis::status::indexes::{from_name, from_spec};
use crate::model::index::{DroppedIndex, Index};

struct Lost(DroppedIndex);

impl Knowledge for Lost {
    fn dropped(&self, _: &str) -> Arc<[DroppedIndex]> {
        [self.0.clone()].into()
    }
}

fn lost(spec: RawDocumentBuf) -> Lost {
    let Index { name, key, options, .. } = from_spec(&spec).unwrap();
    Lost(DroppedIndex { name, key, options, seen: 0 })
}

fn judged(known: &Lost, filters: &[Value]) -> Vec<ShapeSummary> {
    let mut table = ShapeTable::default();
    let log: String = filters.iter().map(|filter| scan(filter.clone(), json!({}))).collect();
    operations(&log).iter().for_each(|operation| table.add(operation));
    table.summaries_by(|stats| summary(stats, known))
}

#[test]
fn the_ranked_list_neither_widens_nor_reorders_a_restored_index() {
    let known = lost(rawdoc! { "key": { "b": -1, "a": 1 }, "name": "mine", "unique": true });
    let filters =
        [json!({ "b": 1 }), json!({ "a": 1, "b": 1, "c": 1 }), json!({ "a": 1 }), json!({ "b": 1, "z": 1 })];
    let mut rows: Vec<_> = rank(&judged(&known, &filters))
        .iter()
        .map(|row| json!([row.advice.key, row.advice.options, row.shapes.len()]).to_string())
        .collect();
    rows.sort();
    assert_eq!(
        rows,
        [
            r#"[[["a",1]],{},1]"#,
            r#"[[["b",-1],["a",1]],{"name":"mine","unique":true},2]"#,
            r#"[[["b",1],["z",1]],{},1]"#
        ]
    );
}

#[test]
fn a_partial_index_is_to_blame_only_for_what_became_slow_after_it() {
    let spec =
        rawdoc! { "key": { "a": 1 }, "name": "a_1", "unique": true, "partialFilterExpression": { "n": 5 } };
    let mut known = lost(spec);
    let shape = judged(&known, &[json!({ "a": 1 })]).remove(0);
    assert!(shape.advice.is_empty() && shape.findings.remedy.unwrap().contains("your own definition"));
    known.0.seen = i64::MAX;
    let advice = judged(&known, &[json!({ "a": 1 })]).remove(0).advice.remove(0);
    assert_eq!(advice.options.keys().collect::<Vec<_>>(), ["name"], "its name stays free");
}

#[test]
fn an_index_whose_options_were_never_seen_is_only_tentative() {
    let Index { name, key, .. } = from_name("a_1");
    let shape =
        judged(&Lost(DroppedIndex { name, key, options: None, seen: 0 }), &[json!({ "a": 1 })]).remove(0);
    assert_eq!((shape.advice.len(), shape.findings.tentative_advice.len()), (0, 1));
}
