//! Reads the index keys out of a plan summary.

use crate::model::index::Key;

/// The key of each index that a plan such as `IXSCAN { a: 1 }, IXSCAN { b: -1 }` reads, in sorted order.
pub fn keys(plan: &str) -> Vec<Key> {
    if plan == "IDHACK" {
        return vec![vec![("_id".to_owned(), 1)]];
    }
    let field = |text: &str| {
        let (name, kind) = text.rsplit_once(": ")?;
        Some((name.to_owned(), kind.parse::<f64>().map_or(0, |number| number.signum() as i32)))
    };
    let bodies = plan.split("{ ").skip(1).filter_map(|rest| Some(rest.split_once(" }")?.0));
    let mut keys: Vec<Key> = bodies.filter_map(|body| body.split(", ").map(field).collect()).collect();
    keys.sort();
    keys.dedup();
    keys
}

/// A key as a plan writes it. It stands for the name of an index that is known only from the log.
pub fn text(key: &Key) -> String {
    let fields: Vec<_> = key.iter().map(|(field, direction)| format!("{field}: {direction}")).collect();
    format!("{{ {} }}", fields.join(", "))
}
