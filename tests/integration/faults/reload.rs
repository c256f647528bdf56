//! SIGHUP.

use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn a_reload_takes_a_good_config_and_keeps_the_old_one_otherwise() {
    let server = Mongod::start("6.0", &["--slowms", "30"]).await;
    let client = server.client().await;
    let [leaving, joining] = [Replay::start("2.2").await, Replay::start("3.0").await];
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |first_line: &str, other: &Replay| {
        std::fs::write(&file, format!("{first_line}\nservers = ['{}', '{}']\n", server.uri(), other.uri()))
            .unwrap();
    };
    write("threshold = '1h'", &leaving);
    let monitor = Leafwatch::start(&["--config", file.path().to_str().unwrap()]).await;
    let since = monitor.watching(&server.name()).await["since"].clone();
    let mut viewer = monitor.viewer().await;
    let lists = |servers: &Value, name: &str| items(servers).iter().any(|server| server["name"] == name);

    for (first_line, words) in
        [("treshold = 50", "line 1"), ("interval = '5s'", "a change of interval needs a restart")]
    {
        write(first_line, &joining);
        monitor.process.signal("HUP");
        eventually(words, async || monitor.process.stderr(), |log| log.contains(words)).await;
        let servers = monitor.api("servers").await;
        assert!(lists(&servers, &leaving.name) && !lists(&servers, &joining.name));
    }

    write("threshold = 50", &joining);
    monitor.process.signal("HUP");
    monitor
        .api_until("servers", |servers| lists(servers, &joining.name) && !lists(servers, &leaving.name))
        .await;
    client.prepare("orders").await;
    client.slow_find("orders", 60).await;
    viewer
        .until("slow_operations", |frame| {
            items(&frame["operations"]).iter().any(|found| found["namespace"] == "shop.orders")
        })
        .await;
    let state =
        monitor.server_until(&server.name(), |state| state["slow_log"]["effective_threshold_ms"] == 50).await;
    assert_eq!(state["since"], since);

    // New options restart every watcher, and what was read before is not read again.
    write("threshold = 50\nlog_source = 'getlog'", &joining);
    monitor.process.signal("HUP");
    monitor.server_until(&server.name(), |state| state["slow_log"]["source"]["kind"] == "getlog").await;
    client.slow_find("orders", 60).await;
    let finds = |found: &Value| on(found, "shop.orders", "find").len();
    assert_eq!(finds(&monitor.api_until("slow-operations", |found| finds(found) >= 2).await), 2);
}
