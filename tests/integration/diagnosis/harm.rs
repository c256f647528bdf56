//! Commands that would do damage are not offered.

use std::path::Path;

use ::leafwatch::model::index::{Key, default_name};
use bson::{Document, RawArrayBuf, RawDocumentBuf, doc, rawdoc};
use serde_json::{Value, json};

use crate::support::*;

async fn fill(client: &Client, database: &str, collection: &str) {
    let documents: RawArrayBuf =
        (0..20_000).map(|n| rawdoc! { "a": n, "b": n, "c": n, "d": n, "e": n.to_string() }).collect();
    client.run(database, rawdoc! { "insert": collection, "documents": documents }).await;
}

async fn create(client: &Client, indexes: impl IntoIterator<Item = RawDocumentBuf>) {
    let indexes = RawArrayBuf::from_iter(indexes);
    client.run("shop", rawdoc! { "createIndexes": "orders", "indexes": indexes }).await;
}

async fn watch(server: &Mongod, data: &Path) -> Leafwatch {
    let arguments = [&*server.uri_as("mon:secret@"), "--threshold", "1", "--interval", "250ms"];
    let monitor = Leafwatch::run(&mut leafwatch(&arguments), Some(data)).await;
    monitor.watching(&server.name()).await;
    monitor
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let mut all: Vec<_> = items(list).iter().filter_map(|row| row[field].as_str()).collect();
    all.sort_unstable();
    all
}

/// By name, and without what does not define them.
async fn definitions(client: &Client) -> Vec<Value> {
    let reply = Document::try_from(client.run("shop", rawdoc! { "listIndexes": "orders" }).await).unwrap();
    let mut all = items(&json!(reply)["cursor"]["firstBatch"]).to_vec();
    all.iter_mut().for_each(|spec| _ = spec.as_object_mut().unwrap().remove("background"));
    all.sort_by_key(|spec| spec["name"].to_string());
    all
}

#[tokio::test]
async fn a_dropped_index_is_advised_as_it_was() {
    for version in ["4.2", "8.0"] {
        let server = Mongod::start(version, &["--auth", "--slowms", "0"]).await;
        let (client, data) = (server.create_users().await, tempfile::tempdir().unwrap());
        client.run("shop", rawdoc! { "create": "orders", "collation": { "locale": "fr" } }).await;
        fill(&client, "shop", "orders").await;
        let present = rawdoc! { "b": { "$exists": true } };
        let indexes = [
            rawdoc! { "key": { "a": -1 }, "name": "one \"each\"", "unique": true, "sparse": true },
            rawdoc! { "key": { "b": 1 }, "name": "b_1", "expireAfterSeconds": 60, "partialFilterExpression": present },
            rawdoc! { "key": { "e": 1 }, "name": "e_1", "unique": true, "collation": { "locale": "de", "strength": 2 } },
        ];
        create(&client, indexes).await;
        let before = definitions(&client).await;
        let secret = rawdoc! { "key": { "c": 1 }, "name": "c_1", "unique": true, "partialFilterExpression": { "e": "CANARY" } };
        create(&client, [secret]).await;
        let monitor = watch(&server, data.path()).await;
        monitor.api_until("collections", |all| all.to_string().contains("c_1")).await;

        client.run("shop", rawdoc! { "dropIndexes": "orders", "index": "*" }).await;
        for filter in [rawdoc! { "a": 7 }, rawdoc! { "b": 7 }, rawdoc! { "c": 7 }] {
            client.run("shop", rawdoc! { "find": "orders", "filter": filter }).await;
        }
        let collation = rawdoc! { "locale": "de", "strength": 2 };
        client
            .run("shop", rawdoc! { "find": "orders", "filter": { "e": "7" }, "collation": collation })
            .await;
        let restored =
            |all: &Value| each(all, "instead").iter().filter(|text| text.contains("was dropped")).count();
        let shapes = monitor.api_until("shapes", |all| restored(all) == 4).await.to_string();
        assert!(shapes.contains("unique index c_1 was dropped") && !shapes.contains("CANARY"), "{shapes}");
        for advice in items(&monitor.api("advice").await) {
            assert_eq!(advice["options"]["background"] == true, version == "4.2");
            let key: Key = serde_json::from_value(advice["key"].clone()).unwrap();
            let mut index = doc! { "name": default_name(&key) };
            index.extend(serde_json::from_value::<Document>(advice["options"].clone()).unwrap());
            index
                .insert("key", key.into_iter().map(|(field, way)| (field, way.into())).collect::<Document>());
            create(&client, [RawDocumentBuf::try_from(&index).unwrap()]).await;
        }
        assert_eq!(definitions(&client).await, before);
    }
}

