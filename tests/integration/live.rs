//! The main job, end to end, on real servers.

use bson::rawdoc;
use serde_json::{Value, json};

use crate::support::*;

const COMMON_SERIES: [&str; 7] = [
    "memory_resident_bytes",
    "connections_current",
    "queries_per_second",
    "updates_per_second",
    "commands_per_second",
    "requests_per_second",
    "queued_operations",
];

/// With auth, the user has only clusterMonitor, and the password comes from a variable.
async fn watches(version: &str, with_auth: bool, source: &str) {
    let server =
        Mongod::start(version, if with_auth { &["--slowms", "30", "--auth"] } else { &["--slowms", "30"] })
            .await;
    let client = if with_auth { server.create_users().await } else { server.client().await };
    for collection in ["earlier", "orders"] {
        client.prepare(collection).await;
    }
    client.slow_find("earlier", 40).await;

    let uri = server.uri_as(if with_auth { "mon@" } else { "" });
    let mut command = leafwatch(&[&uri, "--log-source", if source == "file" { "auto" } else { source }]);
    let monitor = Leafwatch::run(command.env("LEAFWATCH_PASSWORD", "secret"), None).await;
    let state = monitor.watching(&server.name()).await;
    assert!(state["version"].as_str().unwrap().starts_with(version));
    assert_eq!(
        (&state["up"], &state["role"], &state["slowms"]),
        (&json!(true), &json!("standalone"), &json!(30))
    );
    assert_eq!(state["slow_log"]["source"]["kind"], source);
    let modern = [
        "lock_wait_percent",
        "cache_used_bytes",
        "read_tickets_total",
        "documents_scanned_per_second",
        "cursors_open",
    ];
    for series in COMMON_SERIES.iter().chain(&modern) {
        assert!(state["latest"][series].is_number(), "{series} in {state}");
    }
    assert!(state["latest"]["lock_percent"].is_null());
    monitor.api_until("slow-operations", |found| on(found, "shop.earlier", "find").len() == 1).await;

    let mut viewer = monitor.viewer().await;
    assert_eq!(viewer.next().await["type"], "snapshot");
    client.slow_find("orders", 60).await;
    let frame = viewer
        .until("slow_operations", |frame| !on(&frame["operations"], "shop.orders", "find").is_empty())
        .await;
    let found = on(&frame["operations"], "shop.orders", "find")[0];
    assert!(found["duration_ms"].as_u64().unwrap() >= 60);
    assert_eq!((&found["shape"], &found["application"]), (&json!("{ email: ?, $where: ? }"), &json!("shop")));
    viewer.until("alert", |frame| frame["alert"]["shape_id"] == found["shape_id"]).await;
    viewer.until("sample", |frame| frame["values"]["connections_current"].is_number()).await;

    // Logged as a statement and as a command, and counted once.
    let update = rawdoc! { "q": { "$where": "sleep(200) || true" }, "u": { "$set": { "note": "CANARY" } } };
    client.run("shop", rawdoc! { "update": "orders", "updates": [update] }).await;
    client.slow_find("orders", 45).await;
    let shapes = monitor
        .api_until("shapes", |shapes| {
            on(shapes, "shop.orders", "find").iter().any(|shape| shape["count"] == 2)
        })
        .await;
    assert_eq!(on(&shapes, "shop.orders", "update")[0]["count"], 1);

    let metrics = monitor.metrics().await;
    let counted = |namespace| {
        metrics.sum("leafwatch_slow_operations_total", &[("namespace", namespace), ("operation", "find")])
    };
    assert_eq!((counted("shop.orders"), counted("shop.earlier")), (Some(2.0), None));
    assert_eq!(metrics.sum("mongodb_up", &[("server", &server.name())]), Some(1.0));
    assert_eq!(metrics.sum("leafwatch_log_lines_missed_total", &[]), Some(0.0));

    let alerts = monitor.text("/api/v1/alerts").await;
    assert!(alerts.contains("shop.orders") && !alerts.contains("shop.earlier"), "{alerts}");
    let stdout =
        eventually("an alert line", async || monitor.process.stdout(), |lines| lines.contains("shop.orders"))
            .await;
    let outputs = [
        shapes.to_string(),
        frame.to_string(),
        monitor.text("/metrics").await,
        alerts,
        stdout,
        monitor.process.stderr(),
    ];
    assert!(outputs.iter().all(|output| !output.contains("CANARY") && !output.contains("secret")));
    let state = monitor.watching(&server.name()).await;
    assert!(has_all_features(&state), "{state}");
    assert_eq!(client.slowms().await, 30);
}

