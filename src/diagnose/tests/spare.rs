use crate::diagnose::{Observation, Observed};
use crate::model::index::{Index, IndexOptions};
use crate::status::indexes::from_name;

fn index(name: &str, uses: u64, change: fn(&mut IndexOptions)) -> Index {
    let mut options = IndexOptions::default();
    change(&mut options);
    Index { options: Some(options), uses: Some(uses), counted_since: Some(0), ..from_name(name) }
}

fn listed(indexes: &[Index]) -> Vec<String> {
    let members = vec![Observation { server: "db1:27017", time: 3 * 86_400_000, indexes }];
    let observed =
        Observed { namespace: "shop.orders", members, absent: Vec::new(), shard_key: None, can_hide: true };
    observed
        .spare_indexes()
        .into_iter()
        .map(|spare| format!("{}: {}", spare.name, spare.explanation))
        .collect()
}

#[test]
fn dropping_everything_that_is_listed_loses_nothing_in_use() {
    let plain = |name, uses| index(name, uses, |_| {});
    assert_eq!(
        listed(&[plain("a_1", 9), plain("a_1_b_1", 0)]),
        ["a_1_b_1: Nothing has used it in 3 days on db1:27017."]
    );
    assert_eq!(
        listed(&[plain("a_1", 9), plain("a_-1", 9)]),
        ["a_1: a_-1 begins with the same fields, and can do its work."]
    );
}

#[test]
fn an_index_that_leaves_documents_out_or_orders_them_otherwise_replaces_none() {
    let narrow = index("a_1_b_1", 9, |_| {});
    for wider in [
        index("a_1_b_1_c_1", 9, |options| options.sparse = true),
        index("a_1_b_1_c_1", 9, |options| options.partial = true),
        index("a_1_b_1_c_1", 9, |options| options.hidden = true),
        index("a_1_b_1_c_1", 9, |options| options.collation = Some(Default::default())),
        index("a_1_b_-1_c_1", 9, |_| {}),
    ] {
        assert_eq!(listed(&[narrow.clone(), wider]), [""; 0]);
    }
}

#[test]
fn an_index_whose_options_are_unknown_may_be_unique() {
    assert_eq!(listed(&[Index { uses: Some(0), ..from_name("a_1") }]), [""; 0]);
}
