//! Our own clock is wrong, and the server's is right.

use super::*;

/// The process's wall clock is off by what the file says, such as `+45d`, from moment to moment.
fn with_clock<'a>(command: &'a mut Command, file: &Path) -> &'a mut Command {
    let library =
        Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output().unwrap();
    command
        .env("LD_PRELOAD", String::from_utf8(library.stdout).unwrap().trim())
        .env("FAKETIME_TIMESTAMP_FILE", file)
        .envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1"), ("NO_FAKE_STAT", "1")])
}

fn set_clock(file: &Path, offset: &str) {
    leafwatch::system::whole_file::replace(file, offset.as_bytes()).unwrap();
}

#[tokio::test]
async fn a_wrong_clock_deletes_nothing_and_holds_back_no_alert() {
    let (mut server, folder) = (Mongod::start("8.0", &[]).await, tempfile::tempdir().unwrap());
    let (name, uri) = (server.name(), server.uri());
    let (data, clock) = (folder.path().join("data"), folder.path().join("clock"));
    let start = async |offset: &str| {
        set_clock(&clock, offset);
        let monitor = Leafwatch::run(with_clock(&mut leafwatch(&[&uri]), &clock), Some(&data)).await;
        monitor.watching(&name).await;
        monitor
    };
    let silence = async |monitor: &Leafwatch, duration: &str| {
        let body = serde_json::json!({ "shape_id": "00000000000000ab", "duration": duration });
        let request = monitor.http.post(format!("http://{}/api/v1/silences", monitor.address)).json(&body);
        assert_eq!(request.send().await.unwrap().status(), 201);
    };

    let mut monitor = start("+0").await;
    let client = server.client().await;
    client.prepare("orders").await;
    client.slow_find("orders", 150).await;
    monitor.api_until("shapes", |shapes| totals(shapes, "shop.orders").0 == 1).await;
    silence(&monitor, "2h").await;
    monitor.process.terminate().await;
    settle(&data).await;

    let mut monitor = start("+45d").await;
    assert!(monitor.api("servers").await[0]["clock_skew_seconds"].as_i64() < Some(-44 * 86_400));
    saved(&monitor).await;
    silence(&monitor, "1s").await;
    monitor.process.terminate().await;

    let monitor = start("+0").await;
    assert_eq!(on(&monitor.api("slow-operations").await, "shop.orders", "find").len(), 1);
    assert_eq!(monitor.api("series").await["step_ms"], Value::Null);
    assert_eq!(items(&monitor.api("silences").await).len(), 2);
    assert!(items(&monitor.api("alerts?from=0").await).iter().all(|alert| alert["rule"] != "restarted"));

    server.process.kill();
    let has_down = |state: &'static str| {
        move |alerts: &Value| {
            items(alerts).iter().any(|one| one["rule"] == "server_down" && one["state"] == state)
        }
    };
    monitor.api_until("alerts", has_down("pending")).await;
    set_clock(&clock, "-10m");
    monitor.api_until("alerts", has_down("firing")).await;
}
