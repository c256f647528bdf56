//! One source's trouble is not another's.

use std::io::Write;
use std::time::Duration;

use bson::rawdoc;
use serde_json::Value;

use crate::support::*;

fn count(shapes: &Value, namespace: &str, operation: &str) -> u64 {
    on(shapes, namespace, operation).iter().map(|shape| shape["count"].as_u64().unwrap()).sum()
}

#[tokio::test]
async fn a_slow_server_status_stops_nothing_else_and_blames_no_lock() {
    let server = Mongod::start("8.0", &[]).await;
    let (client, name) = (server.client().await, server.name());
    client.prepare("orders").await;
    let fail = |mode: &str| {
        let data = rawdoc! { "failCommands": ["serverStatus"], "blockConnection": true, "blockTimeMS": 7000 };
        client.admin(rawdoc! { "configureFailPoint": "failCommand", "mode": mode, "data": data })
    };
    let monitor = Leafwatch::start(&[&name, "--log-source", "getlog"]).await;
    let since = monitor.watching(&name).await["since"].clone();
    fail("alwaysOn").await;
    monitor.server_until(&name, |state| state["features_off"][0]["feature"] == "samples").await;

    let is_listed = |all: &Value| !on(&all[0]["operations"], "shop.orders", "find").is_empty();
    tokio::join!(client.slow_find("orders", 5000), monitor.api_until("current-operations", is_listed));
    monitor.api_until("shapes", |shapes| count(shapes, "shop.orders", "find") == 1).await;
    let slowed = now();
    monitor.server_until(&name, |state| state["sampled"].as_i64() > Some(slowed)).await;
    fail("off").await;
    let state = monitor.server_until(&name, has_all_features).await;
    assert_eq!(
        (&state["since"], &state["clock_skew_seconds"]),
        (&since, &0.into()),
        "it was never anything but up"
    );
    assert!(items(&monitor.api("alerts").await).iter().all(|alert| alert["rule"] == "slow_query"));
}

#[tokio::test]
async fn a_wait_that_a_sample_caught_hides_no_line_from_getlog() {
    let server = Mongod::start("8.0", &["--logRotate", "reopen"]).await;
    let (client, blocker, name) = (server.client().await, server.client().await, server.name());
    client.prepare("orders").await;
    let monitor = Leafwatch::start(&[&name, "--interval", "200ms"]).await;
    assert_eq!(monitor.watching(&name).await["slow_log"]["source"]["kind"], "file");
    // The server writes on into a file that no longer has a name.
    let stranger = server.log_path().with_extension("new");
    std::fs::write(&stranger, "not this server's\n")
        .and_then(|()| std::fs::rename(stranger, server.log_path()))
        .unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;

    let mut finds = 0;
    let mut find = async || {
        client.slow_find("orders", 110).await;
        finds += 1;
        monitor.api("servers").await[0]["slow_log"]["source"]["kind"].clone()
    };
    for _ in 0..3 {
        find().await;
    }
    blocker.admin(rawdoc! { "fsync": 1, "lock": true }).await;
    let update =
        rawdoc! { "update": "orders", "updates": [{ "q": { "_id": 1 }, "u": { "$set": { "a": 1 } } }] };
    tokio::join!(client.run("shop", update), async {
        monitor
            .api_until("current-operations", |all| all[0]["blockages"][0]["blocked_ms"].as_u64() > Some(300))
            .await;
        blocker.admin(rawdoc! { "fsyncUnlock": 1 }).await
    });
    monitor.api_until("shapes", |shapes| count(shapes, "shop.orders", "update") == 1).await;
    eventually("getLog to take over", &mut find, |kind| kind == "getlog").await;
    client.prepare("last").await;
    client.slow_find("last", 110).await;
    let shapes = monitor.api_until("shapes", |shapes| count(shapes, "shop.last", "find") == 1).await;
    assert_eq!([count(&shapes, "shop.orders", "find"), count(&shapes, "shop.orders", "update")], [finds, 1]);
}

#[tokio::test]
async fn a_pipe_has_one_reader_through_every_reload() {
    let (server, folder) = (Replay::start("3.0").await, tempfile::tempdir().unwrap());
    let (pipe, config) = (folder.path().join("pipe"), folder.path().join("leafwatch.toml"));
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let configure = |reload: usize| {
        let uri = format!("{}/?directConnection={}", server.uri(), reload.is_multiple_of(2));
        std::fs::write(&config, format!("servers = [{{ uri = '{uri}', log_file = {pipe:?} }}]")).unwrap();
    };
    configure(0);
    let monitor = Leafwatch::start(&["--config", config.to_str().unwrap()]).await;
    monitor.following(&server.name).await;
    let mut writer = std::fs::File::options().write(true).open(&pipe).unwrap();
    for reload in 1..=3 {
        configure(reload);
        monitor.process.signal("HUP");
        // In halves, and on through the reload.
        for _ in 0..40 {
            let line = slow_line("shop.orders", 100);
            for half in [&line[..100], &line[100..]] {
                writer.write_all(half.as_bytes()).unwrap();
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        eventually(
            "the reload",
            async || monitor.process.stderr().matches("is reloaded").count(),
            |seen| *seen == reload,
        )
        .await;
    }
    writer.write_all(slow_line("shop.last", 100).as_bytes()).unwrap();
    let shapes = monitor.api_until("shapes", |shapes| count(shapes, "shop.last", "find") == 1).await;
    assert_eq!(count(&shapes, "shop.orders", "find"), 120);
}
