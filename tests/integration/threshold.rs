//! The threshold really in force, and `--set-slowms`.

use bson::rawdoc;
use leafwatch::model::reply::Reply;
use serde_json::Value;

use crate::support::*;

fn set_slowms_problem(state: &Value) -> Option<&Value> {
    items(&state["features_off"]).iter().find(|off| off["feature"] == "set_slowms")
}

#[tokio::test]
async fn a_stock_server_is_left_alone_and_its_unlogged_operations_are_estimated() {
    // These have different histogram buckets.
    for version in ["4.2", "8.3"] {
        let server = Mongod::start(version, &["--slowms", "5000"]).await;
        let client = server.client().await;
        let monitor = Leafwatch::start(&[&server.uri(), "--interval", "200ms"]).await;
        let before = monitor.watching(&server.name()).await["slow_log"].clone();
        assert_eq!(before["effective_threshold_ms"], 5000);
        assert_eq!(before["blind_spots"][0]["fix"], "db.adminCommand({ profile: -1, slowms: 30 })");
        for _ in 0..10 {
            client.admin(rawdoc! { "sleep": 1, "millis": 70, "lock": "none" }).await;
        }
        let unlogged = |state: &Value| state["slow_log"]["unlogged_operations"].as_u64();
        let state = monitor.server_until(&server.name(), |state| unlogged(state) >= Some(10)).await;
        assert!(unlogged(&state) < Some(20), "{state}");
        assert_eq!(client.slowms().await, 5000);

        client.admin(rawdoc! { "profile": -1, "slowms": 30 }).await;
        monitor.server_until(&server.name(), |state| state["slow_log"]["effective_threshold_ms"] == 30).await;
    }
}

#[tokio::test]
async fn set_slowms_survives_a_restart_of_either_side_and_puts_the_old_value_back() {
    let mut server = Mongod::start("6.0", &["--slowms", "120"]).await;
    let data_dir = tempfile::tempdir().unwrap();
    let start =
        async |uri: &str| Leafwatch::run(&mut leafwatch(&[uri, "--set-slowms"]), Some(data_dir.path())).await;
    let mut monitor = start(&server.uri()).await;
    monitor.server_until(&server.name(), |state| state["slowms"] == 30).await;

    server.process.kill();
    server.start_again("6.0", false).await;
    let client = server.client().await;
    eventually("slowms to be lowered again", async || client.slowms().await, |slowms| *slowms == 30).await;

    monitor.process.kill();
    let mut monitor = start(&server.uri()).await;
    monitor.watching(&server.name()).await;
    assert!(monitor.process.terminate().await.success());
    assert_eq!(client.slowms().await, 120);
    assert_eq!(client.admin(rawdoc! { "profile": -1 }).await.integer("was"), Some(0));
}

#[tokio::test]
async fn set_slowms_never_raises_and_spares_a_profiler() {
    let server = Mongod::start("4.2", &["--slowms", "10"]).await;
    let client = server.client().await;
    let mut monitor = Leafwatch::start(&[&server.uri(), "--set-slowms"]).await;
    assert_eq!(monitor.watching(&server.name()).await["slowms"], 10);
    monitor.process.terminate().await;
    assert_eq!(client.slowms().await, 10);

    client.prepare("orders").await;
    client.run("shop", rawdoc! { "profile": 1, "slowms": 100 }).await;
    let monitor = Leafwatch::start(&[&server.uri(), "--set-slowms"]).await;
    let state = monitor.server_until(&server.name(), |state| set_slowms_problem(state).is_some()).await;
    assert!(set_slowms_problem(&state).unwrap()["reason"].as_str().unwrap().contains("profiler of shop"));
    assert_eq!(client.slowms().await, 100);
}

