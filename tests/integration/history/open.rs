//! `leafwatch open`: a data folder with no server.

use std::collections::BTreeMap;

use bson::{RawArrayBuf, rawdoc};
use serde_json::json;

use super::*;

pub async fn open(data: &Path) -> Leafwatch {
    Leafwatch::run(leafwatch(&["open"]).arg(data), None).await
}

pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    files.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn a_store_gives_the_monitors_answers_while_it_runs_and_after_it_is_killed() {
    let (mut server, data) = (Mongod::start("8.0", &["--slowms", "2"]).await, tempfile::tempdir().unwrap());
    let (client, name, uri) = (server.client().await, server.name(), server.uri());
    let documents: RawArrayBuf = (0..30_000).map(|sku| rawdoc! { "sku": sku }).collect();
    client.run("shop", rawdoc! { "insert": "orders", "documents": documents }).await;
    let start = async || {
        let arguments = [&uri, "--threshold", "2", "--interval", "200ms"];
        let monitor = Leafwatch::run(&mut leafwatch(&arguments), Some(data.path())).await;
        monitor.watching(&name).await;
        monitor
    };
    let find = |shapes: &Value| on(shapes, "shop.orders", "find").pop().cloned().unwrap_or_default();
    let mut monitor = start().await;
    client.run("shop", rawdoc! { "find": "orders", "filter": { "sku": 7 } }).await;
    monitor.api_until("alerts", |alerts| items(alerts).iter().any(|alert| alert["fix"].is_string())).await;
    let index = rawdoc! { "key": { "sku": 1 }, "name": "sku_1" };
    client.run("shop", rawdoc! { "createIndexes": "orders", "indexes": [index] }).await;
    monitor.api_until("shapes", |shapes| find(shapes)["fixed_by"]["index"] == "sku_1").await;

    // The server forgets when its indexes were built, and leafwatch must not.
    server.process.terminate().await;
    server.start_again("8.0", true).await;
    monitor.process.terminate().await;
    let (restarted, mut monitor) = (now(), start().await);
    monitor
        .api_until("collections", |all| all[0]["collections"][0]["measured"].as_i64() > Some(restarted))
        .await;
    let shape = find(&monitor.api("shapes").await);
    assert_eq!((&shape["fixed_by"]["index"], &shape["instead"]), (&json!("sku_1"), &Value::Null));

    let range = format!("from=0&to={}", now());
    saved(&monitor).await;
    let paths = ["series", "advice", "events", &format!("shapes/{}", shape["id"].as_str().unwrap())]
        .map(|path| format!("{path}?{range}"));
    let mut expected = Vec::new();
    for path in
        paths.into_iter().chain(["indexes".to_owned(), format!("slow-operations?{range}&internal=false")])
    {
        expected.push((monitor.api(&path).await, path));
    }
    let check = async |opened: &Leafwatch| {
        for (answer, path) in &expected {
            let without_trend =
                |mut answer: Value| answer.get_mut("summary").map(Value::take).unwrap_or(answer);
            assert_eq!(without_trend(opened.api(path).await), without_trend(answer.clone()), "{path}");
        }
        assert_eq!(opened.api("collections").await[0]["collections"][0]["documents"], 30_000.0);
        assert!(
            items(&opened.api("alerts?from=0").await).iter().any(|alert| alert["shape_id"] == shape["id"])
        );
    };
    check(&open(data.path()).await).await;

    monitor.process.kill();
    server.process.kill();
    let (before, scratch) = (contents(data.path()), tempfile::tempdir().unwrap());
    let mut opened =
        Leafwatch::run(leafwatch(&["open"]).arg(data.path()).env("TMPDIR", scratch.path()), None).await;
    check(&opened).await;
    let snapshot = opened.viewer().await.next().await;
    assert_eq!((&snapshot["time"], &snapshot["threshold_ms"]), (&snapshot["recording"]["to"], &json!(2)));
    assert_eq!(snapshot["servers"][0]["sampled"], snapshot["time"]);
    for path in [
        "/",
        "/metrics",
        "/chart.png?names=queries_per_second",
        "/api/v1/current-operations",
        "/api/v1/scatter",
    ] {
        assert_eq!(opened.get(path).send().await.unwrap().status(), 200, "{path}");
    }
    let silence = opened.http.post(format!("http://{}/api/v1/silences", opened.address));
    assert_eq!(
        silence.json(&json!({ "server": name, "duration": "1h" })).send().await.unwrap().status(),
        403
    );
    assert!(opened.process.terminate().await.success());
    assert!(contents(data.path()) == before && contents(scratch.path()).is_empty());
}

#[tokio::test]
async fn what_is_no_store_is_refused_by_its_own_name() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = async |path: &Path| {
        let (code, _, error) =
            Process::finish(leafwatch(&["open", "--listen", "127.0.0.1:0"]).arg(path)).await;
        assert!(error.contains(path.to_str().unwrap()), "{error}");
        (code, error)
    };
    assert!(matches!(refusal(folder.path()).await, (2, error) if error.contains("--data-dir")));
    let file = folder.path().join("leafwatch.db");
    std::fs::write(&file, "text ".repeat(100)).unwrap();
    assert!(matches!(refusal(&file).await, (1, error) if error.contains("is no store")));
    std::fs::write(&file, "").unwrap();
    assert!(matches!(refusal(folder.path()).await, (1, error) if error.contains("holds no samples")));
}
