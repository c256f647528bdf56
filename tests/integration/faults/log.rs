//! Faults of a log file while it is being followed.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

fn finds(shapes: &Value, namespace: &str) -> u64 {
    on(shapes, namespace, "find").iter().map(|shape| shape["count"].as_u64().unwrap()).sum()
}

struct Site {
    server: Replay,
    monitor: Leafwatch,
    written: u64,
    checks: u64,
}

impl Site {
    async fn write(&mut self, file: &Path) {
        // File times are coarse, and no log is rotated twice within one tick.
        tokio::time::sleep(Duration::from_millis(20)).await;
        let lines: String =
            (0..10).map(|number| slow_line("shop.orders", 100 + self.written + number)).collect();
        append(file, &lines);
        self.written += 10;
    }

    /// A last line shows that all before it has been read.
    async fn check(&mut self, what: &str, file: &Path, gaps: u64) {
        self.write(file).await;
        self.checks += 1;
        let last = format!("shop.last{}", self.checks);
        append(file, &slow_line(&last, 50));
        let shapes = self.monitor.api_until("shapes", |shapes| finds(shapes, &last) > 0).await;
        self.source_becomes("file").await;
        let missed = |state: &Value| state["slow_log"]["missed_lines"].as_u64().unwrap();
        let missed =
            missed(&self.monitor.server_until(&self.server.name, |state| missed(state) >= gaps).await);
        assert_eq!((finds(&shapes, "shop.orders"), missed), (self.written, gaps), "{what}");
    }

    async fn source_becomes(&self, kind: &str) -> Value {
        self.monitor
            .server_until(&self.server.name, |state| state["slow_log"]["source"]["kind"] == kind)
            .await
    }
}

fn point(link: &Path, target: &Path) {
    symlink(target, link.with_extension("new")).unwrap();
    fs::rename(link.with_extension("new"), link).unwrap();
}

fn copy_of(log: &Path, number: u32) -> PathBuf {
    log.with_added_extension(number.to_string())
}

#[tokio::test]
async fn each_operation_counts_once_whatever_happens_to_the_file() {
    let (server, folder) = (Replay::start("3.0").await, tempfile::tempdir().unwrap());
    let [link, log, other, edited] =
        ["current", "mongod.log", "other.log", "edited"].map(|name| folder.path().join(name));
    // The capture's own time would put every line in the server's future.
    server.always("serverStatus", bson::rawdoc! { "version": "3.0.3", "ok": 1.0 });
    append(&log, "");
    point(&link, &log);
    let monitor = Leafwatch::start(&[&server.uri(), "--log-file", link.to_str().unwrap()]).await;
    let mut site = Site { server, monitor, written: 0, checks: 0 };
    site.source_becomes("file").await;
    site.check("appended to", &log, 0).await;

    fs::rename(&log, copy_of(&log, 9)).unwrap();
    append(&log, "");
    site.check("renamed, and still written to", &copy_of(&log, 9), 0).await;
    site.check("reopened", &log, 0).await;

    for rotations in [&[true][..], &[false, false, false], &[true, false, true, true]] {
        site.monitor.process.freeze().await;
        for truncates in rotations {
            site.write(&log).await;
            let copy = copy_of(&log, site.written as u32);
            if *truncates {
                fs::copy(&log, copy).and_then(|_| fs::write(&log, "")).unwrap();
            } else {
                fs::rename(&log, copy).unwrap();
            }
        }
        site.write(&log).await;
        site.monitor.process.signal("CONT");
        site.check(&format!("rotated while frozen: {rotations:?}"), &log, 0).await;
    }

    fs::copy(&log, &edited).and_then(|_| fs::rename(&edited, &log)).unwrap();
    site.check("replaced by a copy", &log, 0).await;

    // A write through a link in another folder sends no event to the log's.
    let elsewhere = tempfile::tempdir().unwrap();
    let hidden = elsewhere.path().join("hidden");
    fs::hard_link(&log, &hidden).unwrap();
    site.check("no change events", &hidden, 0).await;
    fs::remove_file(&log).unwrap();
    site.check("deleted, and still written to", &hidden, 0).await;
    site.check("made anew", &log, 0).await;

    // Permissions would not stop root, and a link to itself does.
    point(&link, &link);
    assert!(site.source_becomes("none").await["features_off"].to_string().contains("cannot be read"));
    site.write(&log).await;
    point(&link, &other);
    site.check("unreadable, then repointed", &other, 0).await;

    site.monitor.process.freeze().await;
    append(&other, &slow_line("shop.orders", 99));
    fs::write(&other, "").unwrap();
    site.monitor.process.signal("CONT");
    site.check("truncated over an unread line", &other, 1).await;

    site.monitor.process.freeze().await;
    fs::write(&other, fs::read_to_string(&other).unwrap().replace("conn7", "conn8")).unwrap();
    site.monitor.process.signal("CONT");
    site.check("edited on the same inode", &other, 2).await;
    assert_eq!(site.monitor.metrics().await.sum("leafwatch_log_lines_missed_total", &[]), Some(2.0));
}

