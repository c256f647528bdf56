//! Imports that upsert on a key with no index, before and after they take leafwatch's advice.
//!
//! It replaces the database `leafwatch_import`.

mod advisor;

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bson::{DateTime, Document, doc};
use clap::{Parser, ValueEnum};
use futures_util::TryStreamExt;
use mongodb::Database;

const DATABASE: &str = "leafwatch_import";
const BATCH: i32 = 60;
const READ_PAUSE: Duration = Duration::from_millis(200);

#[derive(Parser)]
struct Arguments {
    uri: String,
    /// Such as http://127.0.0.1:9216. Without it, no index is built.
    monitor: Option<String>,
    /// Run only this import.
    #[arg(long)]
    only: Option<Import>,
    /// How many documents each collection starts with.
    #[arg(long, default_value_t = 150_000)]
    documents: i32,
    /// How long to measure, before and after.
    #[arg(long, default_value_t = 15.0)]
    seconds: f64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Import {
    /// Upserts on two fields.
    Products,
    /// Upserts on four fields, beside reads that filter on three of them and sort by a fifth.
    Prices,
}

impl Import {
    fn collection(self) -> &'static str {
        if self == Self::Products { "products" } else { "prices" }
    }

    fn key(self, number: i32) -> Document {
        match self {
            Self::Products => doc! { "tenant": number % 40, "sku": format!("sku-{}", number / 40) },
            Self::Prices => {
                let item = number / 30;
                doc! { "market": item % 7, "vendor": item % 50, "sku": format!("sku-{item}"), "day": number % 30 }
            }
        }
    }
}

fn values() -> Document {
    doc! { "cents": fastrand::i32(100..50_000), "updated": DateTime::now() }
}

struct Job {
    import: Import,
    writer: Database,
    reader: Database,
    /// How many records the collection holds.
    records: AtomicI32,
}

impl Job {
    async fn fill(&self, documents: i32) -> Result<()> {
        let collection = self.writer.collection(self.import.collection());
        for first in (0..documents).step_by(5000) {
            let record = |number| self.import.key(number).into_iter().chain(values()).collect::<Document>();
            collection.insert_many((first..documents.min(first + 5000)).map(record)).await?;
        }
        self.records.store(documents, Ordering::Relaxed);
        Ok(())
    }

    /// Upserts new records for at least so long, and gives their rate.
    async fn upsert(&self, span: Duration) -> Result<f64> {
        let (started, mut done) = (Instant::now(), 0);
        while done == 0 || started.elapsed() < span {
            let first = self.records.fetch_add(BATCH, Ordering::Relaxed);
            let statement =
                |number| doc! { "q": self.import.key(number), "u": { "$set": values() }, "upsert": true };
            let updates: Vec<_> = (first..first + BATCH).map(statement).collect();
            let reply = self
                .writer
                .run_command(doc! { "update": self.import.collection(), "updates": updates })
                .await?;
            ensure!(reply.get_i32("n")? == BATCH, "the batch failed: {reply}");
            done += BATCH;
        }
        Ok(f64::from(done) / started.elapsed().as_secs_f64())
    }

    /// Reads items' latest prices for so long, and gives the mean time of a read.
    async fn read(&self, span: Duration) -> Result<Option<Duration>> {
        let (started, mut times) = (Instant::now(), Vec::new());
        while self.import == Import::Prices && started.elapsed() < span {
            let mut item = self.import.key(fastrand::i32(0..self.records.load(Ordering::Relaxed)));
            item.remove("day");
            let (asked, prices) =
                (Instant::now(), self.reader.collection::<Document>(self.import.collection()));
            prices.find(item).sort(doc! { "updated": -1 }).limit(5).await?.try_collect::<Vec<_>>().await?;
            times.push(asked.elapsed());
            tokio::time::sleep(READ_PAUSE).await;
        }
        Ok(times.iter().sum::<Duration>().checked_div(times.len() as u32))
    }

    async fn measure(&self, when: &str, span: Duration) -> Result<()> {
        let (rate, read) = tokio::try_join!(self.upsert(span), self.read(span))?;
        let read =
            read.map(|time| format!(", {:.1} ms a read", time.as_secs_f64() * 1000.0)).unwrap_or_default();
        println!("{when}: {rate:.0} upserts a second{read}");
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { uri, monitor, only, documents, seconds } = Arguments::parse();
    ensure!(documents > 0, "--documents must be at least 1");
    let span = Duration::try_from_secs_f64(seconds)?;
    let writer = advisor::connect(&uri, DATABASE, "catalog-import").await?;
    let reader = advisor::connect(&uri, DATABASE, "storefront").await?;
    writer.drop().await?;
    for import in [Import::Products, Import::Prices]
        .into_iter()
        .filter(|import| only.is_none_or(|only| only == *import))
    {
        let job = Job { import, writer: writer.clone(), reader: reader.clone(), records: AtomicI32::new(0) };
        let namespace = format!("{DATABASE}.{}", import.collection());
        job.fill(documents).await?;
        println!("{namespace} has {documents} documents");
        let Some(monitor) = &monitor else {
            job.measure("before", span).await?;
            continue;
        };
        let operations: &[_] = if import == Import::Prices { &["update", "find"] } else { &["update"] };
        let (advice, ()) = tokio::try_join!(
            advisor::await_advice(monitor, &namespace, operations),
            job.measure("before", span)
        )?;
        advisor::build(&writer, advice).await?;
        job.measure("after", span).await?;
    }
    Ok(())
}
