//! The two workloads from `examples/`, at full size: how soon the cause is named, and what the advice gains.

use crate::judge;
use crate::report;
use crate::support::*;

pub async fn run() {
    let server = Mongod::start("8.0", &["--slowms", "30"]).await;
    let monitor = Leafwatch::start(&[&server.uri()]).await;
    monitor.watching(&server.name()).await;
    let run = |name| {
        // The friends take longer to store than a test would wait.
        let output =
            example(name).args([server.uri(), format!("http://{}", monitor.address)]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let output = String::from_utf8(output.stdout).unwrap();
        ["named the cause after ", "before: ", "after: "].map(|phrase| figures(&output, phrase))
    };

    let [named, before, after] = run("bulk_upsert");
    for (index, what) in ["upserts on two fields", "upserts on four fields"].into_iter().enumerate() {
        judge(what, &format!("named after {:.1} s", named[index]), "within 5 s", named[index] <= 5.0);
        report("  before and after the advice", &format!("{} and {} a second", before[index], after[index]));
    }
    let [named, before, after] = run("friend_chains");
    report("chains of friends", &format!("named after {:.1} s, at {:.1} s a chain", named[0], before[0]));
    judge("  after the advice", &format!("{:.3} s a chain", after[0]), "under 0.15 s", after[0] < 0.15);
}
