//! leafwatch starts behind each kind of lock on a real server, with every collector and `--set-slowms`.

use bson::{RawDocumentBuf, rawdoc};
use leafwatch::model::reply::Reply;
use serde_json::Value;

use super::assert_documented;
use crate::support::*;

struct Scene {
    server: Mongod,
    admin: Client,
}

impl Scene {
    /// Runs leafwatch while a lock is held, and then these commands, which that lock alone lets through.
    async fn watch(&self, probes: &[(&str, RawDocumentBuf)]) -> Leafwatch {
        let monitor = Leafwatch::start(&[&self.server.uri(), "--interval", "100ms", "--set-slowms"]).await;
        let has_tried_all = async || {
            monitor.api("servers").await[0]["health"] == "locked"
                || monitor.metrics().await.sum("leafwatch_samples_total", &[]) >= Some(10.0)
        };
        eventually("ten samples", has_tried_all, |done| *done).await;
        for (database, probe) in probes {
            self.admin.run(database, probe.clone()).await;
        }
        monitor
    }

    /// `holder` runs until it is killed, and has its lock once `held` matches it.
    async fn behind(
        &self,
        holder: (&str, RawDocumentBuf),
        mut held: RawDocumentBuf,
        probes: &[(&str, RawDocumentBuf)],
    ) {
        let client = Client::connect(&self.server.uri(), "holder").await;
        held.append(bson::raw::cstr!("appName"), "holder");
        held.append(bson::raw::cstr!("waitingForLock"), false);
        let opid = async || {
            let pipeline = bson::rawbson!([{ "$currentOp": {} }, { "$match": held.clone() }]);
            let found =
                self.admin.admin(rawdoc! { "aggregate": 1, "pipeline": pipeline, "cursor": {} }).await;
            found.documents("cursor/firstBatch").find_map(|entry| entry.integer("opid"))
        };
        let watch = async {
            let holder = eventually("the lock", opid, Option::is_some).await;
            let monitor = self.watch(probes).await;
            assert_eq!(opid().await, holder, "the probes ended while the lock was held");
            self.admin.admin(rawdoc! { "killOp": 1, "op": holder.unwrap() }).await;
            monitor
        };
        let (_, mut monitor) = tokio::join!(client.try_run(holder.0, holder.1), watch);
        monitor.process.terminate().await;
    }

    fn assert_never_in_the_way(&self) {
        for (_, line) in self.logged() {
            assert!(!waited_for_strong_lock(&line), "{line}");
        }
    }

    /// The name of each command of leafwatch that the server logged, and its line.
    fn logged(&self) -> Vec<(String, String)> {
        let log = String::from_utf8_lossy(&std::fs::read(self.server.log_path()).unwrap()).into_owned();
        let command = |line: &str| {
            let line = line.replace(['"', ' '], "");
            let after = line.split_once("appName:leafwatch")?.1.split_once("command:")?.1;
            let name = after.split_once('{')?.1.split_once(':')?.0.to_owned();
            line.contains("locks:").then_some((name, line))
        };
        log.lines().filter_map(command).collect()
    }
}

/// Only a request for a shared or an exclusive lock makes others queue behind it.
fn waited_for_strong_lock(line: &str) -> bool {
    let mut waits = line.split("acquireWaitCount:{").skip(1).filter_map(|rest| rest.split('}').next());
    waits.any(|modes| modes.contains(['R', 'W']))
}

async fn nobody_queues_behind_leafwatch(version: &str) {
    // At this verbosity every command is logged with its locks, whatever slowms is.
    let verbose = ["--setParameter", "logComponentVerbosity={command:1}"];
    let server = ReplicaSet::start(version, "rs", &[rawdoc! {}], &verbose).await.members.remove(0);
    let scene = Scene { admin: server.client().await, server };
    let read = |database| (database, rawdoc! { "find": "users" });
    let write = |database| (database, rawdoc! { "insert": "users", "documents": [{}] });
    scene.admin.prepare("orders").await;
    for (database, insert) in [write("shop"), write("other")] {
        scene.admin.run(database, insert).await;
    }

    scene.admin.admin(rawdoc! { "fsync": 1, "lock": true }).await;
    let mut monitor = scene.watch(&[read("shop")]).await;
    scene.admin.admin(rawdoc! { "fsyncUnlock": 1 }).await;
    monitor.process.terminate().await;

    let sleep = rawdoc! { "sleep": 1, "secs": 600, "lock": "w" };
    scene.behind(("admin", sleep), rawdoc! { "locks.Global": "W" }, &[]).await;
    for (target, held, free) in
        [("shop", "locks.Database", "other"), ("shop.orders", "locks.Collection", "shop")]
    {
        let sleep = rawdoc! { "sleep": 1, "secs": 600, "lock": "w", "lockTarget": target };
        let held = RawDocumentBuf::try_from(&bson::doc! { held: "W" }).unwrap();
        scene.behind(("admin", sleep), held, &[read(free), write(free)]).await;
    }
    let long_read = rawdoc! { "find": "orders", "filter": { "$where": "sleep(600000)" } };
    scene
        .behind(("shop", long_read), rawdoc! { "planSummary": "COLLSCAN" }, &[read("shop"), write("shop")])
        .await;

    let transaction = Transaction::begin(&scene.server.uri(), "holder", "orders", 1).await;
    let monitor = scene.watch(&[read("shop"), write("shop")]).await;
    let is_off =
        |state: &Value| items(&state["features_off"]).iter().any(|off| off["feature"] == "set_slowms");
    let has_decided = |state: &Value| {
        scene.assert_never_in_the_way();
        state["slowms"] == 30 || is_off(state)
    };
    monitor.server_until(&scene.server.name(), has_decided).await;
    transaction.commit().await.unwrap();
    monitor.server_until(&scene.server.name(), |state| state["slowms"] == 30 && !is_off(state)).await;

    scene.assert_never_in_the_way();
    let logged = scene.logged();
    assert!(logged.iter().any(|(name, _)| name == "profile"));
    assert_documented(logged.into_iter().map(|(name, _)| name));
}

#[tokio::test]
async fn on_4_2() {
    nobody_queues_behind_leafwatch("4.2").await;
}

#[tokio::test]
async fn on_6_0() {
    nobody_queues_behind_leafwatch("6.0").await;
}

#[tokio::test]
async fn on_8_3() {
    nobody_queues_behind_leafwatch("8.3").await;
}
