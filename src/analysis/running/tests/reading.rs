use bson::{Bson, RawDocumentBuf, doc};
use proptest::prelude::*;

use super::{blocked, read, reply, update};
use crate::analysis::running::{Dialect, MAX_LISTED, Reader, Tickets};
use crate::model::running::OperationState;

#[test]
fn only_an_applications_operation_is_listed_and_a_cut_command_keeps_its_start() {
    let command = |opid, namespace: &str, command| {
        update(opid, 9000, doc! { "op": "command", "ns": namespace, "command": command, "locks": {} })
    };
    let cut = doc! { "$truncated": r#"{ find: "orders", filter: { a: { $in: [ "CANARY", 2, ..."# };
    let sample = read([
        doc! { "desc": "Checkpointer", "active": true, "op": "none", "ns": "", "opid": 3 },
        command(4, "admin.$cmd", doc! { "hello": 1, "maxAwaitTimeMS": 10_000 }),
        command(5, "local.oplog.rs", doc! { "getMore": 1, "collection": "oplog.rs" }),
        command(6, "admin.$cmd.aggregate", doc! { "aggregate": 1, "pipeline": [{ "$currentOp": {} }] }),
        update(7, 12_400, doc! { "op": "query", "opid": "sh1:7\")", "command": cut }),
        update(8, 1, doc! { "appName": "leafwatch" }),
        doc! { "desc": "conn9", "opid": 9, "active": true, "op": "query", "ns": "admin.$cmd", "query": { "top": 1, "$comment": "leafwatch" } },
    ]);
    let shown = sample.view("a:1".into(), 0);
    let [find] = &shown.operations[..] else { panic!("{shown:#?}") };
    assert_eq!((find.operation.as_deref(), find.shape.as_deref()), (Some("find"), Some("{ a: { $in: ? } }")));
    assert_eq!(
        (find.running_ms, find.kill_command.as_deref()),
        (Some(12_400), Some(r#"db.killOp("sh1:7\")")"#))
    );
    assert_eq!(sample.counts.running, 1);
}

#[test]
fn text_that_was_cut_inside_a_character_is_read() {
    let cut = doc! { "$truncated": "{ q: { name: \"x\", city: \"Z\u{fc}" };
    let mut bytes = reply([update(1, 5, doc! { "command": cut })]).into_bytes();
    let at = bytes.windows(2).position(|pair| pair == "\u{fc}".as_bytes()).unwrap();
    bytes[at + 1] = b'.';
    let sample = Reader::new(Dialect::default()).read(&RawDocumentBuf::from_bytes(bytes).unwrap(), 0);
    assert_eq!(sample.seen[0].view.shape.as_deref(), Some("{ name: ? }"));
}

#[test]
fn ten_thousand_are_counted_and_the_root_is_among_the_few_that_are_listed() {
    let holder = update(0, 5000, doc! { "locks": { "Global": "W" } });
    let waiters =
        (1..10_000).map(|opid| blocked(opid, 2000 + i64::from(opid), doc! { "locks": { "Global": "w" } }));
    let shown = read(waiters.chain([holder])).view("a:1".into(), 0);
    assert_eq!((shown.operations.len(), shown.omitted), (MAX_LISTED, 10_000 - MAX_LISTED as u64));
    assert_eq!((shown.counts.unwrap().lock, shown.blockages[0].waiting), (9999, 9999));
    assert_eq!(shown.blockages[0].root.as_ref().unwrap().operation.id, "0");
}

#[test]
fn only_the_present_wait_is_timed() {
    let mut reader = Reader::new(Dialect::default());
    let mut waited = |time, entry| reader.read(&reply([entry]), time).seen[0].view.waiting_ms;
    // A long scan that has waited often, and is waiting again.
    assert_eq!(waited(0, blocked(1, 60_000, doc! { "numYields": 900 })), Some(0));
    assert_eq!(waited(1000, blocked(1, 61_000, doc! { "numYields": 910 })), Some(0));
    assert_eq!(waited(2000, blocked(1, 62_000, doc! { "numYields": 910 })), Some(1000));
    // Two statements of one batch.
    assert_eq!(waited(3000, blocked(2, 3, doc! {})), Some(3));
    assert_eq!(waited(4000, blocked(2, 4, doc! {})), Some(4));
}

#[test]
fn before_6_0_a_write_with_no_lock_waits_only_if_it_needs_other_members() {
    let state = |majority_by_default, concern| {
        let entry = update(
            1,
            500,
            doc! { "op": "command", "locks": {}, "command": { "update": "orders", "writeConcern": concern } },
        );
        let dialect = Dialect { hides_write_concern: true, majority_by_default, ..Dialect::default() };
        Reader::new(dialect).read(&reply([entry]), 0).seen[0].view.state == OperationState::WriteConcern
    };
    assert!(state(false, doc! { "w": "majority" }) && state(false, doc! { "w": 2 }) && state(true, doc! {}));
    assert!(!state(false, doc! {}) && !state(true, doc! { "w": 1 }));
}

#[test]
fn on_5_0_a_read_that_has_not_begun_likely_waits_for_a_ticket() {
    let state = |millis, namespace: &str, concern| {
        let command = doc! { "find": "orders", "readConcern": concern };
        let entry =
            update(1, millis, doc! { "op": "query", "ns": namespace, "locks": {}, "command": command });
        let dialect = Dialect { tickets: Tickets::ByLocksOrDelay, ..Dialect::default() };
        Reader::new(dialect).read(&reply([entry]), 0).counts.ticket == Some(1)
    };
    assert!(state(700, "shop.$cmd", doc! {}));
    assert!(!state(1, "shop.$cmd", doc! {}) && !state(700, "shop.orders", doc! {}));
    assert!(!state(700, "shop.$cmd", doc! { "afterClusterTime": 1 }));
}

fn any_value() -> impl Strategy<Value = Bson> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(Bson::from),
        any::<f64>().prop_map(Bson::from),
        any::<bool>().prop_map(Bson::from),
        "[\"\\\\{}\n]{0,3}CANARY.{0,3}".prop_map(Bson::from),
    ];
    leaf.prop_recursive(4, 30, 4, |inner| {
        let key = prop::sample::select(
            &["a", "$in", "$or", "$regex", "$expr", "$where", "b\"\\", "$truncated"][..],
        );
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Bson::from),
            prop::collection::vec((key.prop_map(str::to_owned), inner), 0..4)
                .prop_map(|fields| Bson::Document(fields.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_literal_is_shown(filter in any_value(), message in any_value(), cut in 0..80_usize) {
        let text: String = format!("{{ find: \"orders\", filter: {filter} }}").chars().take(30 + cut).collect();
        let shown = read([
            blocked(1, 2000, doc! { "command": { "q": &filter, "u": &filter, "comment": "CANARY" }, "msg": message }),
            blocked(2, 2000, doc! { "op": "query", "command": { "$truncated": text, "comment": "CANARY" } }),
            blocked(3, 2000, doc! { "op": "command", "command": { "aggregate": "orders", "pipeline": [{ "$match": filter }] } }),
        ]).view("a:1".into(), 0);
        prop_assert_eq!(shown.operations.len(), 3);
        prop_assert!(!serde_json::to_string(&shown).unwrap().contains("CANARY"), "{:#?}", shown);
    }

    #[test]
    fn a_damaged_reply_gives_no_more_than_it_held(damage in prop::collection::vec((4..600_usize, any::<u8>()), 1..6)) {
        let mut bytes = reply([blocked(1, 2000, doc! {}), update(2, 3000, doc! { "locks": { "Global": "W" } })]).into_bytes();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let (damaged, mut reader) = (RawDocumentBuf::from_bytes(bytes).unwrap(), Reader::new(Dialect::default()));
        for time in [0, 1000] {
            prop_assert!(reader.read(&damaged, time).view("a:1".into(), 0).operations.len() <= 2);
        }
    }
}
