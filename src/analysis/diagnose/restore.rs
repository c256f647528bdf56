//! Advises an index that was dropped as it was, where a new one with its key would lose what else it did.

use serde_json::{Map, json};

use super::command;
use super::key::{Collation, covers};
use crate::analysis::shape::mask;
use crate::model::Millis;
use crate::model::diagnosis::Advice;
use crate::model::index::{DroppedIndex, Index, IndexOptions, IndexRequirements, default_name};
use crate::model::text::printable;

pub struct Restoration {
    /// None where a part of the definition is data, which is not kept.
    pub advice: Option<Advice>,
    /// Whether its options were ever seen.
    pub is_sure: bool,
    pub note: String,
}

/// The dropped index that met the requirements of a query that has been wasteful since `first`. A unique one comes first.
pub fn served<'a>(
    dropped: &'a [DroppedIndex],
    requirements: &IndexRequirements,
    collation: Option<&Collation>,
    first: Millis,
) -> Option<&'a DroppedIndex> {
    let has_served = |DroppedIndex { name: _, key, options, seen }: &&DroppedIndex| {
        // Only the timing tells whether the query was within a partial filter.
        let options =
            options.clone().map(|own| IndexOptions { partial: own.partial && first <= *seen, ..own });
        key.iter().all(|(field, kind)| *kind != 0 && !field.ends_with("$**"))
            && !key.is_empty()
            && covers(&Index { key: key.clone(), options, ..Index::default() }, requirements, collation)
    };
    let is_unique = |index: &DroppedIndex| index.options.as_ref().is_some_and(|options| options.unique);
    dropped.iter().filter(has_served).max_by_key(|index| (is_unique(index), index.seen))
}

/// `is_collated` says that the collection has a collation of its own.
pub fn restore(
    namespace: &str,
    index: &DroppedIndex,
    requirements: IndexRequirements,
    is_collated: bool,
) -> Restoration {
    let is_data = |name: &str| name.contains('?') || mask(name).masked;
    let (name, own) = (printable(&index.name), index.options.clone().unwrap_or_default());
    let kind = if own.unique { "unique index" } else { "index" };
    if (own.partial && own.partial_filter.is_none()) || index.key.iter().any(|(field, _)| is_data(field)) {
        let part = if own.partial { "partial filter" } else { "key" };
        let note = format!(
            "The {kind} {name} was dropped. Build it again from your own definition: \
             its {part} holds values, which leafwatch does not keep."
        );
        return Restoration { advice: None, is_sure: true, note };
    }
    let mut collation = own.collation.or_else(|| is_collated.then(simple));
    // The server adds the version of its library.
    collation.iter_mut().for_each(|collation| _ = collation.remove("version"));
    let is_named = index.name != default_name(&index.key) && !is_data(&index.name);
    let options = [
        ("name", is_named.then(|| json!(index.name))),
        (if own.prepare_unique { "prepareUnique" } else { "unique" }, own.unique.then_some(json!(true))),
        ("sparse", own.sparse.then_some(json!(true))),
        ("expireAfterSeconds", own.expire_after_seconds.map(Into::into)),
        ("partialFilterExpression", own.partial_filter.map(Into::into)),
        ("collation", collation.map(Into::into)),
    ];
    let options = options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let mut note = match index.options {
        Some(_) => format!("The {kind} {name} was dropped, and the command builds it as it was."),
        None => format!(
            "The index {name} was dropped. The monitoring role could not see its options: \
             if it was unique, sparse, partial or TTL, add that to the command."
        ),
    };
    if own.unique && !own.prepare_unique {
        note += " The build fails if duplicates have been written since.";
    }
    if let Some(seconds) = own.expire_after_seconds {
        note += &format!(" It is a TTL index, so it deletes documents {seconds} s after their date.");
    }
    let advice =
        Advice { is_restored: true, ..command::advice(namespace, index.key.clone(), options, requirements) };
    Restoration { advice: Some(advice), is_sure: index.options.is_some(), note }
}

fn simple() -> Collation {
    Map::from_iter([("locale".to_owned(), "simple".into())])
}
