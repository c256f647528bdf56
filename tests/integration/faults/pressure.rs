//! A storm of slow lines, and a stop while everything around is stuck.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::*;

fn count(shapes: &Value) -> u64 {
    let own = items(shapes).iter().filter(|shape| shape["operation"] == "find");
    own.map(|shape| shape["count"].as_u64().unwrap()).sum()
}

/// Samples are compared with those of an instance without a storm, which a slow machine delays as much.
#[tokio::test]
async fn a_storm_counts_exactly_and_costs_no_sample() {
    let lines = 50_000 * effort();
    let (server, mut log) = (Replay::start("3.0").await, tempfile::NamedTempFile::new().unwrap());
    let calm = Leafwatch::start(&[&server.uri(), "--interval", "250ms"]).await;
    let path = log.path().to_str().unwrap();
    let stormy = Leafwatch::start(&[&server.uri(), "--interval", "250ms", "--log-file", path]).await;
    for monitor in [&calm, &stormy] {
        monitor.following(&server.name).await;
    }
    let _stalled = stormy.viewer().await;
    let (from, mut ticks) = (now(), tokio::time::interval(Duration::from_millis(20)));
    for _ in 0..lines / 1000 {
        ticks.tick().await;
        let burst: String =
            (0..20).map(|number| slow_line(&format!("shop.c{number}"), 30 + number)).collect();
        log.write_all(burst.repeat(50).as_bytes()).unwrap();
    }
    let written = now();
    let exported = async || stormy.metrics().await.sum("leafwatch_slow_operations_total", &[]);
    assert_eq!(
        eventually("every line", exported, |sum| *sum >= Some(lines as f64)).await,
        Some(lines as f64)
    );
    let to = now();
    assert_eq!(count(&stormy.api("shapes").await), lines);

    let path = format!("series?names=connections_current&from={from}&to={to}");
    let [calm_samples, samples] = [calm.api(&path).await, stormy.api(&path).await].map(|series| {
        items(&series["values"]["connections_current"]).iter().filter(|value| value.is_number()).count()
    });
    let peak = stormy.process.mebibytes("VmHWM");
    let figures = format!(
        "written in {} ms, counted {} ms later, {samples} of {calm_samples} samples, {peak:.0} MiB",
        written - from,
        to - written
    );
    println!("{figures}");
    assert!(calm_samples > 0 && samples + 1 + calm_samples / 10 >= calm_samples && peak < 200.0, "{figures}");
}

#[tokio::test]
async fn a_stop_takes_under_two_seconds_with_a_frozen_server_and_a_sink_that_hangs() {
    let (server, data) = (Mongod::start("8.0", &[]).await, tempfile::tempdir().unwrap());
    let client = server.client().await;
    client.prepare("orders").await;
    let sink = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let webhook = format!("http://{}", sink.local_addr().unwrap());
    let mut command = leafwatch(&[&server.uri(), "--set-slowms", "--webhook", &webhook]);
    let mut monitor = Leafwatch::run(&mut command, Some(data.path())).await;
    monitor.server_until(&server.name(), |state| state["slowms"] == 30).await;
    monitor.watching(&server.name()).await;
    client.slow_find("orders", 400).await;
    let _unanswered = tokio::time::timeout(PATIENCE, sink.accept()).await.unwrap().unwrap();
    client.slow_find("orders", 50).await;
    server.process.freeze().await;
    monitor.api_until("shapes", |shapes| count(shapes) == 2).await;

    monitor.process.signal("TERM");
    let asked = Instant::now();
    assert!(monitor.process.exit().await.success());
    assert!(asked.elapsed() < Duration::from_secs(2), "{:?}", asked.elapsed());
    assert!(monitor.process.stderr().contains("could not put slowms back"));

    // With the server still frozen, only the store can know them.
    let mut monitor = Leafwatch::run(&mut command, Some(data.path())).await;
    assert_eq!(count(&monitor.api("shapes").await), 2);
    server.process.signal("CONT");
    monitor.watching(&server.name()).await;
    monitor.process.terminate().await;
    assert_eq!(client.slowms().await, 100);
}
