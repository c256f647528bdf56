//! What the workloads that follow leafwatch's advice share: asking for it, and building it.

#[path = "../monitor/mod.rs"]
mod monitor;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bson::{Document, doc};
use leafwatch::model::index::{Key, default_name};
use mongodb::options::ClientOptions;
use mongodb::{Client, Database};
use serde::Deserialize;

use monitor::Monitor;

const PATIENCE: Duration = Duration::from_secs(60);

/// An entry of `/api/v1/advice`.
#[derive(Deserialize)]
pub struct Advice {
    namespace: String,
    key: Key,
    options: Document,
    command: String,
    shapes: Vec<Served>,
}

#[derive(Deserialize)]
struct Served {
    operation: String,
}

pub async fn connect(uri: &str, database: &str, application: &str) -> Result<Database> {
    let mut options = ClientOptions::parse(uri).await?;
    options.app_name = Some(application.to_owned());
    Ok(Client::with_options(options)?.database(database))
}

/// Waits until leafwatch has advice on the collection for each of these operations, and says how long that took.
pub async fn await_advice(monitor: &str, namespace: &str, operations: &[&str]) -> Result<Vec<Advice>> {
    let (started, monitor) = (Instant::now(), Monitor::at(monitor)?);
    let path = format!("advice?from={}", jiff::Timestamp::now().as_millisecond());
    loop {
        let mut advice: Vec<Advice> = monitor.ask(&path).await?;
        advice.retain(|advice| advice.namespace == namespace);
        let served: Vec<_> =
            advice.iter().flat_map(|advice| &advice.shapes).map(|shape| &*shape.operation).collect();
        if operations.iter().all(|operation| served.contains(operation)) {
            println!("leafwatch named the cause after {:.1} s", started.elapsed().as_secs_f64());
            return Ok(advice);
        }
        ensure!(
            started.elapsed() < PATIENCE,
            "leafwatch has no advice for {namespace}: is the server's slowms at its threshold?"
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub async fn build(database: &Database, advice: Vec<Advice>) -> Result<()> {
    for Advice { namespace, key, options: mut index, command, .. } in advice {
        println!("building {command}");
        index.entry("name".to_owned()).or_insert(default_name(&key).into());
        index.insert(
            "key",
            key.into_iter().map(|(field, direction)| (field, direction.into())).collect::<Document>(),
        );
        let collection = namespace.split_once('.').unwrap_or_default().1;
        database.run_command(doc! { "createIndexes": collection, "indexes": [index] }).await?;
    }
    Ok(())
}
