//! The host's figures, against what this machine says of itself.

use std::io::Write;
use std::process::Command;

use bson::rawdoc;
use serde_json::{Value, json};

use crate::support::*;

const MIB: f64 = 1024.0 * 1024.0;

/// The number in one column of a file's first line that starts so.
fn proc(file: &str, start: &str, column: usize) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{file}")).unwrap();
    let line = text.lines().find(|line| line.starts_with(start)).unwrap();
    line.split_whitespace().nth(column).unwrap().parse().unwrap()
}

fn size_and_free_bytes(server: &Mongod) -> [f64; 2] {
    let table = Command::new("df").arg("-Pk").arg(server.folder.path()).output().unwrap().stdout;
    let table = String::from_utf8(table).unwrap();
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    [1, 3].map(|column| row[column].parse::<f64>().unwrap() * 1024.0)
}

fn host_problem(state: &Value) -> Option<&Value> {
    items(&state["features_off"]).iter().find(|off| off["feature"] == "host_usage")
}

async fn a_monitoring_user_sees_the_host(version: &str) {
    let server = Mongod::start(version, &["--auth", "--setParameter", WITH_DIAGNOSTIC_DATA]).await;
    let (client, name) = (server.create_users().await, server.name());
    let idle_ms_before = proc("stat", "cpu ", 4) * 10.0;
    let monitor = Leafwatch::start(&[&server.uri_as("mon:secret@"), "--interval", "200ms"]).await;
    let always = [
        "cpu_percent",
        "host_cores",
        "host_cpu_percent",
        "host_iowait_percent",
        "host_steal_percent",
        "host_memory_available_bytes",
        "host_memory_limit_bytes",
        "host_swap_used_bytes",
        "host_swap_in_pages_per_second",
        "disk_free_bytes",
        "failed_commands_per_second",
        "write_conflicts_per_second",
        "ttl_deletes_per_second",
        "transactions_open",
        "transactions_aborted_per_second",
        "cache_application_evictions_per_second",
        "cache_wait_percent",
        "checkpoint_duration_ms",
    ];
    let state =
        monitor.server_until(&name, |state| always.iter().all(|id| state["latest"][id].is_number())).await;
    assert_eq!(state["features_off"], json!([]), "{version}");
    let latest = |id: &str| state["latest"][id].as_f64().unwrap();
    let (memory, [size, free]) = (proc("meminfo", "MemTotal", 1) * 1024.0, size_and_free_bytes(&server));
    assert!(latest("host_cores") >= std::thread::available_parallelism().unwrap().get() as f64, "{state}");
    assert!((MIB..memory).contains(&latest("host_memory_available_bytes")), "{state}");
    assert!((MIB..=memory + MIB).contains(&latest("host_memory_limit_bytes")), "{state}");
    assert!((latest("disk_size_bytes") / size - 1.0).abs() < 0.001, "{size}: {state}");
    assert!((latest("disk_free_bytes") - free).abs() < size / 10.0, "{free}: {state}");

    let text = monitor.text("/metrics").await;
    let scrape = Scrape::parse(&text);
    assert_eq!(scrape.sum("mongodb_sys_memory_MemTotal_kb", &[]), Some(memory / 1024.0));
    let idle_ms = scrape.sum("mongodb_sys_cpu_idle_ms", &[]).unwrap();
    assert!((idle_ms_before - 1e6..=proc("stat", "cpu ", 4) * 10.0).contains(&idle_ms), "{version}");
    // A machine may have no disk of its own, as some containers do not.
    let has_disks = text.contains("mongodb_sys_disks_");
    assert_eq!(state["latest"]["disk_busy_percent"].is_number(), has_disks, "{state}");
    assert!(!text.contains("DISK") && !text.contains("disks__") && !text.contains("disks_loop"));
    // It exits with 3 for names in a style that it dislikes, as Percona's are, and with 1 for what it cannot read.
    let mut check = Process::spawn(Command::new("promtool").args(["check", "metrics"]));
    check.child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(matches!(check.exit().await.code(), Some(0 | 3)), "{}", check.stderr());

    let series = async |id: &str, accept: fn(f64) -> bool| {
        let has = |answer: &Value| items(&answer["values"][id]).iter().filter_map(Value::as_f64).any(accept);
        monitor.api_until(&format!("series?names={id}"), has).await["values"][id].clone()
    };
    client.prepare("orders").await;
    client.slow_find("orders", 300).await;
    for _ in 0..20 {
        client.try_run("shop", rawdoc! { "find": "orders", "filter": { "$wrong": 1 } }).await.unwrap_err();
    }
    series("read_latency_p99_ms", |millis| millis >= 196.0).await;
    series("write_latency_p50_ms", |millis| millis > 0.0).await;
    series("failed_commands_per_second", |rate| rate > 0.0).await;
    series("cpu_percent", |percent| percent > 1.0).await;
    let polls = series("host_cpu_percent", |percent| percent > 0.0).await;
    let known: Vec<_> = items(&polls).iter().filter_map(Value::as_f64).collect();
    assert!(known.windows(2).any(|pair| pair[0] == pair[1]), "each stands in several samples: {polls}");
}

