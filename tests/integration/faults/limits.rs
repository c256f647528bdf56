//! Each limit holds just below it, and gives a clear answer past it.

use std::io::Write;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

#[tokio::test]
async fn requests_past_a_limit_are_refused_and_the_widest_range_is_answered() {
    let server = Replay::start("3.0").await;
    let monitor = Leafwatch::start(&[&server.uri(), "--interval", "100ms"]).await;
    monitor.following(&server.name).await;
    let paths = ["series", "shapes", "scatter", "events", "slow-operations", "alerts", "advice"];
    for path in paths.map(|path| format!("/api/v1/{path}")).into_iter().chain(["/chart.svg".to_owned()]) {
        let (least, most) = (i64::MIN, i64::MAX);
        let ranges = [
            "range=100y".to_owned(),
            "range=9999999999y".to_owned(),
            format!("from={least}&to={most}"),
            format!("to={least}"),
            format!("from={most}"),
        ];
        for (number, range) in ranges.iter().enumerate() {
            let response =
                monitor.get(&format!("{path}?names=connections_current&{range}")).send().await.unwrap();
            let (status, body) = (response.status(), response.text().await.unwrap());
            let is_refusal = number > 0 && status == 400 && body.starts_with(r#"{"error":"#);
            assert!(status == 200 || is_refusal, "{path}?{range}: {status} {body}");
        }
    }
    for (path, limit) in [
        ("/api/v1/series?points=", 10_000),
        ("/api/v1/slow-operations?limit=", 20_000),
        ("/chart.svg?names=connections_current&width=", 2000),
    ] {
        monitor.text(&format!("{path}{limit}")).await;
        let response = monitor.get(&format!("{path}{}", limit + 1)).send().await.unwrap();
        assert_eq!(response.status(), 400, "{path}");
        assert!(response.text().await.unwrap().replace(',', "").contains(&limit.to_string()), "{path}");
    }
    for (head, body, status) in [(60_000, 0, "200"), (0, 5000, "413")] {
        let line = if body > 0 { "POST /api/v1/silences" } else { "GET /healthz" };
        let (padding, text) = ("x".repeat(head), " ".repeat(body));
        let request = format!(
            "{line} HTTP/1.1\r\nHost: localhost\r\nX: {padding}\r\nContent-Type: application/json\r\nContent-Length: {body}\r\n\r\n{text}"
        );
        let (mut stream, mut answer) =
            (tokio::net::TcpStream::connect(&monitor.address).await.unwrap(), [0; 12]);
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&answer[9..]), status);
    }
}

#[tokio::test]
async fn lines_nesting_and_labels_past_their_limits_keep_the_totals_true() {
    let (server, mut log) = (Replay::start("3.0").await, tempfile::NamedTempFile::new().unwrap());
    let monitor = Leafwatch::start(&[&server.uri(), "--log-file", log.path().to_str().unwrap()]).await;
    monitor.following(&server.name).await;
    let with_value = |value: String| slow_line("shop.odd", 50).replace(r#""CANARY""#, &value);
    let deep = with_value(r#"{"a":"#.repeat(100_000) + "1" + &"}".repeat(100_000));
    let long = with_value(format!("\"{}\"", "x".repeat(17 << 20)));
    let many: String =
        (0..600).map(|number| slow_line(&format!("shop.{number}{}", "n".repeat(300)), 50)).collect();
    log.write_all([deep, long, many].concat().as_bytes()).unwrap();

    let sum = |scrape: &Scrape, labels| scrape.sum("leafwatch_slow_operations_total", labels);
    let exported = async || sum(&monitor.metrics().await, &[]);
    eventually("every line", exported, |sum| *sum == Some(601.0)).await;
    assert_eq!(sum(&monitor.metrics().await, &[("namespace", "other")]), Some(101.0));
    assert!(!monitor.text("/metrics").await.contains(&"n".repeat(256)));
    monitor.server_until(&server.name, |state| state["slow_log"]["unreadable_lines"] == 1).await;
    assert!(monitor.process.mebibytes("VmHWM") < 150.0);
}

#[tokio::test]
async fn a_config_too_large_too_deep_or_without_end_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    for (text, path, code, words) in [
        ("#".repeat(4 << 20), path, 0, ""),
        ("#".repeat((4 << 20) + 1), path, 2, "limit of 4 MiB"),
        (format!("threshold = {}", "[".repeat(100_000)), path, 2, "line 1"),
        (String::new(), "/dev/zero", 2, "limit of 4 MiB"),
    ] {
        std::fs::write(&file, text).unwrap();
        let mut check = Process::spawn(&mut leafwatch(&["127.0.0.1:1", "--check", "--config", path]));
        assert_eq!(check.exit().await.code(), Some(code), "{}", check.stderr());
        assert!(check.stderr().contains(words), "{}", check.stderr());
    }
}

#[tokio::test]
async fn names_that_are_data_fold_live_and_leave_a_heavy_shape_its_alert() {
    let (server, mut log) = (Replay::start("3.0").await, tempfile::NamedTempFile::new().unwrap());
    let monitor = Leafwatch::start(&[&server.uri(), "--log-file", log.path().to_str().unwrap()]).await;
    monitor.following(&server.name).await;
    let follower = |number: u32| {
        let name: String = number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect();
        slow_line("shop.users", 50).replace("email", &format!("followers.{name}"))
    };
    let lines = (0..2500).map(follower).collect::<String>() + &slow_line("shop.orders", 50).repeat(3);
    log.write_all(lines.as_bytes()).unwrap();

    let count = |rows: &serde_json::Value| -> u64 {
        rows.as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum()
    };
    let rows = monitor.api_until("shapes", |rows| count(rows) == 2503).await;
    assert_eq!([&rows[0]["shape"], &rows[1]["namespace"]], ["{ followers.?: ? }", "shop.orders"]);
    assert!(rows[0]["count"].as_u64() > Some(2300));
    let id = rows[1]["id"].as_str().unwrap();
    monitor.api_until("alerts", |alerts| alerts.to_string().contains(id)).await;
}
