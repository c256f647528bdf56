//! What happens to the server, its log and the instance that lives throughout.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bson::rawdoc;
use strum::VariantArray;
use tokio::io::AsyncWriteExt;

use crate::support::*;
use crate::{THRESHOLD, VERSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Trouble {
    ServerKilled,
    ServerRestarted,
    ServerFrozen,
    LogRenamed,
    LogTruncated,
    ConnectionSpoiled,
    ViewersStall,
    FrozenThroughRotations,
}

pub struct Site {
    server: Mongod,
    proxy: Proxy,
    random: fastrand::Rng,
    copies: u32,
    pub monitor: Leafwatch,
    pub tally: BTreeMap<Trouble, u32>,
    pub memory: Vec<f64>,
    pub slowest_answer: Duration,
}

impl Site {
    pub async fn new(server: Mongod, random: fastrand::Rng) -> Self {
        let proxy = Proxy::start(server.name()).await;
        let monitor = Leafwatch::start(&[&proxy.name, THRESHOLD]).await;
        assert_eq!(monitor.watching(&proxy.name).await["slow_log"]["source"]["kind"], "file");
        let (tally, memory, slowest_answer) = Default::default();
        Self { server, proxy, random, copies: 0, monitor, tally, memory, slowest_answer }
    }

    pub async fn suffer_until(&mut self, end: Instant) {
        let mut deck = Trouble::VARIANTS.to_vec();
        loop {
            self.random.shuffle(&mut deck);
            for &trouble in &deck {
                if Instant::now() >= end {
                    return;
                }
                self.suffer(trouble).await;
                self.shows(true).await;
                self.observe().await;
                *self.tally.entry(trouble).or_default() += 1;
                let (left, resident) = (end - Instant::now(), self.memory.last().unwrap());
                eprintln!("{:>5} s left, {resident:.1} MiB after {trouble:?}", left.as_secs());
            }
        }
    }

    async fn suffer(&mut self, trouble: Trouble) {
        match trouble {
            Trouble::ServerKilled | Trouble::ServerRestarted => {
                self.server.process.signal(if trouble == Trouble::ServerKilled { "KILL" } else { "TERM" });
                self.server.process.exit().await;
                self.shows(false).await;
                self.server.start_again(VERSION, true).await;
            }
            Trouble::ServerFrozen => {
                self.server.process.freeze().await;
                self.shows(false).await;
                self.observe().await;
                self.server.process.signal("CONT");
            }
            Trouble::LogRenamed => self.rotate(true).await,
            Trouble::LogTruncated => self.rotate(false).await,
            Trouble::ConnectionSpoiled => {
                self.proxy.set(
                    self.random.choice([Fault::Cut, Fault::Huge, Fault::Noise, Fault::HalfOpen]).unwrap(),
                );
                self.shows(false).await;
                self.observe().await;
                self.proxy.set(Fault::None);
            }
            Trouble::ViewersStall => {
                let mut stalled = Vec::new();
                for _ in 0..10 {
                    let mut request = tokio::net::TcpStream::connect(&self.monitor.address).await.unwrap();
                    request.write_all(b"GET / HTTP/1.1\r\nHost: loc").await.unwrap();
                    stalled.push((request, self.monitor.viewer().await));
                }
                self.observe().await;
                self.monitor.viewer().await.until("slow_operations", |_| true).await;
            }
            Trouble::FrozenThroughRotations => {
                self.monitor.process.freeze().await;
                for _ in 0..self.random.u8(1..=3) {
                    let by_rename = self.random.bool();
                    self.rotate(by_rename).await;
                }
                self.monitor.process.signal("CONT");
            }
        }
    }

    async fn rotate(&mut self, by_rename: bool) {
        // The server names a copy by the second.
        tokio::time::sleep(Duration::from_millis(1100)).await;
        if by_rename {
            self.server.client().await.admin(rawdoc! { "logRotate": 1 }).await;
            return;
        }
        // A line written between the copy and the truncation would be in no file to count it from.
        self.server.process.freeze().await;
        self.copies += 1;
        let log = self.server.log_path();
        std::fs::copy(&log, log.with_added_extension(format!("{:08}", self.copies))).unwrap();
        std::fs::File::create(log).unwrap();
        self.server.process.signal("CONT");
    }

    async fn shows(&self, up: bool) {
        self.monitor.server_until(&self.proxy.name, |state| state["up"] == up).await;
    }

    /// Lets a few seconds pass as a viewer and Prometheus would.
    async fn observe(&mut self) {
        for _ in 0..self.random.u8(1..=5) {
            for path in ["/", "/metrics"] {
                let asked = Instant::now();
                self.monitor.text(path).await;
                self.slowest_answer = self.slowest_answer.max(asked.elapsed());
            }
            self.memory.push(self.monitor.process.mebibytes("VmRSS"));
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}
