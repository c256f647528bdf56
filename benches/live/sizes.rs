//! Time and memory as an input grows tenfold, through each answer of the API.

use std::time::Instant;

use crate::median_ms;
use crate::report;
use crate::support::*;

const ANSWERS: [&str; 8] = [
    "shapes",
    "advice",
    "indexes",
    "slow-operations",
    "alerts",
    "servers",
    "collections",
    "current-operations",
];

pub async fn run() {
    let server = Mongod::start("8.0", &[]).await;
    for shapes in [1000, 10_000, 100_000] {
        let lines = (0..shapes).map(|shape| slow_line(&format!("shop.c{shape}"), fastrand::u64(30..900)));
        let monitor = follow(&server, &format!("{shapes} live shapes"), lines.collect()).await;
        let mut times = Vec::new();
        for answer in ANSWERS {
            let time = median_ms(5, async || drop(monitor.text(&format!("/api/v1/{answer}")).await)).await;
            times.push(format!("{answer} {time:.1}"));
        }
        report("  ms for each answer", &times.join(", "));
        report("  peak memory then", &format!("{:.0} MiB", monitor.process.mebibytes("VmHWM")));
    }
    for kilobytes in [100, 1000] {
        let line = slow_line("shop.orders", 100).replace("CANARY", &"x".repeat(kilobytes * 1000));
        follow(&server, &format!("100 lines of {kilobytes} KB"), vec![line; 100]).await;
    }
    for servers in [200, 2000] {
        let config = tempfile::NamedTempFile::new().unwrap();
        let entry = |number| format!("mongodb://127.0.0.1:{}", 30_000 + number);
        append(config.path(), &format!("servers = {:?}", Vec::from_iter((0..servers).map(entry))));
        let check = async || {
            assert!(leafwatch(&["--check", "--config"]).arg(config.path()).status().unwrap().success());
        };
        report(
            &format!("checking a config of {servers} servers"),
            &format!("{:.0} ms", median_ms(5, check).await),
        );
    }
}

/// An instance that has read these lines from a file that it follows.
async fn follow(server: &Mongod, what: &str, lines: Vec<String>) -> Leafwatch {
    let log = tempfile::NamedTempFile::new().unwrap();
    let monitor = Leafwatch::start(&[&server.uri(), "--log-file", log.path().to_str().unwrap()]).await;
    monitor.watching(&server.name()).await;
    let started = Instant::now();
    append(log.path(), &lines.concat());
    let counted = async || monitor.metrics().await.sum("leafwatch_slow_operations_total", &[]);
    eventually("every line", counted, |count| *count == Some(lines.len() as f64)).await;
    let (seconds, peak) = (started.elapsed().as_secs_f64(), monitor.process.mebibytes("VmHWM"));
    report(what, &format!("read within {seconds:.1} s, peak {peak:.0} MiB"));
    monitor
}
