//! `stat` beside mongostat, and `doctor`.

use std::process::Command;

use crate::median_ms;
use crate::report;
use crate::support::*;

pub async fn run() {
    let server = Mongod::start("8.0", &[]).await;
    let mut mongostat = Command::new("mongostat");
    mongostat.args([&server.uri(), "--rowcount", "1"]);
    for (what, mut command) in [
        ("stat, to its first row of rates", leafwatch(&["stat", &server.uri(), "--count", "1"])),
        ("mongostat, the same", mongostat),
        ("doctor", leafwatch(&["doctor", &server.uri()])),
    ] {
        let time = median_ms(3, async || assert!(command.output().unwrap().status.success())).await;
        report(what, &format!("{time:.0} ms"));
    }
}