#[tokio::test]
async fn a_file_that_the_server_has_left_does_not_look_like_a_quiet_server() {
    let server = Mongod::start("8.0", &["--logRotate", "reopen"]).await;
    let (client, name, log) = (server.client().await, server.name(), server.log_path());
    client.prepare("orders").await;
    let own = Leafwatch::start(&[&name, "--interval", "200ms"]).await;
    let given = Leafwatch::start(&[&name, "--interval", "200ms", "--log-file", log.to_str().unwrap()]).await;
    for monitor in [&own, &given] {
        assert_eq!(monitor.watching(&name).await["slow_log"]["source"]["kind"], "file");
    }
    // The server writes on into a file that no longer has a name.
    let stranger = log.with_extension("new");
    fs::write(&stranger, "not this server's\n").and_then(|()| fs::rename(stranger, &log)).unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut count = 0;
    let mut sources = async || {
        client.slow_find("orders", 110).await;
        count += 1;
        tokio::time::sleep(Duration::from_millis(300)).await;
        let (own, given) = (own.api("servers").await, given.api("servers").await);
        [own, given].map(|servers| servers[0]["slow_log"]["source"]["kind"].clone())
    };
    eventually("both to notice", &mut sources, |kinds| *kinds == ["getlog", "none"]).await;
    assert!(given.api("servers").await[0]["features_off"].to_string().contains("do not arrive"));

    client.admin(bson::rawdoc! { "logRotate": 1 }).await;
    eventually("both to return", &mut sources, |kinds| *kinds == ["file", "file"]).await;
    client.prepare("last").await;
    client.slow_find("last", 110).await;
    let shapes = own.api_until("shapes", |shapes| finds(shapes, "shop.last") == 1).await;
    assert_eq!(finds(&shapes, "shop.orders"), count);
}

/// leafwatch, held to a file's permissions even where the tests run as root.
fn without_privileges(arguments: &[&str]) -> Command {
    if fs::metadata("/proc/self").unwrap().uid() != 0 {
        return leafwatch(arguments);
    }
    let mut command = Command::new("setpriv");
    command
        .args(["--bounding-set=-dac_override,-dac_read_search", env!("CARGO_BIN_EXE_leafwatch")])
        .args(arguments);
    command
}

#[tokio::test]
async fn a_servers_file_is_followed_whenever_it_may_be_read() {
    let server = Mongod::start("8.0", &[]).await;
    let (client, name, log) = (server.client().await, server.name(), server.log_path());
    client.prepare("orders").await;
    let allow = |mode| fs::set_permissions(&log, fs::Permissions::from_mode(mode)).unwrap();
    allow(0o200);
    let (_, report, _) = Process::finish(&mut without_privileges(&["doctor", &name])).await;
    assert!(report.contains(&format!("may not read {}", log.display())), "{report}");

    let monitor = Leafwatch::run(&mut without_privileges(&[&name, "--interval", "200ms"]), None).await;
    for (turn, (mode, kind)) in
        (1..).zip([(0o200, "getlog"), (0o600, "file"), (0o200, "getlog"), (0o600, "file")])
    {
        allow(mode);
        monitor.server_until(&name, |state| state["slow_log"]["source"]["kind"] == kind).await;
        client.slow_find("orders", 110).await;
        let shapes = monitor.api_until("shapes", |shapes| finds(shapes, "shop.orders") >= turn).await;
        assert_eq!(finds(&shapes, "shop.orders"), turn, "{kind}");
    }
}
