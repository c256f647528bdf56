//! A kill, a disk that takes no more, and stores that must be refused.

use std::time::{Duration, Instant};

use leafwatch::store::{Connection, FILE_NAME};

use super::*;

fn times(series: &Value) -> Vec<i64> {
    items(&series["t"]).iter().map(|time| time.as_i64().unwrap()).collect()
}

#[tokio::test]
async fn a_stop_loses_no_sample_and_a_kill_two_seconds_at_most() {
    let site = Site::new().await;
    for signal in ["TERM", "KILL"] {
        let mut monitor = site.start().await;
        saved(&monitor).await;
        tokio::time::sleep(Duration::from_millis(700)).await;
        let (before, stopped) = (times(&monitor.api("series").await), Instant::now());
        monitor.process.signal(signal);
        assert_eq!(monitor.process.exit().await.success(), signal == "TERM");
        assert!(stopped.elapsed() < Duration::from_secs(2));

        let after = times(&site.start().await.api("series").await);
        let kept_until = before.last().unwrap() - if signal == "TERM" { 0 } else { 2000 };
        assert!(
            before.iter().filter(|time| **time <= kept_until).all(|time| after.contains(time)),
            "{signal}"
        );
    }
}

/// A limit on the size of its files stands in for a full disk, which only root can arrange.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_disk_that_takes_no_more_stops_history_and_not_monitoring() {
    let site = Site::new().await;
    let mut monitor = site.start().await;
    monitor.watching(&site.server.name).await;
    site.write(&slow_line("shop.orders", 100));
    saved(&monitor).await;
    let limit = |bytes: &str| {
        let arguments = [format!("--pid={}", monitor.process.child.id()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    };
    limit("20000");
    let status = monitor.api_until("history", |status| status["state"] != "saving").await;
    assert!(status["problem"].as_str().unwrap().contains("History is not being saved"));
    assert_eq!(monitor.metrics().await.sum("leafwatch_history_saving", &[]), Some(0.0));

    let (mut viewer, samples) = (monitor.viewer().await, times(&monitor.api("series").await).len());
    viewer.next().await;
    site.write(&slow_line("shop.orders", 200));
    viewer.until("slow_operations", |_| true).await;
    assert_eq!(totals(&monitor.api("shapes").await, "shop.orders"), (2, 300));
    monitor.api_until("series", |series| times(series).len() > samples + 5).await;

    limit("unlimited");
    saved(&monitor).await;
    assert_eq!(monitor.metrics().await.sum("leafwatch_history_saving", &[]), Some(1.0));
    monitor.process.kill();
    std::fs::remove_file(site.log()).unwrap();
    assert_eq!(totals(&site.start().await.api("shapes").await, "shop.orders"), (2, 300));
}

#[tokio::test]
async fn it_does_not_grow_into_the_space_that_it_must_leave_free() {
    let site = Site::new().await;
    let config = site.folder.path().join("leafwatch.toml");
    std::fs::write(&config, "[retention]\nmin_free = \"900PB\"").unwrap();
    let mut monitor = Leafwatch::run(site.command().arg("--config").arg(config), Some(&site.data())).await;
    site.write(&slow_line("shop.orders", 100));
    monitor.api_until("history", |status| status["state"] == "low_space").await;
    monitor.api_until("shapes", |shapes| totals(shapes, "shop.orders").0 == 1).await;
    monitor.process.terminate().await;
    let db = Connection::open(site.data().join(FILE_NAME)).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM journal", [], |row| row.get(0)), Ok(0));
}

#[tokio::test]
async fn a_store_in_use_newer_or_damaged_is_refused_and_left_alone() {
    let site = Site::new().await;
    let path = site.data().join(FILE_NAME);
    let refused = async |expected: &str| {
        let before = std::fs::read(&path).unwrap();
        let mut second =
            Process::spawn(site.command().args(["--listen", "127.0.0.1:0", "--data-dir"]).arg(site.data()));
        assert_eq!(second.exit().await.code(), Some(1));
        assert!(second.stderr().contains(expected), "{}", second.stderr());
        assert!(std::fs::read(&path).unwrap() == before);
    };
    let mut first = site.start().await;
    refused("in use by another leafwatch").await;
    saved(&first).await;
    first.process.terminate().await;
    let whole = std::fs::read(&path).unwrap();
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    refused("written by a newer leafwatch").await;
    std::fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    refused("is damaged").await;
}

#[tokio::test]
async fn damage_that_is_found_while_running_stops_history_and_not_monitoring() {
    let site = Site::new().await;
    let mut monitor = site.start().await;
    monitor.watching(&site.server.name).await;
    monitor.process.terminate().await;
    settle(&site.data()).await;
    let db = Connection::open(site.data().join(FILE_NAME)).unwrap();
    db.execute("UPDATE samples SET data = unhex(substr(hex(data), 1, 60))", []).unwrap();
    drop(db);

    let monitor = site.start().await;
    monitor.api_until("series", |series| times(series).len() > 3).await;
    assert_eq!(monitor.api("history").await["state"], "damaged");
}

#[tokio::test]
async fn stat_and_doctor_keep_nothing() {
    let site = Site::new().await;
    for arguments in [&["stat", "--count", "1"][..], &["doctor"]] {
        let mut command = leafwatch(arguments);
        command.arg(site.server.uri()).env("HOME", site.data()).env("XDG_DATA_HOME", site.data());
        let mut run = Process::spawn(command.env("LEAFWATCH_DATA_DIR", site.data()));
        assert!(run.exit().await.success() && !site.data().exists(), "{}", run.stderr());
    }
}