#[tokio::test]
async fn set_slowms_needs_enable_profiler_on_any_one_database() {
    let server = Mongod::start("8.0", &["--auth"]).await;
    let root = server.create_users().await;
    let arguments = [&server.uri_as("mon:secret@"), "--set-slowms"];
    let monitor = Leafwatch::start(&arguments).await;
    let state = monitor.server_until(&server.name(), |state| set_slowms_problem(state).is_some()).await;
    assert!(set_slowms_problem(&state).unwrap()["fix"].as_str().unwrap().contains("enableProfiler"));
    assert_eq!((root.slowms().await, &state["up"]), (100, &true.into()));
    drop(monitor);

    root.admin(rawdoc! { "grantRolesToUser": "mon", "roles": [{ "role": "dbAdmin", "db": "nowhere" }] })
        .await;
    let mut monitor = Leafwatch::start(&arguments).await;
    monitor.server_until(&server.name(), |state| state["slowms"] == 30).await;
    // A value that someone sets meanwhile is theirs, and stays.
    root.admin(rawdoc! { "profile": -1, "slowms": 55 }).await;
    monitor.process.terminate().await;
    assert_eq!(root.slowms().await, 55);
    let databases = root.admin(rawdoc! { "listDatabases": 1 }).await;
    assert!(databases.documents("databases").all(|database| database.text("name") != Some("nowhere")));
}

#[tokio::test]
async fn after_a_kill_a_run_without_the_flag_puts_the_old_value_back() {
    let server = Mongod::start("8.0", &["--slowms", "120"]).await;
    let (client, data_dir) = (server.client().await, tempfile::tempdir().unwrap());
    for (set_meanwhile, expected) in [(None, 120), (Some(55), 55)] {
        let mut killed =
            Leafwatch::run(&mut leafwatch(&[&server.uri(), "--set-slowms"]), Some(data_dir.path())).await;
        killed.server_until(&server.name(), |state| state["slowms"] == 30).await;
        killed.process.kill();
        if let Some(slowms) = set_meanwhile {
            client.admin(rawdoc! { "profile": -1, "slowms": slowms }).await;
        }
        let monitor = Leafwatch::run(&mut leafwatch(&[&server.uri()]), Some(data_dir.path())).await;
        let notice = format!("An earlier run with --set-slowms left slowms at 30. It is {expected} now.");
        eventually("the notice", async || monitor.process.stderr(), |text| text.contains(&notice)).await;
        assert_eq!(client.slowms().await, expected);
    }
}

/// The replies have the fields that Percona Server's `profile_common.cpp` gives them.
#[tokio::test]
async fn set_slowms_spares_a_percona_profiler_with_a_rate_limit() {
    for (level, mode, rate_limit, is_spared) in
        [(2, "off", 20, true), (0, "all", 20, true), (2, "all", 1, false), (0, "off", 20, false)]
    {
        let server = Replay::start("3.0").await;
        server.always("isMaster", rawdoc! { "ismaster": true, "maxWireVersion": 8, "ok": 1.0 });
        server.always("aggregate", rawdoc! { "cursor": { "firstBatch": [] }, "ok": 1.0 });
        server.always("listDatabases", rawdoc! { "databases": [{ "name": "shop" }], "ok": 1.0 });
        server.always(
            "getCmdLineOpts",
            rawdoc! { "parsed": { "operationProfiling": { "mode": mode } }, "ok": 1.0 },
        );
        server.on("profile", move |request| {
            assert!(!is_spared || request.at("slowms").is_none());
            Some(rawdoc! { "was": level, "slowms": 100, "ratelimit": rate_limit, "sampleRate": 1.0, "ok": 1.0 })
        });
        let monitor = Leafwatch::start(&[&server.uri(), "--set-slowms"]).await;
        let state = monitor.server_until(&server.name, |state| state["slowms"].is_number()).await;
        let reason = set_slowms_problem(&state).and_then(|problem| problem["reason"].as_str());
        assert_eq!(
            reason.is_some_and(|reason| reason.contains("level 2 with a rateLimit")),
            is_spared,
            "{state}"
        );
        assert_eq!(state["slowms"], if is_spared { 100 } else { 30 });
    }
}
