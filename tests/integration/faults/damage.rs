//! Seeded damage to replies and to the config file. `LEAFWATCH_TEST_EFFORT` multiplies the rounds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bson::{RawDocument, RawDocumentBuf, rawdoc};
use clap::{Args, FromArgMatches};
use fastrand::Rng;
use leafwatch::analysis::running::{Correlator, Dialect, Reader, aggregate_command};
use leafwatch::analysis::status::membership::{self, Membership};
use leafwatch::analysis::status::usage::Top;
use leafwatch::analysis::status::{Discount, Reading, Sample, indexes, native, sizes};
use leafwatch::config::{Watch, WatchFlags};
use leafwatch::model::reply::Reply;
use leafwatch::source::client::first_batch;

use crate::support::*;

const NOW: i64 = 1_800_000_000_000;

/// Every reader gets every kind of reply, as two samples in a row.
fn read_everywhere(first: &RawDocument, second: &RawDocument) {
    let (mut before, now) = (Reading::read(first), Reading::read(second));
    Discount::default().apply(Some(&mut before), &now, Default::default());
    let sample = Sample::derive(&now, Some(&before), None);
    assert!((0..sample.values().len()).filter_map(|index| sample.at(index)).all(f64::is_finite));
    _ = (now.restarted_since(&before), now.most_locked_database(&before), native::flatten(second));
    _ = now.latencies.zip(before.latencies).map(|(now, before)| now.slow_since(&before, 30));
    _ = (Membership::read(second), membership::replica_set(second));
    _ = second.section("config").map(membership::member_settings);
    _ = Top::read(second, NOW + 1000).busiest_since(&Top::read(first, NOW), &Default::default());
    _ = sizes::database_stats("shop".into(), second, NOW);
    _ = sizes::collection_stats("shop.orders".into(), second, &[], NOW);
    first_batch(second).for_each(|row| _ = (indexes::from_usage(row), indexes::from_spec(row)));
    let (mut reader, mut correlator) = (Reader::new(Dialect::default()), Correlator::default());
    for (reply, time) in [(first, NOW), (second, NOW + 1000), (first, NOW + 2000)] {
        let sample = reader.read(first_batch(reply).next().unwrap_or(reply), time);
        correlator.observe(&sample, time, 0, true);
        sample.view("server:1".into(), time);
    }
    correlator.take_unlogged(NOW + 60_000);
}

fn with_flipped_bytes(reply: &RawDocument, random: &mut Rng) -> RawDocumentBuf {
    let mut bytes = reply.as_bytes().to_vec();
    for _ in 0..random.u8(1..5) {
        let at = random.usize(4..bytes.len() - 1);
        bytes[at] = random.u8(..);
    }
    RawDocumentBuf::from_bytes(bytes).unwrap()
}

/// Keeps an operation running, and another waiting for its lock, while `work` runs.
async fn with_contention<T>(server: &Mongod, work: impl Future<Output = T>) -> T {
    let (holder, waiter) = (server.client().await, server.client().await);
    let contention = async {
        loop {
            let hold = rawdoc! { "sleep": 1, "millis": 700, "lock": "w", "lockTarget": "shop.orders" };
            let write = rawdoc! { "update": "orders", "updates": [{ "q": { "a": 1 }, "u": { "a": 2 } }] };
            _ = tokio::join!(holder.try_run("admin", hold), waiter.try_run("shop", write));
            waiter.slow_find("orders", 300).await;
        }
    };
    tokio::select! {
        outcome = work => outcome,
        () = contention => unreachable!(),
    }
}

