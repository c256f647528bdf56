//! From the stamp on a real server's log line to the frame at a viewer.

use std::time::Duration;

use bson::rawdoc;

use crate::judge;
use crate::now_ms;
use crate::percentiles;
use crate::support::*;

pub async fn run() {
    let server = Mongod::start("8.0", &["--slowms", "30"]).await;
    let client = server.client().await;
    for (source, count, goal_ms) in [("auto", 300, 20.0), ("getlog", 300, 1500.0)] {
        let monitor = Leafwatch::start(&[&server.uri(), "--log-source", source]).await;
        monitor.watching(&server.name()).await;
        let mut viewer = monitor.viewer().await;
        let write = async {
            for _ in 0..count {
                client.admin(rawdoc! { "sleep": 1, "millis": 32, "lock": "none" }).await;
                tokio::time::sleep(Duration::from_millis(fastrand::u64(0..20))).await;
            }
        };
        let read = async {
            let mut delays = Vec::new();
            while delays.len() < count {
                let frame = viewer.until("slow_operations", |_| true).await;
                delays.extend(
                    items(&frame["operations"])
                        .iter()
                        .map(|operation| now_ms() - operation["time"].as_f64().unwrap()),
                );
            }
            percentiles(delays)
        };
        let ((), (median, p99)) = tokio::join!(write, read);
        let what = format!("log line to viewer, by {}", if source == "auto" { "file" } else { "getLog" });
        judge(
            &what,
            &format!("p50 {median:.1} ms, p99 {p99:.1} ms"),
            &format!("p99 under {goal_ms} ms"),
            p99 < goal_ms,
        );
    }
}
