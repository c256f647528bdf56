//! The history, through the real binary: across restarts, kills, upgrades and bad disks.

mod changes;
mod clocks;
mod faults;
mod formats;
mod open;
mod resuming;
mod stalls;
mod topology;
mod views;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// A replayed server, a log that the test writes, and a data folder that outlives each run.
struct Site {
    server: Replay,
    folder: TempDir,
}

impl Site {
    async fn new() -> Self {
        let site = Self { server: Replay::start("3.0").await, folder: tempfile::tempdir().unwrap() };
        site.write("");
        site
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("mongod.log")
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn write(&self, text: &str) {
        append(&self.log(), text);
    }

    fn command(&self) -> Command {
        leafwatch(&[&self.server.uri(), "--interval", "200ms", "--log-file", self.log().to_str().unwrap()])
    }

    async fn start(&self) -> Leafwatch {
        Leafwatch::run(&mut self.command(), Some(&self.data())).await
    }
}

/// How many operations a table of shapes has on one namespace, and their total time.
/// Inserts only set a test up, and may or may not be slow.
fn totals(shapes: &Value, namespace: &str) -> (u64, u64) {
    let own = || {
        items(shapes).iter().filter(|shape| shape["namespace"] == namespace && shape["operation"] != "insert")
    };
    let sum = |field: &str| own().map(|shape| shape[field].as_u64().unwrap()).sum();
    (sum("count"), sum("total_ms"))
}

/// Waits until everything so far is on disk.
async fn saved(monitor: &Leafwatch) {
    let mut after = now();
    // The first save to end from now on may have begun before now.
    for _ in 0..2 {
        let status = monitor.api_until("history", |status| status["saved"].as_i64() > Some(after)).await;
        after = status["saved"].as_i64().unwrap();
    }
}

/// Moves everything out of the journal, as a minute of running would.
async fn settle(data: &Path) {
    use leafwatch::store::history::{History, Retention};
    let store = leafwatch::store::Store::open(data).unwrap();
    History::open(store.clone(), Retention::default(), std::time::Duration::from_secs(1))
        .settle()
        .await
        .unwrap();
    store.close().await;
}
