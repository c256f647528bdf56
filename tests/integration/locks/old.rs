//! Before 3.2 `profile` takes an exclusive lock. These replay real servers that were locked.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};
use leafwatch::model::reply::Reply;
use serde_json::Value;

use super::assert_documented;
use crate::support::*;

const INPROG: &str = "$cmd.sys.inprog";

fn count(server: &Replay, command: &str) -> usize {
    server.received().iter().filter(|received| *received == command).count()
}

/// A capture of a stalled server, as it was before anything queued.
fn lock_holders(version: &str, lock: &str) -> RawDocumentBuf {
    let stalled = Replay::capture(version, &format!("inprog.{lock}"));
    let holders = stalled.documents("inprog").filter(|entry| !entry.flag("waitingForLock"));
    let holders: RawArrayBuf = holders.map(ToOwned::to_owned).collect();
    rawdoc! { "inprog": holders, "fsyncLock": stalled.flag("fsyncLock") }
}

/// An idle server with one database, and the slowms that is in force on it.
async fn stock(version: &str) -> (Replay, Arc<AtomicI64>) {
    let (server, slowms) = (Replay::start(version).await, Arc::new(AtomicI64::new(100)));
    server.always(INPROG, rawdoc! { "inprog": [] });
    server.always("getCmdLineOpts", rawdoc! { "argv": [], "parsed": {}, "ok": 1.0 });
    server.always("getLog", rawdoc! { "log": [], "ok": 1.0 });
    server.always("listDatabases", rawdoc! { "databases": [{ "name": "shop" }], "ok": 1.0 });
    server.always("collStats", rawdoc! { "errmsg": "ns not found", "ok": 0.0 });
    let in_force = slowms.clone();
    server.on("profile", move |request| {
        let old = in_force.load(Ordering::Relaxed);
        in_force.store(request.integer("slowms").unwrap_or(old), Ordering::Relaxed);
        Some(rawdoc! { "was": 0, "slowms": old, "ok": 1.0 })
    });
    (server, slowms)
}

fn set_slowms_reason(state: &Value) -> Option<&str> {
    items(&state["features_off"]).iter().find(|off| off["feature"] == "set_slowms")?["reason"].as_str()
}

#[tokio::test]
async fn profile_is_never_sent_and_slowms_is_only_likely() {
    let check = async |version| {
        let (server, _) = stock(version).await;
        let monitor = Leafwatch::start(&[&server.uri(), "--interval", "100ms"]).await;
        let log = &monitor.server_until(&server.name, |state| state["slowms"] == 100).await["slow_log"];
        assert!(log["effective_threshold_ms"] == 100 && log["threshold_is_likely"] == true, "{log}");
        assert_eq!(monitor.metrics().await.sum("leafwatch_effective_threshold_seconds", &[]), None);

        let (_, doctor, _) = Process::finish(&mut leafwatch(&["doctor", &server.uri()])).await;
        assert!(doctor.contains("likely logs only operations of 100 ms or more"), "{doctor}");
        Process::finish(&mut leafwatch(&["stat", &server.uri(), "-n", "2", "--interval", "100ms"])).await;
        assert_eq!(count(&server, "profile"), 0, "{version}");
        assert_documented(server.received());
    };
    futures_util::future::join_all(["2.0", "2.2", "2.6", "3.0"].map(check)).await;
}

#[tokio::test]
async fn set_slowms_waits_for_each_lock_to_end() {
    let check = async |(version, lock)| {
        let (server, slowms) = stock(version).await;
        server.always(INPROG, lock_holders(version, lock));
        let mut monitor = Leafwatch::start(&[&server.uri(), "--interval", "100ms", "--set-slowms"]).await;
        let state = monitor.server_until(&server.name, |state| set_slowms_reason(state).is_some()).await;
        assert!(set_slowms_reason(&state).unwrap().contains("no lock is in the way"), "{state}");
        assert_eq!((count(&server, "profile"), count(&server, "listdatabases")), (0, 0), "{version} {lock}");

        server.always(INPROG, rawdoc! { "inprog": [] });
        monitor.server_until(&server.name, |state| state["slowms"] == 30).await;
        assert_eq!((slowms.load(Ordering::Relaxed), count(&server, "profile")), (30, 2));

        let ends_locked = lock == "fsync";
        if ends_locked {
            server.always(INPROG, lock_holders(version, lock));
        }
        monitor.process.terminate().await;
        let expected = if ends_locked { (30, 2) } else { (100, 4) };
        assert_eq!((slowms.load(Ordering::Relaxed), count(&server, "profile")), expected);
        assert_eq!(monitor.process.stderr().contains("could not put slowms back"), ends_locked);
        assert_documented(server.received());
    };
    let cases = [("2.0", "fsync"), ("2.0", "longread"), ("2.2", "fsync"), ("2.2", "longread")];
    futures_util::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn set_slowms_needs_to_see_the_locks_and_no_profiler() {
    for (command, reply, words) in [
        (INPROG, Replay::capture("2.2", "unauthorized.inprog"), "does not list its operations"),
        // A short operation stops nothing but `profile`.
        (
            INPROG,
            rawdoc! { "inprog": [{ "secs_running": 0, "locks": { "^": "r", "^shop": "R" } }] },
            "no lock is in the way",
        ),
        ("collStats", rawdoc! { "count": 0, "ok": 1.0 }, "profiler of shop may be on"),
    ] {
        let (server, _) = stock("2.2").await;
        server.always(command, reply);
        let monitor = Leafwatch::start(&[&server.uri(), "--set-slowms"]).await;
        let state = monitor.server_until(&server.name, |state| set_slowms_reason(state).is_some()).await;
        assert!(set_slowms_reason(&state).unwrap().contains(words), "{state}");
        assert_eq!(count(&server, "profile"), 0);
    }
}