#[tokio::test]
async fn no_damaged_reply_makes_a_reader_or_the_monitor_panic() {
    let set = ReplicaSet::start("8.0", "rs", &[rawdoc! {}], &["--slowms", "30"]).await;
    let (server, mut random) = (&set.members[0], Rng::with_seed(1));
    let client = server.client().await;
    client.prepare("orders").await;
    let mut replies = Vec::new();
    for command in ["serverStatus", "isMaster", "replSetGetStatus", "replSetGetConfig", "top", "dbStats"] {
        replies.push(client.admin(RawDocumentBuf::try_from(&bson::doc! { command: 1 }).unwrap()).await);
    }
    let usage = rawdoc! { "aggregate": "orders", "pipeline": [{ "$indexStats": {} }], "cursor": {} };
    for command in [rawdoc! { "collStats": "orders" }, rawdoc! { "listIndexes": "orders" }, usage] {
        replies.push(client.run("shop", command).await);
    }
    for version in ["2.0", "2.2", "2.6", "3.0"] {
        replies.extend(["serverStatus.2", "inprog"].map(|name| Replay::capture(version, name)));
    }
    let has_two =
        |reply: &RawDocumentBuf| first_batch(reply).any(|list| list.documents("inprog").count() >= 2);
    let running = eventually("contention", async || client.admin(aggregate_command(false)).await, has_two);
    replies.push(with_contention(server, running).await);

    let mut failures = 0;
    for reply in replies.iter().cycle().take(replies.len() * 20 * effort() as usize) {
        let [first, second] = [(); 2].map(|()| match random.u8(..4) {
            0 => reply.clone(),
            1 => with_flipped_bytes(reply, &mut random),
            _ => damaged(reply, random.choice([3, 10, 50]).unwrap(), &mut random),
        });
        failures += usize::from(catch_unwind(|| read_everywhere(&first, &second)).is_err());
    }

    // Through the binary, what the readers let pass also reaches ingest, the rules, the store and the outputs.
    let proxy = Proxy::start(server.name()).await;
    let uri = format!("mongodb://{}/?directConnection=true", proxy.name);
    let monitor = Leafwatch::start(&[&uri, "--interval", "100ms", "--log-source", "getlog"]).await;
    monitor.watching(&proxy.name).await;
    proxy.set(Fault::Damaged);
    let enough = proxy.requests() + 100 * effort().min(30) as usize;
    let look = async || {
        monitor.metrics().await;
        for path in "servers shapes current-operations collections indexes alerts events".split(' ') {
            monitor.api(path).await;
        }
        let series = monitor.api("series").await;
        let mut values = series["values"].as_object().unwrap().values().flat_map(items);
        values.any(|value| value.as_f64() > Some(1e15))
    };
    let looking = async {
        while proxy.requests() < enough {
            look().await;
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        }
        eventually("a damaged figure to arrive", look, |has_arrived| *has_arrived).await;
    };
    with_contention(server, looking).await;
    proxy.set(Fault::None);
    let stderr = monitor.process.stderr();
    let panics: Vec<_> = stderr.lines().filter(|line| line.contains("panicked")).collect();
    assert!(failures == 0 && panics.is_empty(), "{failures} in the readers, and {panics:#?}");
    monitor.watching(&proxy.name).await;
}

const CONFIG: &str = r#"threshold = "50ms"
interval = "2s"
listen = "127.0.0.1:9216"
public_url = "https://ops.example/mongo"
split = "1/2"
export_collections = 10
data_dir = "data"
servers = ["mongodb://mon:CANARY@db1:27017,db2/?authSource=admin&tls=false", { uri = "db3:1", log_file = "x" }]
webhook = "https://hooks.example/CANARY"
[retention]
seconds = "3d"
max_size = "20GB"
[rules.replication_lag]
warning = "2m"
critical = false
for = "1m"
[rules.slow_query]
repeats = 5
factor = 10
thresholds = [{ namespace = "reports.*", threshold = "5s" }]
[rules.own]
series = "cursors_open"
above = 5000
[[sinks]]
kind = "email"
url = "smtp://mon:CANARY@127.0.0.1:25"
from = "a@example.com"
to = ["b@example.com"]
"#;

#[test]
fn a_damaged_config_is_accepted_or_refused_without_a_panic_or_its_secrets() {
    let pieces: Vec<_> = "\"|'|[|]|{|}|=|,|.|\n|#|\\|\0|é|@|:|/|%|?|-|-1|0|nan|inf|1e308|99999999999999999999|9223372036854775807|9999999999y|true|1979-05-27|"
        .split('|')
        .collect();
    let (file, mut random) = (tempfile::NamedTempFile::new().unwrap(), Rng::with_seed(1));
    let command = WatchFlags::augment_args(clap::Command::new("leafwatch")).mut_args(|flag| flag.env(None));
    let matches = command.get_matches_from(["leafwatch", "--config", file.path().to_str().unwrap()]);
    let flags = WatchFlags::from_arg_matches(&matches).unwrap();
    let refusal = |text: &str| {
        std::fs::write(&file, text).unwrap();
        catch_unwind(AssertUnwindSafe(|| Watch::resolve(flags.clone()).err().map(|invalid| invalid.0)))
    };
    assert_eq!(refusal(CONFIG).unwrap(), None);
    let (rounds, mut refused, mut wrong) = (500 * effort(), 0, std::collections::BTreeSet::new());
    for _ in 0..rounds {
        let mut text = CONFIG.to_owned();
        for _ in 0..random.u8(1..3) {
            let piece = random.choice(&pieces).unwrap();
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let value = text[start..].find("= ").map(|at| start + at + 2);
            match value.and_then(|from| Some(from..from + text[from..].find('\n')?)).filter(|_| random.bool())
            {
                Some(value) => {
                    let secret = text
                        .lines()
                        .filter(|line| line.contains("CANARY"))
                        .filter_map(|line| line.split_once("= "));
                    let misplaced =
                        random.choice(secret.map(|(_, value)| value.to_owned()).collect::<Vec<_>>());
                    let choices = [piece.to_string(), format!("\"{piece}\""), misplaced.unwrap_or_default()];
                    text.replace_range(value, &random.choice(choices).unwrap());
                }
                None => text.replace_range(start..text.ceil_char_boundary(start + random.usize(..4)), piece),
            }
        }
        match refusal(&text) {
            Ok(Some(message)) if message.contains("CANARY") => _ = wrong.insert(message),
            Ok(message) => refused += u64::from(message.is_some()),
            Err(_) => _ = wrong.insert(text),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(refused > rounds / 2 && refused < rounds, "{refused} of {rounds} were refused");
}
