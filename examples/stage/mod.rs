//! What the incident workloads share: a small shop, its clients, and a round of calm and trouble.

#[path = "../monitor/mod.rs"]
mod monitor;

use std::time::Duration;

use anyhow::{Context, Result};
use bson::{Document, doc};
use mongodb::options::ClientOptions;
use mongodb::{Client, Collection};
use serde_json::Value;
use tokio::time::sleep;

use monitor::Monitor;

const DATABASE: &str = "leafwatch_shop";
const ORDERS: i32 = 1000;
const CALM: Duration = Duration::from_secs(10);
const NOT_YET_INITIALIZED: i32 = 94;

pub struct Stage {
    options: ClientOptions,
    /// Given if what it says is to be printed.
    monitor: Option<Monitor>,
}

impl Stage {
    /// Takes the URI and leafwatch's address from the command line, and replaces [`DATABASE`].
    pub async fn set() -> Result<Self> {
        let mut arguments = std::env::args().skip(1);
        let uri =
            arguments.next().context("the arguments are a URI and, if you like, leafwatch's address")?;
        let monitor = arguments.next().as_deref().map(Monitor::at).transpose()?;
        let stage = Self { options: ClientOptions::parse(uri).await?, monitor };
        stage.initiate().await?;
        let import = stage.client("import")?;
        import.database(DATABASE).drop().await?;
        orders(&import).insert_many((0..ORDERS).map(|id| doc! { "_id": id, "n": id, "paid": 0 })).await?;
        Ok(stage)
    }

    pub fn client(&self, application: &str) -> Result<Client> {
        let mut options = self.options.clone();
        (options.app_name, options.max_pool_size) = (Some(application.to_owned()), Some(500));
        Ok(Client::with_options(options)?)
    }

    /// A client of one server, whatever its state.
    pub fn member(&self, host: &str, application: &str) -> Result<Client> {
        let mut options = self.options.clone();
        (options.hosts, options.direct_connection) = (vec![host.parse()?], Some(true));
        // A member has no set name until its set is initiated.
        (options.app_name, options.repl_set_name) = (Some(application.to_owned()), None);
        Ok(Client::with_options(options)?)
    }

    /// Makes a set of the URI's servers, if they were started for one and it does not exist yet.
    async fn initiate(&self) -> Result<()> {
        let Some(name) = &self.options.repl_set_name else { return Ok(()) };
        let hosts: Vec<_> = self.options.hosts.iter().map(ToString::to_string).collect();
        let admin = self.member(&hosts[0], "setup")?.database("admin");
        let status = admin.run_command(doc! { "replSetGetStatus": 1 }).await;
        if let Err(mongodb::error::ErrorKind::Command(refusal)) = status.map_err(|error| *error.kind)
            && refusal.code == NOT_YET_INITIALIZED
        {
            let members: Vec<_> =
                (0..).zip(&hosts).map(|(id, host)| doc! { "_id": id, "host": host }).collect();
            admin.run_command(doc! { "replSetInitiate": { "_id": name, "members": members } }).await?;
        }
        Ok(())
    }

    /// Runs `traffic` all the time, and `incident` after each calm, until something fails.
    pub async fn play(
        &self,
        traffic: impl AsyncFn() -> Result<()>,
        incident: impl AsyncFn() -> Result<()>,
    ) -> Result<()> {
        let visitor = async || -> Result<()> {
            loop {
                traffic().await?;
                sleep(Duration::from_millis(fastrand::u64(50..150))).await;
            }
        };
        let rounds = async || -> Result<()> {
            loop {
                eprintln!("All is calm for {} s.", CALM.as_secs());
                sleep(CALM).await;
                incident().await?;
            }
        };
        tokio::try_join!(futures_util::future::try_join_all((0..4).map(|_| visitor())), rounds())
            .map(|(_, ())| ())
    }

    /// Lets the trouble last, then prints what leafwatch makes of it.
    pub async fn suffer(&self, time: Duration) {
        sleep(time).await;
        let Some(monitor) = &self.monitor else { return };
        match monitor.ask("current-operations").await {
            Ok(servers) => each(&servers).for_each(print_blockages),
            Err(error) => eprintln!("leafwatch did not answer: {error}"),
        }
    }
}

pub fn orders(client: &Client) -> Collection<Document> {
    client.database(DATABASE).collection("orders")
}

pub fn any_order() -> Document {
    doc! { "_id": fastrand::i32(1..ORDERS) }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn print_blockages(sample: &Value) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for blockage in each(&sample["blockages"]) {
        println!("{}: {}", text(&sample["server"]), text(&blockage["headline"]));
        each(&blockage["explanation"]).for_each(|line| println!("  {}", text(line)));
        if let Some(command) = blockage["remedy"]["command"].as_str() {
            println!("  To end {}: {command}", blockage["remedy"]["waiter"].as_str().unwrap_or("it"));
        }
    }
}
