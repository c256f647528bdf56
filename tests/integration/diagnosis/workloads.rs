//! The example workloads, in small, against the real binary.

use serde_json::{Value, json};

use crate::support::*;

/// A small collection is scanned in a few milliseconds, so the threshold is lowered to match.
async fn watched_server(threshold_ms: &str) -> (Mongod, Leafwatch) {
    let server = Mongod::start("8.0", &["--slowms", threshold_ms]).await;
    let monitor = Leafwatch::start(&[&server.uri(), "--threshold", threshold_ms]).await;
    monitor.watching(&server.name()).await;
    (server, monitor)
}

async fn run_example(name: &str, arguments: &str) -> String {
    let mut process = Process::spawn(example(name).args(arguments.split(' ')));
    assert!(process.exit().await.success(), "{}", process.stdout());
    process.stdout()
}

fn keyed<'a>(shapes: &[&'a Value], text: &str) -> &'a Value {
    shapes
        .iter()
        .find(|shape| shape["shape"] == text && shape["partial"] == false)
        .unwrap_or_else(|| panic!("{shapes:#?}"))
}

/// A new index is seen when its collection's indexes are next listed.
async fn shapes_once_fixed(monitor: &Leafwatch, texts: &[&str]) -> Value {
    let is_fixed = |shapes: &Value, text: &str| {
        items(shapes).iter().any(|shape| shape["shape"] == text && shape["fixed_by"].is_object())
    };
    monitor.api_until("shapes", |shapes| texts.iter().all(|text| is_fixed(shapes, text))).await
}

#[tokio::test]
async fn bulk_upserts_are_named_and_then_seen_to_be_fixed() {
    let (server, monitor) = watched_server("5").await;
    let arguments = format!("{} http://{} --documents 40000 --seconds 3", server.uri(), monitor.address);
    let output = run_example("bulk_upsert", &arguments).await;
    assert_eq!(figures(&output, "named the cause after ").len(), 2, "{output}");
    let rates = figures(&output, "before: ").into_iter().zip(figures(&output, "after: "));
    assert_eq!(rates.filter(|(before, after)| after > before).count(), 2, "{output}");
    assert_eq!(output.matches("building ").count(), 3, "{output}");

    monitor.api_until("advice", |advice| *advice == json!([])).await;
    let shapes = shapes_once_fixed(
        &monitor,
        &[
            "{ sku: ?, tenant: ? }",
            "{ day: ?, market: ?, sku: ?, vendor: ? }",
            "{ market: ?, sku: ?, vendor: ? } sort { updated: -1 }",
        ],
    )
    .await;
    for (collection, operation, text, index) in [
        ("products", "update", "{ sku: ?, tenant: ? }", "sku_1_tenant_1"),
        ("prices", "update", "{ day: ?, market: ?, sku: ?, vendor: ? }", "day_1_market_1_sku_1_vendor_1"),
        (
            "prices",
            "find",
            "{ market: ?, sku: ?, vendor: ? } sort { updated: -1 }",
            "market_1_sku_1_vendor_1_updated_-1",
        ),
    ] {
        let shape = keyed(&on(&shapes, &format!("leafwatch_import.{collection}"), operation), text);
        assert_eq!(shape["fixed_by"]["before"]["cause"], "collection_scan", "{shape:#}");
        assert_eq!(shape["fixed_by"]["index"], index, "{shape:#}");
    }
    let products = keyed(&on(&shapes, "leafwatch_import.products", "update"), "{ sku: ?, tenant: ? }");
    let rate = &products["fixed_by"]["rate"];
    assert!(rate["after"].as_f64().unwrap() > rate["before"].as_f64().unwrap(), "{products:#}");
    let earlier = monitor.api(&format!("shapes?to={}", products["fixed_by"]["at"])).await;
    let products = keyed(&on(&earlier, "leafwatch_import.products", "update"), "{ sku: ?, tenant: ? }");
    assert!(products["docs_per_returned"].as_f64() >= Some(39_000.0), "{products:#}");
}

#[tokio::test]
async fn chains_of_friends_make_few_shapes_and_a_missing_index_is_told_from_a_large_reply() {
    let (server, monitor) = watched_server("1").await;
    let arguments = format!("{} http://{} --users 8000 --before 5 --after 40", server.uri(), monitor.address);
    let output = run_example("friend_chains", &arguments).await;
    assert_eq!(figures(&output, "named the cause after ").len(), 1, "{output}");
    let built: Vec<_> =
        output.lines().filter_map(|line| line.split_once(".createIndex")).map(|(_, key)| key).collect();
    assert_eq!(built, [r#"({ "user_id": 1 })"#]);

    monitor.api_until("advice", |advice| *advice == json!([])).await;
    let shapes = shapes_once_fixed(&monitor, &["{ user_id: ? }"]).await;
    let finds = on(&shapes, "leafwatch_friends.users", "find");
    assert!(finds.len() <= 3, "{finds:#?}");
    let lookup = keyed(&finds, "{ user_id: ? }");
    assert_eq!(lookup["fixed_by"]["before"]["cause"], "collection_scan", "{lookup:#}");

    let since = monitor.api(&format!("shapes?from={}", lookup["fixed_by"]["at"])).await;
    let finds = on(&since, "leafwatch_friends.users", "find");
    let cut = finds.iter().find(|shape| shape["partial"] == true).unwrap_or_else(|| panic!("{finds:#?}"));
    assert_eq!((&cut["cause"], &cut["tentative_advice"]), (&json!("large_result"), &json!([])), "{cut:#}");
}

#[tokio::test]
async fn chains_that_need_circles_past_the_third_agree_with_a_breadth_first_search() {
    let server = Mongod::start("8.0", &[]).await;
    let output =
        run_example("friend_chains", &format!("{} --users 1500 --friends 3 --before 60", server.uri())).await;
    assert!(output.contains("All 60 agree") && figures(&output, "the longest has ")[0] > 8.0, "{output}");
}
