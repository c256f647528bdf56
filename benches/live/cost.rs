//! What watching one 8.0 primary each second costs the watcher and the server, beside mongostat.

use std::convert::Infallible;
use std::process::Command;
use std::time::Duration;

use bson::rawdoc;
use leafwatch::model::reply::Reply;
use tokio::time::{Instant, sleep};

use crate::judge;
use crate::report;
use crate::support::*;
use crate::usage::Cpu;

const WARM_UP: Duration = Duration::from_secs(3);
/// Long enough to hold a pass over the collections, and each quicker round.
const SPAN: Duration = Duration::from_secs(62);

#[derive(Clone, Copy)]
struct Cost {
    cpu_ms: f64,
    mebibytes: f64,
    server_cpu_ms: f64,
    kibibytes_sent: f64,
}

pub async fn run() {
    let set = ReplicaSet::start("8.0", "rs1", &[rawdoc! {}], &["--slowms", "30"]).await;
    let server = &set.members[0];
    let client = server.client().await;
    for number in 0..10 {
        client.prepare(&format!("c{number}")).await;
    }
    for busy in [false, true] {
        let state = if busy { "under load" } else { "idle" };
        tokio::select! {
            never = load(server), if busy => match never {},
            () = compare(server, &client, state) => {}
        }
    }
}

/// A stream of finds with a slow one after each hundred, beside a client that always has an operation running.
async fn load(server: &Mongod) -> Infallible {
    let (finds, steady) = (server.client().await, server.client().await);
    let finding = async {
        loop {
            for id in 0..100 {
                finds.run("shop", rawdoc! { "find": "c0", "filter": { "_id": id } }).await;
                sleep(Duration::from_millis(1)).await;
            }
            finds.slow_find("c1", 35).await;
        }
    };
    let working = async {
        loop {
            steady.slow_find("c2", 15).await;
        }
    };
    tokio::select! {
        never = finding => never,
        never = working => never,
    }
}

async fn compare(server: &Mongod, client: &Client, state: &str) {
    let data_dir = tempfile::tempdir().unwrap();
    let ours = |source| {
        let mut command = leafwatch(&[&server.uri(), "--log-source", source, "--listen", "127.0.0.1:0"]);
        command.env("LEAFWATCH_DATA_DIR", data_dir.path().join(source));
        command
    };
    let before = bytes_sent(client).await;
    sleep(WARM_UP).await;
    let workload = (bytes_sent(client).await - before) / WARM_UP.as_secs_f64();
    let peer = measure(
        server,
        client,
        Command::new("mongostat").arg(server.uri() + "directConnection=true"),
        workload,
    )
    .await;
    let by_file = measure(server, client, &mut ours("auto"), workload).await;
    let by_getlog = measure(server, client, &mut ours("getlog"), workload).await;

    let beside = |ours: f64, theirs: f64, unit: &str| {
        format!("{ours:.1} against {theirs:.1} {unit} ({:.2}x)", ours / theirs)
    };
    for (what, ours, theirs, unit) in [
        ("own CPU", by_file.cpu_ms, peer.cpu_ms, "ms/s"),
        ("own memory", by_file.mebibytes, peer.mebibytes, "MiB"),
        ("server's CPU", by_file.server_cpu_ms, peer.server_cpu_ms, "ms/s"),
        ("bytes from the server", by_file.kibibytes_sent, peer.kibibytes_sent, "KiB/s"),
    ] {
        let (goal, factor) = if what == "own CPU" { ("half", 2.0) } else { ("no more than mongostat", 1.0) };
        judge(&format!("{state}: {what}"), &beside(ours, theirs, unit), goal, ours * factor <= theirs);
    }
    let share = by_getlog.server_cpu_ms / 10.0;
    judge(
        &format!("{state}: server's CPU, by getLog"),
        &format!("{share:.2}% of a core"),
        "under 2%",
        share < 2.0,
    );
    let rest = format!(
        "{:.1} ms/s, {:.1} MiB, {:.0} KiB/s",
        by_getlog.cpu_ms, by_getlog.mebibytes, by_getlog.kibibytes_sent
    );
    report(&format!("{state}: own CPU, memory and bytes, by getLog"), &rest);
}

async fn bytes_sent(client: &Client) -> f64 {
    client
        .admin(rawdoc! { "serverStatus": 1, "metrics": false, "wiredTiger": false })
        .await
        .number("network/physicalBytesOut")
        .unwrap()
}

/// The server's CPU is that of the threads that it started for this watcher's connections.
async fn measure(
    server: &Mongod,
    client: &Client,
    watcher: &mut Command,
    workload_bytes_per_second: f64,
) -> Cost {
    let threads_before = Cpu::of(&server.process);
    let watcher = Process::spawn(watcher);
    sleep(WARM_UP).await;
    let (started, bytes, own, servers) =
        (Instant::now(), bytes_sent(client).await, Cpu::of(&watcher), Cpu::of(&server.process));
    sleep(SPAN).await;
    let seconds = started.elapsed().as_secs_f64();
    Cost {
        cpu_ms: Cpu::of(&watcher).since(&own) / seconds,
        mebibytes: watcher.mebibytes("RssAnon"),
        server_cpu_ms: Cpu::of(&server.process).newer_than(&threads_before).since(&servers) / seconds,
        kibibytes_sent: ((bytes_sent(client).await - bytes) / seconds - workload_bytes_per_second) / 1024.0,
    }
}
