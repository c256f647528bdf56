//! A backup fsync-locks every secondary at once. They look healthy, their lag grows, and majority writes stall.
//!
//! Usage: replication_stall URI [LEAFWATCH]. It replaces the database `leafwatch_shop`, and runs until it is stopped.
//! It stops replication for the whole set, so give it a scratch one. Ctrl-C unlocks the secondaries.
//! Replica set members: 3

mod stage;

use std::time::Duration;

use bson::{Bson, doc};
use mongodb::Client;
use mongodb::options::WriteConcern;
use stage::{Stage, any_order, orders};

const STALL: Duration = Duration::from_secs(40);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let stage = Stage::set().await?;
    let (checkout, tracking) = (stage.client("checkout")?, orders(&stage.client("tracking")?));
    let hello = checkout.database("admin").run_command(doc! { "isMaster": 1 }).await?;
    let primary = hello.get_str("primary")?;
    let others = hello.get_array("hosts")?.iter().filter_map(Bson::as_str).filter(|host| *host != primary);
    let secondaries = others.map(|host| stage.member(host, "backup")).collect::<Result<Vec<_>, _>>()?;
    anyhow::ensure!(!secondaries.is_empty(), "this needs a replica set with secondaries");

    let count = || doc! { "$inc": { "paid": 1 } };
    let pay = async || {
        Ok(_ = orders(&checkout)
            .update_one(any_order(), count())
            .write_concern(WriteConcern::majority())
            .await?)
    };
    let back_up = async || {
        eprintln!("A backup locks {} secondaries.", secondaries.len());
        for secondary in &secondaries {
            secondary.database("admin").run_command(doc! { "fsync": 1, "lock": true }).await?;
        }
        // Writes that wait for no one go on, and so the lag grows.
        let track = async {
            while tracking
                .update_one(any_order(), count())
                .write_concern(WriteConcern::nodes(1))
                .await
                .is_ok()
            {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        _ = tokio::join!(tokio::time::timeout(STALL, track), stage.suffer(STALL));
        unlock(&secondaries).await;
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = stage.play(pay, back_up) => outcome,
        signal = tokio::signal::ctrl_c() => Ok(signal?),
    };
    unlock(&secondaries).await;
    outcome
}

/// A member that is not locked refuses, which is as good.
async fn unlock(members: &[Client]) {
    for member in members {
        _ = member.database("admin").run_command(doc! { "fsyncUnlock": 1 }).await;
    }
}