#[tokio::test]
async fn a_monitoring_user_sees_the_host_of_each_version() {
    futures_util::future::join_all(["4.2", "6.0", "8.0", "8.3"].map(a_monitoring_user_sees_the_host)).await;
}

#[tokio::test]
async fn a_refusal_turns_off_one_feature_and_is_no_failed_command() {
    let server = Mongod::start("8.0", &["--auth", "--setParameter", WITH_DIAGNOSTIC_DATA]).await;
    let root = server.create_users().await;
    let refuse = async |commands: bson::RawBson| {
        let data = rawdoc! { "failCommands": commands, "errorCode": 13 };
        root.admin(rawdoc! { "configureFailPoint": "failCommand", "mode": "alwaysOn", "data": data }).await;
    };
    let (uri, name) = (server.uri_as("mon:secret@"), server.name());
    let off = |state: &Value| {
        Vec::from_iter(items(&state["features_off"]).iter().map(|off| off["feature"].clone()))
    };

    refuse(bson::rawbson!(["getDiagnosticData"])).await;
    let monitor = Leafwatch::start(&[&uri, "--interval", "200ms"]).await;
    let others = ["cpu_percent", "host_cores", "disk_free_bytes"];
    let is_settled = |state: &Value| {
        off(state) == ["host_usage"] && others.iter().all(|id| state["latest"][id].is_number())
    };
    assert_eq!(monitor.server_until(&name, is_settled).await["latest"]["host_cpu_percent"], Value::Null);
    assert!(!monitor.text("/metrics").await.contains("mongodb_sys_"));
    drop(monitor);

    refuse(bson::rawbson!(["hostInfo"])).await;
    let monitor = Leafwatch::start(&[&uri, "--interval", "200ms"]).await;
    let is_settled =
        |state: &Value| off(state) == ["host_limits"] && state["latest"]["host_cpu_percent"].is_number();
    let latest = monitor.server_until(&name, is_settled).await["latest"].take();
    assert_eq!((&latest["host_cores"], &latest["failed_commands_per_second"]), (&Value::Null, &json!(0.0)));
}

#[tokio::test]
async fn without_diagnostic_data_the_host_is_unknown_until_the_fix_is_run() {
    let server = Mongod::start("6.0", &[]).await;
    let monitor = Leafwatch::start(&[&server.uri(), "--interval", "200ms"]).await;
    let state = monitor.server_until(&server.name(), |state| host_problem(state).is_some()).await;
    assert_eq!(state["latest"]["host_cpu_percent"], Value::Null);
    assert_eq!(
        host_problem(&state).unwrap()["fix"],
        "db.adminCommand({ setParameter: 1, diagnosticDataCollectionEnabled: true })"
    );
    server.client().await.admin(rawdoc! { "setParameter": 1, "diagnosticDataCollectionEnabled": true }).await;
    let is_on = |state: &Value| {
        host_problem(state).is_none() && state["latest"]["host_memory_available_bytes"].is_number()
    };
    monitor.server_until(&server.name(), is_on).await;
}
