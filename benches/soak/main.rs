//! Runs two instances beside a loaded server through random faults: `scripts/soak [MINUTES [SEED]]`.
//!
//! One instance lives throughout, and the other is killed again and again. Linux only, since it reads /proc.

mod faults;
#[path = "../../tests/integration/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod victim;

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use bson::rawdoc;
use serde_json::Value;
use support::*;

const VERSION: &str = "8.0";
/// Every operation is logged and counted, so the load needs no costly ones.
const THRESHOLD: &str = "--threshold=0";
const KILLS_PER_MINUTE: u64 = 5;
const ALLOWED_GROWTH: f64 = 1.1;

#[tokio::main]
async fn main() {
    let mut numbers = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let mut next = || numbers.next().map(|text| text.parse::<u64>().expect("usage: soak [MINUTES [SEED]]"));
    let (minutes, seed) = (next().unwrap_or(20), next().unwrap_or_else(|| fastrand::u64(..1_000_000)));
    println!("{minutes} minutes, seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);

    let server = Mongod::start(VERSION, &["--slowms=-1"]).await;
    let (uri, log) = (server.uri(), server.log_path());
    let mut victim = victim::Victim::new(&server, random.fork()).await;
    let mut site = faults::Site::new(server, random.fork()).await;
    let (end, is_over) = (Instant::now() + Duration::from_secs(minutes * 60), Cell::new(false));
    let trouble = async {
        tokio::join!(site.suffer_until(end), victim.suffer_until(end, minutes * KILLS_PER_MINUTE));
        is_over.set(true);
    };
    tokio::join!(trouble, load(&uri, random, &is_over));

    let client = Client::connect(&uri, "soak").await;
    client.run("last", rawdoc! { "find": "last" }).await;
    let (logged, survivor) = (logged(&log), victim.start().await);
    let (steady, killed) = (counted(&site.monitor).await, counted(&survivor).await);
    let exported = site.monitor.metrics().await;
    let exported: f64 = (0..COLLECTIONS)
        .filter_map(|number| {
            exported.sum("leafwatch_slow_operations_total", &[("namespace", &format!("soak.c{number}"))])
        })
        .sum();
    let missed = site.monitor.api("servers").await[0]["slow_log"]["missed_lines"].clone();
    let memory: Vec<f64> = site.memory.chunks(site.memory.len().div_ceil(4)).map(median).collect();

    println!("faults: {:?}", site.tally);
    println!("kills: {}, with the store whole after each", victim.kills);
    println!("stops by SIGTERM: {}, the slowest in {:.2?}", victim.stops, victim.slowest_stop);
    println!("slowest answer of the page and /metrics: {:.2?}", site.slowest_answer);
    println!("resident MiB, the median of each quarter: {memory:.1?}");
    println!("operations and their ms: logged {logged:?}, steady {steady:?}, killed {killed:?}");
    println!("the steady instance's counter: {exported}, and its missed lines: {missed}");
    if [steady, killed] != [logged; 2] {
        let kept = tempfile::tempdir().unwrap().keep();
        for (name, monitor) in [("steady.json", &site.monitor), ("killed.json", &survivor)] {
            let operations = monitor.text("/api/v1/slow-operations?range=year&limit=20000").await;
            std::fs::write(kept.join(name), operations).unwrap();
        }
        std::fs::rename(log.parent().unwrap(), kept.join("server")).unwrap();
        println!("the logs, and each instance's newest operations, are kept in {}", kept.display());
    }
    assert!(logged.0 > minutes * 100, "the load did not run");
    assert!(
        [steady, killed] == [logged; 2] && exported == logged.0 as f64 && missed == 0,
        "the counts differ"
    );
    assert!(memory[3] <= memory[1] * ALLOWED_GROWTH, "memory grew");
    assert!(victim.slowest_stop < Duration::from_secs(2), "a stop was slow");
    println!("passed");
}

const COLLECTIONS: u32 = 20;

async fn load(uri: &str, mut random: fastrand::Rng, is_over: &Cell<bool>) {
    while !is_over.get() {
        let client = Client::connect(uri, "soak").await;
        let mut find = || {
            let (collection, field) = (random.u32(..COLLECTIONS), random.u32(..5));
            rawdoc! { "find": format!("c{collection}"), "filter": { (bson::raw::CString::try_from(format!("f{field}")).unwrap()): random.i32(..) } }
        };
        while !is_over.get() && client.try_run("soak", find()).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
    }
}

/// The load's operations and their total time, read from the log and its copies without leafwatch's parser.
fn logged(log: &Path) -> (u64, u64) {
    let files = log.parent().unwrap().read_dir().unwrap().flatten().filter(|entry| entry.path().is_file());
    let text: String = files.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect();
    // Truncation leaves zeros where the server does not append.
    text.split(['\n', '\0'])
        .filter(|line| line.contains(r#""msg":"Slow query""#) && line.contains(r#""ns":"soak."#))
        // leafwatch asks about these collections too.
        .filter(|line| line.contains(r#""appName":"soak""#))
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["attr"]["durationMillis"].as_u64().unwrap())
        .fold((0, 0), |(count, total), millis| (count + 1, total + millis))
}

async fn counted(monitor: &Leafwatch) -> (u64, u64) {
    let shapes =
        monitor.api_until("shapes?range=year", |shapes| shapes.to_string().contains("last.last")).await;
    let own =
        || items(&shapes).iter().filter(|shape| shape["namespace"].as_str().unwrap().starts_with("soak."));
    let sum = |field: &str| own().map(|shape| shape[field].as_u64().unwrap()).sum();
    (sum("count"), sum("total_ms"))
}

fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
