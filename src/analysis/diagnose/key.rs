//! Compares the key of an index with what a query needs.

use serde_json::{Map, Value};

use crate::model::index::{Index, IndexOptions, IndexRequirements, Key};

pub type Collation = Map<String, Value>;

/// The shortest key that serves a need.
pub fn key_for(need: &IndexRequirements) -> Key {
    let ascending = |field: &String| (field.clone(), 1);
    let leading = need.equal.iter().chain(&need.listed).map(ascending);
    leading.chain(need.sort.iter().cloned()).chain(need.ranges.iter().map(ascending)).collect()
}

pub fn serves(key: &[(String, i32)], need: &IndexRequirements) -> bool {
    let Some((leading, rest)) = key.split_at_checked(need.equal.len() + need.listed.len()) else {
        return false;
    };
    let Some((sorted, rest)) = rest.split_at_checked(need.sort.len()) else { return false };
    let Some(ranged) = rest.get(..need.ranges.len()) else { return false };
    let holds =
        |part: &[(String, i32)], field: &String| part.iter().any(|(name, kind)| name == field && *kind != 0);
    let is_sorted = |flip: i32| {
        sorted.iter().zip(&need.sort).all(|(has, wants)| has.0 == wants.0 && has.1 == wants.1 * flip)
    };
    need.equal.iter().chain(&need.listed).all(|field| holds(leading, field))
        && (is_sorted(1) || is_sorted(-1))
        && need.ranges.iter().all(|field| holds(ranged, field))
}

/// Whether an existing index serves the need, or would once it is built and not hidden.
pub fn covers(index: &Index, need: &IndexRequirements, collation: Option<&Collation>) -> bool {
    let plain = IndexOptions::default();
    let options = index.options.as_ref().unwrap_or(&plain);
    let finds_one = options.unique && index.key.iter().all(|(field, _)| need.equal.contains(field));
    !options.partial
        && (index.options.is_none() || same_collation(collation, options.collation.as_ref()))
        && (finds_one || serves(&index.key, need))
}

/// An index's collation spells out every option, where a query's may leave the defaults out.
fn same_collation(query: Option<&Collation>, index: Option<&Collation>) -> bool {
    let Some((query, index)) = query.zip(index) else { return query.is_none() && index.is_none() };
    let defaults =
        [("strength", Value::from(3)), ("caseLevel", false.into()), ("numericOrdering", false.into())];
    query.iter().all(|(name, value)| index.get(name) == Some(value))
        && defaults.iter().all(|(name, default)| {
            query.contains_key(*name) || index.get(*name).is_none_or(|value| value == default)
        })
}
