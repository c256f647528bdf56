//! Each slow operation counts once, whenever leafwatch stops and whatever happens to the log meanwhile.

use std::io::Write;
use std::time::{Duration, Instant};

use super::*;

#[tokio::test]
async fn kills_at_random_moments_lose_nothing_and_double_nothing() {
    let (site, mut random) = (Site::new().await, fastrand::Rng::with_seed(7));
    let (mut count, mut total_ms) = (0, 0);
    let mut lines = |how_many: u64| {
        let durations = (count..count + how_many).map(|number| 30 + number % 997);
        (count, total_ms) = (count + how_many, total_ms + durations.clone().sum::<u64>());
        durations.map(|millis| slow_line("shop.orders", millis)).collect::<String>()
    };
    let mut first = site.start().await;
    first.watching(&site.server.name).await;
    saved(&first).await;
    first.process.kill();
    for round in 0..12 {
        let mut monitor = site.start().await;
        let until = Instant::now() + Duration::from_millis(random.u64(..1500));
        while Instant::now() < until {
            site.write(&lines(random.u64(1..30)));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // It dies with half a line read.
        let torn = lines(1);
        site.write(&torn[..100]);
        tokio::time::sleep(Duration::from_millis(random.u64(..30))).await;
        monitor.process.kill();
        site.write(&torn[100..]);
        site.write(&lines(20));
        if round % 3 == 0 {
            std::fs::rename(
                site.log(),
                site.log().with_added_extension(format!("2026-01-01T00-00-{round:02}")),
            )
            .unwrap();
            site.write(&lines(5));
        }
        if round % 5 == 4 {
            settle(&site.data()).await;
        }
    }
    site.write(&slow_line("shop.last", 50));
    let monitor = site.start().await;
    let shapes = monitor.api_until("shapes", |shapes| totals(shapes, "shop.last").0 == 1).await;
    assert_eq!(totals(&shapes, "shop.orders"), (count, total_ms));
    assert_eq!(monitor.api("servers").await[0]["slow_log"]["missed_lines"], 0);
}

#[tokio::test]
async fn a_command_logged_after_a_restart_does_not_count_its_statement_again() {
    let site = Site::new().await;
    let line = |namespace: &str, kind: &str, command: Value| {
        let attributes =
            serde_json::json!({ "type": kind, "ns": namespace, "command": command, "durationMillis": 5000 });
        let whole = slow_line("shop.orders", 1);
        format!("{}\"attr\":{attributes}}}\n", whole.split_once("\"attr\":").unwrap().0)
    };
    let statement = line("shop.orders", "update", serde_json::json!({ "q": { "a": 1 }, "u": { "b": 1 } }));
    let command = line("shop.$cmd", "command", serde_json::json!({ "update": "orders", "$db": "shop" }));
    site.write(&statement);
    let mut monitor = site.start().await;
    monitor.api_until("shapes", |shapes| totals(shapes, "shop.orders").0 == 1).await;
    monitor.process.terminate().await;
    site.write(&(command + &slow_line("shop.last", 50)));
    let shapes = site.start().await.api_until("shapes", |shapes| totals(shapes, "shop.last").0 == 1).await;
    assert_eq!(totals(&shapes, "shop.orders"), (1, 5000));
}

#[tokio::test]
async fn a_pipe_that_repeats_itself_counts_once() {
    let site = Site::new().await;
    let twice_at_one_time = slow_line("shop.orders", 40).repeat(2);
    for (input, expected) in [(twice_at_one_time.clone(), 2), (twice_at_one_time.repeat(2), 4)] {
        let mut monitor =
            Leafwatch::run(&mut leafwatch(&[&site.server.uri(), "--log-file", "-"]), Some(&site.data()))
                .await;
        monitor.process.child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        eventually(
            "the end of the input",
            async || monitor.process.stderr(),
            |text| text.contains("input has ended"),
        )
        .await;
        assert_eq!(totals(&monitor.api("shapes").await, "shop.orders").0, expected);
        monitor.process.terminate().await;
    }
}

/// Each run reads the log in the way that `sources` gives.
async fn operations_while_down_arrive_once(sources: [&str; 3]) {
    let (server, data) = (Mongod::start("8.0", &["--slowms", "30"]).await, tempfile::tempdir().unwrap());
    let client = server.client().await;
    client.prepare("down").await;
    client.prepare("up").await;
    for (run, source) in (1..).zip(sources) {
        client.slow_find("down", 400).await;
        if run == 2 {
            client.admin(bson::rawdoc! { "logRotate": 1 }).await;
        }
        let mut monitor =
            Leafwatch::run(&mut leafwatch(&[&server.uri(), "--log-source", source]), Some(data.path())).await;
        monitor.watching(&server.name()).await;
        client.slow_find("up", 400).await;
        let shapes = monitor.api_until("shapes", |shapes| totals(shapes, "shop.up").0 >= run).await;
        assert_eq!([totals(&shapes, "shop.down").0, totals(&shapes, "shop.up").0], [run, run], "{source}");

        monitor.api_until("alerts", |alerts| alerts.to_string().contains("shop.up")).await;
        assert!(!monitor.api("alerts").await.to_string().contains("shop.down"));
        let metrics = monitor.metrics().await;
        assert_eq!(metrics.sum("leafwatch_slow_operations_total", &[("namespace", "shop.down")]), None);
        saved(&monitor).await;
        monitor.process.kill();
    }
}

#[tokio::test]
async fn operations_while_down_arrive_once_by_file() {
    operations_while_down_arrive_once(["auto"; 3]).await;
}

#[tokio::test]
async fn operations_while_down_arrive_once_by_getlog() {
    operations_while_down_arrive_once(["getlog"; 3]).await;
}

#[tokio::test]
async fn operations_while_down_arrive_once_when_the_source_changes() {
    operations_while_down_arrive_once(["auto", "getlog", "auto"]).await;
}
