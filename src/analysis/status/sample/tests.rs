use bson::{RawDocument, rawdoc};
use proptest::prelude::*;

use super::*;

fn captured(version: &str, name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/captures/{version}/{name}.bson", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn between(earlier: &RawDocument, now: &RawDocument) -> Sample {
    Sample::derive(&Reading::read(now), Some(&Reading::read(earlier)), None)
}

fn pair(version: &str, name: &str) -> Sample {
    let [earlier, now] = [1, 2].map(|number| captured(version, &format!("{name}.{number}")));
    between(RawDocument::from_bytes(&earlier).unwrap(), RawDocument::from_bytes(&now).unwrap())
}

#[test]
fn lock_percent_follows_each_versions_own_format() {
    let tenths = |version, name| (pair(version, name).get("lock_percent").unwrap() * 10.0).round() / 10.0;
    assert_eq!(tenths("2.0", "serverStatus"), 52.3);
    assert_eq!(tenths("2.2", "serverStatus"), 99.9);
    assert_eq!(tenths("2.2", "serverStatus.yield"), 100.0);
    assert_eq!(pair("2.2", "serverStatus").get("lock_wait_percent"), None);
    assert_eq!(pair("3.0", "serverStatus").get("lock_percent"), None);
    assert!(pair("3.0", "serverStatus").get("lock_wait_percent").unwrap() > 0.0);
}

#[test]
fn every_version_has_the_common_series() {
    let common = [
        "memory_resident_bytes",
        "connections_current",
        "queries_per_second",
        "updates_per_second",
        "commands_per_second",
        "requests_per_second",
        "queued_operations",
    ];
    for version in ["2.0", "2.2", "2.6", "3.0", "8.0"] {
        let sample = pair(version, "serverStatus");
        for id in common {
            assert!(sample.get(id).is_some(), "{version} lacks {id}");
        }
    }
    assert_eq!(pair("2.2", "serverStatus").get("memory_resident_bytes"), Some(153.0 * 1024.0 * 1024.0));
    assert_eq!(pair("2.2", "serverStatus").get("index_miss_percent"), Some(0.0));
    assert_eq!(pair("2.2", "serverStatus").get("cache_used_bytes"), None);
}

#[test]
fn a_fall_in_one_opcounter_is_a_gap_in_all_six() {
    let sample = pair("2.0", "serverStatus.wrap");
    assert_eq!(sample.get("queries_per_second"), None);
    assert_eq!(sample.get("inserts_per_second"), None);
    assert!(sample.get("requests_per_second").is_some());
}

#[test]
fn numbers_of_any_type_give_rates_by_the_servers_clock() {
    let first = rawdoc! { "uptimeMillis": 10_000, "opcounters": { "query": 100 } };
    let second = rawdoc! { "uptimeMillis": 11_000_i64, "opcounters": { "query": 150_i64 } };
    let third = rawdoc! { "uptimeMillis": 13_000.0, "opcounters": { "query": 250.0 } };
    assert_eq!(between(&first, &second).get("queries_per_second"), Some(50.0));
    assert_eq!(between(&second, &third).get("queries_per_second"), Some(50.0));
    assert_eq!(between(&third, &third).get("queries_per_second"), None);
}

#[test]
fn a_restart_is_a_gap_even_when_the_counter_rose() {
    let before = rawdoc! { "pid": 1, "uptimeMillis": 13_000, "opcounters": { "query": 250 } };
    let younger = rawdoc! { "pid": 1, "uptimeMillis": 2000, "opcounters": { "query": 900 } };
    let other_pid = rawdoc! { "pid": 2, "uptimeMillis": 20_000, "opcounters": { "query": 900 } };
    assert_eq!(between(&before, &younger).get("queries_per_second"), None);
    assert_eq!(between(&before, &other_pid).get("queries_per_second"), None);
}

#[test]
fn a_reply_without_sections_has_no_values() {
    let sample = between(&rawdoc! { "uptimeMillis": 1000 }, &rawdoc! { "uptimeMillis": 2000 });
    assert!((0..SERIES.len()).all(|index| sample.at(index).is_none()));
}

#[test]
fn the_ticket_queue_is_read_from_either_home() {
    let seven =
        rawdoc! { "wiredTiger": { "concurrentTransactions": { "read": { "out": 4, "queueLength": 0 } } } };
    let eight = rawdoc! { "queues": { "execution": { "read": { "out": 4, "normalPriority": { "queueLength": 9 } } } } };
    for (status, queued) in [(seven, 0.0), (eight, 9.0)] {
        let sample = between(&status, &status);
        assert_eq!(
            (sample.get("read_tickets_used"), sample.get("read_tickets_queued")),
            (Some(4.0), Some(queued))
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_reply_never_gives_a_negative_rate(damage in prop::collection::vec((4..2000_usize, any::<u8>()), 1..6)) {
        let earlier = captured("2.2", "serverStatus.1");
        let mut now = captured("2.2", "serverStatus.2");
        for (position, byte) in damage {
            now[position] = byte;
        }
        let sample = between(RawDocument::from_bytes(&earlier).unwrap(), RawDocument::from_bytes(&now).unwrap());
        for (index, series) in SERIES.iter().enumerate() {
            prop_assert!(matches!(series.formula, Formula::Gauge(..)) || sample.at(index).is_none_or(|rate| rate >= 0.0));
        }
    }
}
