//! The instance that is killed at random moments, its start included.

use std::process::Command;
use std::time::{Duration, Instant};

use leafwatch::store::{Connection, FILE_NAME};
use tempfile::TempDir;

use crate::support::*;

pub struct Victim {
    command: Command,
    data: TempDir,
    random: fastrand::Rng,
    pub kills: u64,
    pub stops: u64,
    pub slowest_stop: Duration,
}

impl Victim {
    pub async fn new(server: &Mongod, random: fastrand::Rng) -> Self {
        let command =
            leafwatch(&[&server.uri(), crate::THRESHOLD, "--log-file", server.log_path().to_str().unwrap()]);
        let data = tempfile::tempdir().unwrap();
        let mut victim = Self { command, data, random, kills: 0, stops: 0, slowest_stop: Duration::ZERO };
        // Later runs answer for the log from the place that this one saves.
        let mut first = victim.start().await;
        first.watching(&server.name()).await;
        first.process.terminate().await;
        victim
    }

    pub async fn start(&mut self) -> Leafwatch {
        Leafwatch::run(&mut self.command, Some(self.data.path())).await
    }

    pub async fn suffer_until(&mut self, end: Instant, least_kills: u64) {
        while Instant::now() < end || self.kills < least_kills {
            // A few lives are long enough for the journal to move into the other tables.
            let longest_ms = if self.random.u8(..25) == 0 { 90_000 } else { 8000 };
            let life = Duration::from_millis(self.random.u64(..longest_ms));
            if self.random.u8(..10) == 0 {
                let mut monitor = self.start().await;
                monitor.text("/healthz").await;
                tokio::time::sleep(life).await;
                monitor.process.signal("TERM");
                let asked = Instant::now();
                assert!(monitor.process.exit().await.success());
                (self.stops, self.slowest_stop) = (self.stops + 1, self.slowest_stop.max(asked.elapsed()));
            } else {
                let mut process = Process::spawn(&mut self.command);
                tokio::time::sleep(life).await;
                assert!(process.child.try_wait().unwrap().is_none(), "it ended by itself");
                process.kill();
                self.kills += 1;
            }
            self.check_store();
            tokio::time::sleep(Duration::from_millis(self.random.u64(..2000))).await;
        }
    }

    /// On a copy, so that recovering the write-ahead log is left to the next run.
    fn check_store(&self) {
        let copy = tempfile::tempdir().unwrap();
        for entry in self.data.path().read_dir().unwrap().flatten().filter(|entry| entry.path().is_file()) {
            std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
        let store = Connection::open(copy.path().join(FILE_NAME)).unwrap();
        let ask = |sql| store.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
        assert_eq!(ask("PRAGMA integrity_check"), "ok");
        assert_eq!(ask("SELECT name FROM sqlite_schema WHERE name = 'journal'"), "journal");
    }
}
