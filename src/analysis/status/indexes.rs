//! Reads the definitions of indexes, from whichever of their sources a server has. Data in their names stops here.

use bson::{RawBsonRef, RawDocument};
use serde_json::{Map, Value};

use crate::analysis::shape::{mask, mask_index_field, mask_index_name};
use crate::model::index::{Index, IndexOptions, Key};
use crate::model::reply::{Reply, as_number};

/// A row of `$indexStats`. It has the index's `spec` only from 4.2.
pub fn from_usage(row: &RawDocument) -> Option<Index> {
    Some(Index {
        name: mask_index_name(row.text("name")?),
        key: key(row.section("key")?),
        options: row.section("spec").map(options),
        building: row.flag("building"),
        uses: row.integer("accesses/ops").and_then(|uses| uses.try_into().ok()),
        counted_since: row.time("accesses/since"),
        built: None,
    })
}

/// An entry of `listIndexes` or `system.indexes`.
pub fn from_spec(spec: &RawDocument) -> Option<Index> {
    let (name, key) = (mask_index_name(spec.text("name")?), key(spec.section("key")?));
    Some(Index { name, key, options: Some(options(spec)), ..Index::default() })
}

/// `collStats` gives only names. A name that the server chose spells out the key; any other leaves it empty.
pub fn from_name(name: &str) -> Index {
    let (mut key, mut words) = (Key::new(), Vec::new());
    for word in if name == "_id_" { "_id_1" } else { name }.split('_') {
        match word.parse() {
            Ok(direction @ (1 | -1)) if !words.is_empty() => {
                key.push((mask_index_field(&std::mem::take(&mut words).join("_")), direction))
            }
            _ => words.push(word),
        }
    }
    Index {
        name: mask_index_name(name),
        key: if words.is_empty() { key } else { Key::new() },
        ..Index::default()
    }
}

pub fn key(fields: &RawDocument) -> Key {
    let direction = |value| as_number(value).map_or(0, |number| if number < 0.0 { -1 } else { 1 });
    fields.fields().map(|(field, value)| (mask_index_field(field), direction(value))).collect()
}

fn options(spec: &RawDocument) -> IndexOptions {
    let option = |(name, value): (&str, RawBsonRef<'_>)| {
        let value = match value {
            RawBsonRef::String(text) => Value::from(text),
            RawBsonRef::Boolean(flag) => flag.into(),
            number => (as_number(number)? as i64).into(),
        };
        Some((name.to_owned(), value))
    };
    let collation = spec.section("collation").filter(|collation| collation.text("locale") != Some("simple"));
    // Old servers took any value that JavaScript calls true.
    let is_unique = spec.at("unique").is_some_and(|value| as_number(value) != Some(0.0));
    IndexOptions {
        unique: is_unique || spec.flag("prepareUnique"),
        prepare_unique: !is_unique && spec.flag("prepareUnique"),
        ttl: spec.at("expireAfterSeconds").is_some(),
        expire_after_seconds: spec.integer("expireAfterSeconds"),
        sparse: spec.flag("sparse"),
        partial: spec.at("partialFilterExpression").is_some(),
        partial_filter: spec.section("partialFilterExpression").and_then(without_literals),
        hidden: spec.flag("hidden"),
        collation: collation.map(|collation| collation.fields().filter_map(option).collect()),
    }
}

/// A filter that asks only whether fields are there and of which type. None for any other.
fn without_literals(filter: &RawDocument) -> Option<Map<String, Value>> {
    let clause = |(name, value): (&str, RawBsonRef<'_>)| {
        let value = match (name, value) {
            ("$exists", _) => (as_number(value)? != 0.0).into(),
            ("$type", RawBsonRef::String(alias)) => alias.into(),
            ("$type", _) => (as_number(value)? as i64).into(),
            ("$and" | "$or", RawBsonRef::Array(branches)) => {
                let branches =
                    branches.into_iter().map(|branch| without_literals(branch.ok()?.as_document()?));
                branches.collect::<Option<Value>>()?
            }
            (_, RawBsonRef::Document(tests)) if !name.starts_with('$') && !mask(name).masked => {
                without_literals(tests)?.into()
            }
            _ => return None,
        };
        Some((name.to_owned(), value))
    };
    filter.fields().map(clause).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_filter_is_kept_only_if_it_holds_no_literal() {
        use bson::rawdoc;
        let typed = rawdoc! { "$or": [{ "a": { "$exists": true } }, { "b": { "$type": "string" } }] };
        assert_eq!(
            Value::from(without_literals(&typed)).to_string(),
            r#"{"$or":[{"a":{"$exists":true}},{"b":{"$type":"string"}}]}"#
        );
        for filter in [
            rawdoc! { "a": "x" },
            rawdoc! { "a": true },
            rawdoc! { "a": { "$exists": true, "$gt": 5 } },
            rawdoc! { "a": { "b": "x" } },
            rawdoc! { "$and": [{ "a": { "$exists": true } }, { "b": { "$in": ["x"] } }] },
            rawdoc! { "by.ann@example.com": { "$exists": true } },
        ] {
            assert_eq!(without_literals(&filter), None, "{filter:?}");
        }
    }

    #[test]
    fn no_source_passes_on_the_data_in_a_name_or_a_key() {
        let name = "by.CANARY@example.com_1";
        let row =
            bson::rawdoc! { "name": name, "key": { "by.CANARY@example.com": 1 }, "accesses": { "ops": 7 } };
        let indexes = [from_usage(&row).unwrap(), from_spec(&row).unwrap(), from_name(name)];
        let sizes = bson::rawdoc! { "indexSizes": { "by.CANARY@example.com_1": 4096 } };
        let stats =
            crate::analysis::status::sizes::collection_stats("shop.a".to_owned(), &sizes, &indexes, 0);
        assert!(!format!("{indexes:?}{stats:?}").contains("CANARY"));
        assert_eq!((&indexes[0].key[0].0, stats.indexes[0].uses), (&"by.?".to_owned(), Some(7.0)));
    }

    #[test]
    fn a_default_name_gives_the_key() {
        assert_eq!(from_name("user_id_1_n_-1").key, [("user_id".to_owned(), 1), ("n".to_owned(), -1)]);
        assert_eq!(from_name("_id_").key, [("_id".to_owned(), 1)]);
        assert_eq!(from_name("a_1_by_hand").key, []);
    }
}
