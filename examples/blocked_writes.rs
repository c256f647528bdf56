//! Updates by `_id` wait behind an index build, which waits behind a transaction that was left open.
//! From 8.0 none of them is logged.
//!
//! Usage: blocked_writes URI [LEAFWATCH]. It replaces the database `leafwatch_shop`, and runs until it is stopped.
//! Replica set members: 1

mod stage;

use std::time::Duration;

use bson::doc;
use mongodb::IndexModel;
use stage::{Stage, any_order, orders};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let stage = Stage::set().await?;
    let checkout = orders(&stage.client("checkout")?);
    let (billing, migration) = (stage.client("billing-batch")?, orders(&stage.client("migration")?));
    let pay = async || Ok(_ = checkout.update_one(any_order(), doc! { "$inc": { "paid": 1 } }).await?);
    let forget_to_commit = async || {
        eprintln!("billing-batch leaves a transaction open, and a migration builds an index.");
        let mut session = billing.start_session().await?;
        session.start_transaction().await?;
        orders(&billing)
            .update_one(doc! { "_id": 0 }, doc! { "$inc": { "paid": 1 } })
            .session(&mut session)
            .await?;
        let build = migration.create_index(IndexModel::builder().keys(doc! { "n": 1 }).build());
        let idle = async {
            stage.suffer(Duration::from_secs(15)).await;
            // This fails if the printed command has ended it already.
            _ = session.abort_transaction().await;
        };
        let (built, ()) = tokio::join!(build, idle);
        // The build, too, may have been killed.
        if let Ok(built) = built {
            migration.drop_index(built.index_name).await?;
        }
        Ok(())
    };
    stage.play(pay, forget_to_commit).await
}