macro_rules! versions {
    ($($name:ident: $version:literal, $auth:literal, $source:literal;)*) => {$(
        #[tokio::test]
        async fn $name() {
            watches($version, $auth, $source).await;
        }
    )*};
}

versions! {
    watches_4_2_by_file: "4.2", false, "file";
    watches_4_2_with_auth_by_getlog: "4.2", true, "getlog";
    watches_6_0_with_auth_by_file: "6.0", true, "file";
    watches_6_0_by_getlog: "6.0", false, "getlog";
    watches_8_0_by_file: "8.0", false, "file";
    watches_8_0_with_auth_by_getlog: "8.0", true, "getlog";
    watches_8_3_with_auth_by_file: "8.3", true, "file";
    watches_8_3_by_getlog: "8.3", false, "getlog";
}

#[tokio::test]
async fn a_server_that_is_not_yet_up_then_dies_and_is_upgraded() {
    let mut server = Mongod::start("4.2", &[]).await;
    server.process.kill();
    let monitor = Leafwatch::start(&[&server.uri(), "--interval", "200ms"]).await;
    let name = server.name();
    let down = monitor.server_until(&name, |state| state["health"] == "down").await;
    assert!(
        down["up"] == false && down["version"].is_null() && down["latest"]["connections_current"].is_null()
    );
    assert_eq!(monitor.metrics().await.sum("mongodb_up", &[("cluster_role", "mongod")]), Some(0.0));

    for version in ["4.2", "8.0"] {
        server.start_again(version, false).await;
        monitor
            .server_until(&name, |state| {
                state["up"] == true && state["version"].as_str().unwrap().starts_with(version)
            })
            .await;
        monitor.watching(&name).await;
        let client = server.client().await;
        let collection = format!("on_{}", &version[..1]);
        client.prepare(&collection).await;
        client.slow_find(&collection, 120).await;
        monitor
            .api_until("slow-operations", |found| {
                !on(found, &format!("shop.{collection}"), "find").is_empty()
            })
            .await;
        server.process.kill();
        monitor
            .server_until(&name, |state| {
                state["up"] == false && state["latest"]["connections_current"].is_null()
            })
            .await;
        assert_eq!(monitor.metrics().await.sum("mongodb_connections", &[]), None);
    }

    assert_eq!(on(&monitor.api("slow-operations").await, "shop.on_4", "find").len(), 1);
    let series = monitor.api("series?names=connections_current,commands_per_second").await;
    let connections = items(&series["values"]["connections_current"]);
    assert_eq!(
        connections
            .chunk_by(|left, right| left.is_null() == right.is_null())
            .filter(|run| !run[0].is_null())
            .count(),
        2
    );
    assert!(connections.iter().all(|value| *value != 0.0));
    assert!(
        items(&series["values"]["commands_per_second"])
            .iter()
            .filter_map(Value::as_f64)
            .all(|rate| (0.0..2000.0).contains(&rate))
    );
}

#[tokio::test]
async fn follows_the_servers_own_rotation() {
    let server = Mongod::start("8.0", &[]).await;
    let client = server.client().await;
    client.prepare("orders").await;
    let monitor = Leafwatch::start(&[&server.uri()]).await;
    monitor.watching(&server.name()).await;
    client.slow_find("orders", 110).await;
    client.admin(rawdoc! { "logRotate": 1 }).await;
    client.slow_find("orders", 110).await;
    monitor.api_until("slow-operations", |found| on(found, "shop.orders", "find").len() == 2).await;
    // As logrotate's copytruncate does.
    std::fs::File::create(server.log_path()).unwrap();
    client.slow_find("orders", 110).await;
    monitor.api_until("slow-operations", |found| on(found, "shop.orders", "find").len() == 3).await;
}

