//! Exact counts, where an admin has turned `$queryStats` on.

use bson::rawdoc;
use serde_json::{Value, json};

use crate::support::*;

async fn runs_are_counted_exactly(version: &str) {
    let server = Mongod::start(version, &["--auth", "--slowms", "100000"]).await;
    let (root, uri) = (server.create_users().await, server.uri_as("mon:secret@"));
    let (code, report, _) = Process::finish(&mut leafwatch(&["doctor", &uri])).await;
    assert!(code == 0 && report.contains("tip     exact counts"), "{report}");
    assert!(report.contains("{ setParameter: 1, internalQueryStatsRateLimit: -1 }"), "{report}");
    root.admin(rawdoc! { "setParameter": 1, "internalQueryStatsRateLimit": -1 }).await;
    root.fill("products", 20_000).await;
    let find = || rawdoc! { "find": "products", "filter": { "sku": { "$gte": 19_999 }, "tag": { "$ne": "CANARY" } } };
    root.run("shop", find()).await;
    let mut monitor = Leafwatch::start(&[&uri, "--threshold", "0"]).await;
    monitor.watching(&server.name()).await;
    // By then the first reading has shown where the count stands.
    monitor.api_until("load", |load| items(&load["t"]).len() >= 2).await;

    let (began, mut sent) = (now(), 1);
    while sent < 100 || now() < began + 3000 {
        root.run("shop", find()).await;
        sent += 1;
    }
    root.run("shop", rawdoc! { "profile": 0, "slowms": 0 }).await;
    root.run("shop", find()).await;
    root.run("shop", rawdoc! { "profile": 0, "slowms": 100_000 }).await;

    let is_whole = |shapes: &Value| shapes[0]["estimate"]["runs"] == sent && shapes[0]["count"] == 1;
    let shapes = monitor.api_until("shapes", is_whole).await;
    let (shape, estimate) = (&shapes[0], &shapes[0]["estimate"]);
    assert_eq!(on(&shapes, "shop.products", "find").len(), 1, "{shapes}");
    assert_eq!(json!([estimate["exact"], shape["cause"]]), json!([true, "collection_scan"]));
    assert!(shape.to_string().contains("reads 20,000 documents"), "{shape}");

    monitor.process.terminate().await;
    let again = Leafwatch::run(&mut leafwatch(&[&uri, "--threshold", "0"]), Some(&monitor.data_dir)).await;
    assert_eq!(again.api("shapes").await[0]["estimate"]["runs"], sent);
    assert!(!String::from_utf8_lossy(&stored_bytes(&monitor.data_dir)).contains("CANARY"));
}

#[tokio::test]
async fn runs_are_counted_exactly_on_8_0() {
    runs_are_counted_exactly("8.0").await;
}

#[tokio::test]
async fn runs_are_counted_exactly_on_8_3() {
    runs_are_counted_exactly("8.3").await;
}
