//! Properties that hold for any input.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::analysis::shape::ShapeTable;

const SYNTAX: &[&str] = &[
    "\"",
    "\\",
    "{ ",
    " }",
    "[ ",
    " ]",
    ", ",
    ": ",
    "\n",
    "\0",
    "\r",
    "/",
    " 12ms\n",
    " .......... ",
    "99999999999999999999",
];

/// Sound lines of every format, with pieces of syntax put over parts of them.
fn damaged_log() -> impl Strategy<Value = Vec<u8>> {
    let sound = [
        include_bytes!("../../../../tests/fixtures/logs/text-42.log").as_slice(),
        include_bytes!("../../../../tests/fixtures/logs/write-pairs.log"),
        include_bytes!("../../../../tests/fixtures/logs/jq-pretty.log"),
        include_bytes!("../../../../tests/fixtures/logs/compose-prefix.log"),
        include_bytes!("../../../../tests/fixtures/logs/docker-json-file.log"),
        include_bytes!("../../../../tests/fixtures/logs/cri-partial.log"),
    ];
    let damage = prop::collection::vec((any::<Index>(), 0..20usize, select(SYNTAX)), 0..12);
    (select(sound.to_vec()), damage).prop_map(|(log, damage)| {
        let mut log = log.to_vec();
        for (place, length, syntax) in damage {
            let start = place.index(log.len());
            log.splice(start..log.len().min(start + length), syntax.bytes());
        }
        log
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_pieces_of_a_stream_do_not_matter(log in damaged_log(), size in 1..300usize) {
        let mut events = Vec::new();
        let mut reader = LogReader::new(settings());
        for piece in log.chunks(size) {
            reader.push_bytes(piece, &mut |event| events.push(event));
        }
        reader.finish(&mut |event| events.push(event));
        prop_assert_eq!(events, read(&log));
    }

    #[test]
    fn no_json_string_changes_a_shape(value in any::<String>()) {
        let filter = serde_json::json!({"a": value, "b": {"$in": [value, 1]}});
        let operation = only(json_find(&filter.to_string()));
        prop_assert_eq!(&operation.shape.text, "{ a: ?, b: { $in: ? } }");
    }

    #[test]
    fn no_text_string_changes_a_duration(value in prop::collection::vec(select(SYNTAX), 0..8)) {
        prop_assert_eq!(brief(read(text_find(&format!("{{ a: \"{}\" }}", value.concat())))), ["find shop.a 50"]);
    }

    #[test]
    fn merged_tables_are_exact_and_their_percentiles_close(
        mut durations in prop::collection::vec(prop_oneof![0..300u64, 0..10_000_000u64], 1..300),
        split in any::<Index>(),
    ) {
        let shape = only(json_find("{}")).shape;
        let table = |durations: &[u64]| {
            let mut table = ShapeTable::default();
            durations.iter().for_each(|duration| table.add(&SlowOperation::new(0, *duration, shape.clone())));
            table
        };
        let (first, second) = durations.split_at(split.index(durations.len()));
        let mut merged = table(first);
        merged.merge(&table(second));
        prop_assert_eq!(merged.summaries(), table(&durations).summaries());
        durations.sort();
        let summary = merged.summaries().remove(0);
        for (percent, found) in [(50, summary.p50_ms), (95, summary.p95_ms), (99, summary.p99_ms)] {
            let exact = durations[(durations.len() * percent).div_ceil(100) - 1];
            prop_assert!(found.unwrap().abs_diff(exact) * 250 <= exact && found <= summary.max_ms);
        }
    }
}