#[tokio::test]
async fn a_file_at_the_servers_path_that_is_not_its_log_is_not_read() {
    let server = Mongod::start("6.0", &[]).await;
    std::fs::rename(server.log_path(), server.folder.path().join("moved.log")).unwrap();
    std::fs::write(server.log_path(), slow_line("other.tenant", 500)).unwrap();
    let monitor = Leafwatch::start(&[&server.uri()]).await;
    assert_eq!(monitor.watching(&server.name()).await["slow_log"]["source"]["kind"], "getlog");
    assert!(on(&monitor.api("slow-operations").await, "other.tenant", "find").is_empty());
}

#[tokio::test]
async fn lines_that_the_getlog_ring_lost_are_counted() {
    let server = Mongod::start("6.0", &["--slowms", "0"]).await;
    let client = server.client().await;
    let monitor = Leafwatch::start(&[&server.uri(), "--log-source", "getlog", "--threshold", "0"]).await;
    monitor.watching(&server.name()).await;
    monitor.process.signal("STOP");
    for _ in 0..1500 {
        client.run("shop", rawdoc! { "find": "orders" }).await;
    }
    monitor.process.signal("CONT");
    let counts = async || {
        let metrics = monitor.metrics().await;
        let read = metrics.sum("leafwatch_slow_operations_total", &[("namespace", "shop.orders")]);
        (read.unwrap_or(0.0), metrics.sum("leafwatch_log_lines_missed_total", &[]).unwrap())
    };
    let (read, missed) = eventually("the burst", counts, |(read, missed)| read + missed >= 1500.0).await;
    // Lines of other kinds were lost too, but only a few.
    assert!(missed >= 477.0 && read + missed < 1600.0, "{read} read, {missed} missed");
}

#[tokio::test]
async fn standard_input_is_read_while_the_server_is_down() {
    let mut monitor = Leafwatch::start(&[&format!("127.0.0.1:{}", free_port()), "--log-file", "-"]).await;
    let mut viewer = monitor.viewer().await;
    let lines = [("shop.fast", 29), ("shop.slow", 30)]
        .map(|(namespace, millis)| format!("mongo-1  | {}", slow_line(namespace, millis)));
    monitor.process.feed(&lines.concat());
    let frame = viewer.until("slow_operations", |_| true).await;
    assert_eq!(frame["operations"][0]["namespace"], "shop.slow");
}

#[tokio::test]
async fn a_real_prometheus_scrapes_it_without_a_command_to_the_server() {
    let server = Mongod::start("8.0", &[]).await;
    let client = server.client().await;
    client.prepare("orders").await;
    let monitor = Leafwatch::start(&[&server.uri()]).await;
    let prometheus = Prometheus::start(
        json!({ "scrape_configs": [{ "job_name": "mongodb", "static_configs": [{ "targets": [monitor.address] }] }] }),
    );
    monitor.watching(&server.name()).await;
    client.slow_find("orders", 110).await;
    let slow = format!(
        r#"leafwatch_slow_operations_total{{server="{}",namespace="shop.orders",operation="find"}}"#,
        server.name()
    );
    for query in [
        "mongodb_up == 1",
        "rate(mongodb_op_counters_total{type='command'}[10s]) > 0",
        &format!("{slow} == 1"),
    ] {
        prometheus.query_until(query, |result| result.len() == 1).await;
    }

    let idle = Leafwatch::start(&[&server.uri(), "--interval", "5m"]).await;
    drop((monitor, prometheus));
    idle.server_until(&server.name(), |state| state["up"] == true).await;
    let statuses = async || {
        use leafwatch::model::reply::Reply;
        client
            .admin(rawdoc! { "serverStatus": 1 })
            .await
            .integer("metrics/commands/serverStatus/total")
            .unwrap()
    };
    let before = statuses().await;
    for _ in 0..20 {
        assert_eq!(idle.metrics().await.sum("mongodb_up", &[]), Some(1.0));
    }
    assert_eq!(statuses().await, before + 1);
}
