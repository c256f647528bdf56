//! Small logs with known results, one for each kind of trouble. The results are model-labelled.

use super::*;

/// Each shape as its operation, namespace, count and total.
fn shapes(name: &str) -> Vec<String> {
    rows(&report(&[name])["shapes"], &["operation", "namespace", "count", "total_ms"])
}

#[test]
fn wrapped_logs_give_the_plain_result() {
    let plain = ["aggregate shop.events 1 1250", "find shop.orders 1 142", "find shop.users 1 30"];
    for (name, unreadable) in [
        ("plain.log", 0),
        ("atlas-download.log.gz", 0),
        ("compose-prefix.log", 0),
        ("cri-partial.log", 0),
        ("docker-json-file.log", 0),
        ("jq-pretty.log", 0),
        ("windows-utf16le.log", 0),
        ("syslog-prefix.log", 1),
    ] {
        assert_eq!(shapes(name), plain, "{name}");
        assert_eq!(report(&[name])["unreadable_lines"], unreadable, "{name}");
    }
}

#[test]
fn a_cut_gzip_is_read_as_far_as_it_goes() {
    assert_eq!(shapes("gzip-cut.log"), ["find shop.orders 1 142", "find shop.users 1 30"]);
    assert!(
        String::from_utf8_lossy(&analyze(&["gzip-cut.log"]).stderr).contains("gzip-cut.log is incomplete")
    );
}

#[test]
fn writes_count_once() {
    assert_eq!(
        shapes("write-batch.log"),
        ["update shop.stock 1 400", "update shop.orders 2 84", "update shop.stock 1 35"]
    );
    let pairs = rows(&report(&["write-pairs.log"])["shapes"], &["namespace", "total_ms"]);
    assert_eq!(
        pairs,
        [
            "shop.jobs 905",
            "shop.orders 80",
            "shop.stock 70",
            "shop.carts 60",
            "shop.users 45",
            "shop.items 42"
        ]
    );
}

#[test]
fn a_get_more_has_its_origins_shape() {
    assert_eq!(
        rows(&report(&["getmore-origin.log"])["shapes"], &["operation", "shape"]),
        ["getMore { status: ? }", "find { status: ? }"]
    );
}

#[test]
fn idle_waits_are_set_aside() {
    let report = report(&["idle-change-stream.log"]);
    assert_eq!(rows(&report["shapes"], &["total_ms", "internal"]), ["310 false", "120 true"]);
    assert_eq!((&report["operations"], &report["set_aside"]["idle_waits"]), (&json!(2), &json!(3)));
}

#[test]
fn tiers_are_never_added() {
    let both = report(&["mongos-and-shard.log"]);
    assert_eq!(
        rows(&both["shapes"], &["tier", "total_ms", "docs_examined"]),
        ["router 52 null", "server 50 50000"]
    );
    assert_eq!((&both["total_ms"], &both["router"]["total_ms"]), (&json!(50), &json!(52)));
    let router_alone = report(&["mongos-and-shard.log", "--threshold", "51"]);
    assert_eq!((&router_alone["tier"], &router_alone["total_ms"]), (&json!("router"), &json!(52)));
}

#[test]
fn shapes_group_by_structure_and_not_by_the_servers_hash() {
    assert_eq!(
        rows(&report(&["shapes.log"])["shapes"], &["count", "total_ms"]),
        ["2 81", "1 45", "1 44", "1 43", "1 42"]
    );
}

#[test]
fn odd_cut_and_redacted_commands_say_what_is_known() {
    let described = |name| rows(&report(&[name])["shapes"], &["namespace", "shape", "partial"]);
    assert_eq!(
        described("odd-values.log"),
        [
            "shop.d { _id: ?, name: /?/i } false",
            "shop.c { q: { $ne: ? } } false",
            "shop.b { n: { $gte: ?, $lt: ? } } false",
            "shop.a { at: { $lt: ? }, f: { $nin: ? } } false"
        ]
    );
    assert_eq!(
        described("truncated-command.log"),
        ["shop.orders { sku: { $in: ? } } true", "shop.notes { body: … } true"]
    );
    assert_eq!(
        described("redacted.log"),
        [
            "shop.orders { status: ?, total: { $gt: ? } } sort { at: ? } false",
            "shop.$cmd (filter not logged) false"
        ]
    );
}

#[test]
fn formats_may_change_within_a_file() {
    assert_eq!(
        shapes("text-42.log"),
        ["delete shop.b 1 308", "find shop.d 1 77", "find shop.a 1 61", "find shop.c 1 51"]
    );
    let report = report(&["text-42.log"]);
    assert_eq!(report["slow_transactions"], json!({"count": 1, "max_ms": 101}));
    assert_eq!(
        (&report["restarts"]["count"], &report["set_aside"]["applied_oplog_entries"]),
        (&json!(1), &json!(1))
    );
}

#[test]
fn waiting_counts_as_part_of_the_duration() {
    assert_eq!(
        rows(&report(&["waits-8x.log"])["shapes"], &["total_ms", "docs_examined"]),
        ["670 1", "310 null", "220 1", "200 90", "52 null"]
    );
}
