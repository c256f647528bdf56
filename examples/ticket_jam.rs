//! Slow JavaScript reports take every read ticket, so that a find by `_id` queues for seconds.
//! From 8.0 that find is not logged.
//!
//! Usage: ticket_jam URI [LEAFWATCH]. It replaces the database `leafwatch_shop`, and runs until it is stopped.

mod stage;

use std::time::Duration;

use anyhow::Context;
use bson::doc;
use futures_util::future::join_all;
use leafwatch::model::reply::Reply;
use stage::{Stage, any_order, orders};

const JAM: Duration = Duration::from_secs(15);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let stage = Stage::set().await?;
    let (storefront, reports) = (orders(&stage.client("storefront")?), stage.client("reports")?);
    let browse = async || Ok(_ = storefront.find_one(any_order()).await?);
    let run_reports = async || {
        let status = reports.database("admin").run_command(doc! { "serverStatus": 1 }).await?;
        let status = bson::RawDocumentBuf::try_from(&status)?;
        let pool = status
            .section("queues/execution/read")
            .or(status.section("wiredTiger/concurrentTransactions/read"));
        // From 7.0 the server can add tickets, so there are readers to spare.
        let readers =
            pool.and_then(|pool| pool.integer("totalTickets")).context("the server has no read tickets")?
                + 12;
        eprintln!("{readers} reports start at once.");
        // Each sleeps, ticket in hand, until its time limit ends it.
        let report =
            async |_| orders(&reports).find_one(doc! { "$where": "sleep(60000)" }).max_time(JAM).await;
        tokio::join!(join_all((0..readers).map(report)), stage.suffer(JAM - Duration::from_secs(2)));
        Ok(())
    };
    stage.play(browse, run_reports).await
}