#[tokio::test]
async fn advice_goes_with_its_collection() {
    for version in ["4.2", "8.0"] {
        let server = Mongod::start(version, &["--auth", "--slowms", "0"]).await;
        let (client, data) = (server.create_users().await, tempfile::tempdir().unwrap());
        let mut monitor = watch(&server, data.path()).await;
        let all = ["old.orders", "shop.dropped", "shop.kept", "shop.later", "shop.renamed", "shop.view"];
        for (database, name) in all.map(|namespace| namespace.split_once('.').unwrap()) {
            fill(&client, database, name).await;
            client.run(database, rawdoc! { "find": name, "filter": { "a": 7 } }).await;
        }
        let offered = async |monitor: &Leafwatch, left: &[&str]| {
            monitor.api_until("advice", |rows| each(rows, "namespace") == left).await;
            let is_offered = |alerts: &Value, namespace: &str| {
                let (database, name) = namespace.split_once('.').unwrap();
                let collection = format!("(\"{database}\").getCollection(\"{name}\")");
                each(alerts, "fix").iter().any(|fix| fix.contains(&collection))
            };
            let is_right =
                |alerts: &Value| all.iter().all(|own| is_offered(alerts, own) == left.contains(own));
            monitor.api_until("alerts", is_right).await;
        };
        offered(&monitor, &all).await;

        client.run("old", rawdoc! { "dropDatabase": 1 }).await;
        client.admin(rawdoc! { "renameCollection": "shop.renamed", "to": "shop.other" }).await;
        for name in ["dropped", "view"] {
            client.run("shop", rawdoc! { "drop": name }).await;
        }
        let view = rawdoc! { "create": "view", "viewOn": "kept", "pipeline": [{ "$match": { "a": 1 } }] };
        client.run("shop", view).await;
        offered(&monitor, &["shop.kept", "shop.later"]).await;

        monitor.process.terminate().await;
        client.run("shop", rawdoc! { "drop": "later" }).await;
        offered(&watch(&server, data.path()).await, &["shop.kept"]).await;
    }
}

#[tokio::test]
async fn a_time_series_with_no_index_is_not_taken_to_be_gone() {
    let server = Mongod::start("8.0", &[]).await;
    let series = rawdoc! { "create": "readings", "timeseries": { "timeField": "at" } };
    server.client().await.run("shop", series).await;
    let mut monitor = Leafwatch::start(&[&server.uri(), "--log-file", "-"]).await;
    monitor.watching(&server.name()).await;
    monitor.process.feed(&slow_line("shop.readings", 90));
    let shapes = monitor.api_until("shapes", |shapes| shapes[0]["indexes"] == json!([])).await;
    assert_eq!(shapes[0]["advice"][0]["namespace"], "shop.readings");
}

#[tokio::test]
async fn a_hint_is_remembered_and_a_hidden_index_keeps_its_row() {
    let mut server = Mongod::start("8.0", &["--auth", "--slowms", "0"]).await;
    let (client, data) = (server.create_users().await, tempfile::tempdir().unwrap());
    fill(&client, "shop", "orders").await;
    let indexes = [
        rawdoc! { "key": { "a": 1 }, "name": "by_name" },
        rawdoc! { "key": { "a": 1, "b": 1 }, "name": "by_key" },
        rawdoc! { "key": { "a": -1 }, "name": "running" },
        rawdoc! { "key": { "a": 1, "b": 1, "c": 1 }, "name": "unused" },
        rawdoc! { "key": { "d": 1 }, "name": "hidden", "hidden": true },
        rawdoc! { "key": { "a": 1, "b": 1, "c": 1, "d": 1 }, "name": "wide", "unique": true },
    ];
    create(&client, indexes).await;
    let mut monitor = watch(&server, data.path()).await;
    client.run("shop", rawdoc! { "find": "orders", "filter": { "e": "7" }, "hint": "by_name" }).await;
    let statement = rawdoc! { "q": { "e": "none" }, "limit": 0, "hint": { "a": 1, "b": 1 } };
    client.run("shop", rawdoc! { "delete": "orders", "deletes": [statement] }).await;
    let endless = rawdoc! { "find": "orders", "filter": { "$where": "sleep(1000)" }, "hint": "running" };
    let is_noted = |review: &Value| {
        review["not_judged"].to_string().contains("by_key on shop.orders, by_name on shop.orders, running on")
    };
    tokio::select! {
        _ = client.run("shop", endless) => unreachable!("it takes hours"),
        _ = monitor.api_until("indexes", is_noted) => {}
    }

    // The server forgets its counts and its log, so only what leafwatch stored tells of the hints.
    monitor.process.terminate().await;
    server.process.terminate().await;
    std::fs::remove_file(server.log_path()).unwrap();
    server.start_again("8.0", true).await;
    let review = watch(&server, data.path()).await.api_until("indexes", is_noted).await;
    assert_eq!(each(&review["indexes"], "name"), ["hidden", "unused"]);
    let orders = r#"db.getSiblingDB("shop").getCollection("orders")"#;
    assert_eq!(each(&review["indexes"], "hide_command"), [format!(r#"{orders}.hideIndex("unused")"#)]);
    assert_eq!(each(&review["indexes"], "unhide_command"), [format!(r#"{orders}.unhideIndex("hidden")"#)]);
}
