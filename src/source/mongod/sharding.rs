//! What a router knows of its cluster: the servers in it, and the state of its chunks and balancer.

use std::time::Duration;

use bson::{DateTime, RawArrayBuf, RawDocumentBuf, rawbson, rawdoc};

use super::pace::{Budget, Pace};
use super::roster::{MAX_SERVERS, TopologyReport};
use super::session::Session;
use crate::analysis::status::membership::split_hosts;
use crate::ingest::StateChange;
use crate::model::Millis;
use crate::model::replication::Sharding;
use crate::model::reply::Reply;
use crate::model::server::Feature;
use crate::model::topology::ClusterView;
use crate::source::client::{Channel, Error, Find, first_batch, wire_version};

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
const FIGURES_INTERVAL: Duration = Duration::from_secs(60);
/// `config.mongos` never forgets a router. One that has not pinged for this long is taken as retired.
const ROUTER_RETIRED_MS: Millis = 10 * 60_000;
const CHANGELOG_MS: Millis = 10 * 60_000;

pub(super) async fn run(session: &Session<'_>) {
    tokio::join!(discover(session), read_figures(session));
}

async fn discover(session: &Session<'_>) {
    let mut pace = Pace::new(Feature::Sharding);
    let mut reported = None;
    loop {
        if let Some(view) =
            pace.note(session, cluster(session).await).filter(|view| Some(view) != reported.as_ref())
        {
            reported = Some(view.clone());
            session.report(TopologyReport::Cluster(view)).await;
        }
        pace.wait(DISCOVERY_INTERVAL).await;
    }
}

async fn cluster(session: &Session<'_>) -> Result<ClusterView, Error> {
    let shards = read_config(session, "shards", rawdoc! {}).await?;
    let alive = rawdoc! { "ping": { "$gt": before_now(session, ROUTER_RETIRED_MS) } };
    let routers = read_config(session, "mongos", alive).await?;
    let map = session.slow("admin", rawdoc! { "getShardMap": 1 }).await?;
    let addresses =
        map.text("map/config").into_iter().chain(shards.iter().filter_map(|shard| shard.text("host")));
    let part = |address| {
        let (set, hosts) = split_hosts(address);
        (set.map(str::to_owned), hosts.map(str::to_owned).collect())
    };
    Ok(ClusterView {
        parts: addresses.map(part).collect(),
        routers: routers.iter().filter_map(|router| router.text("_id")).map(str::to_owned).collect(),
    })
}

async fn read_config(
    session: &Session<'_>,
    collection: &str,
    filter: RawDocumentBuf,
) -> Result<Vec<RawDocumentBuf>, Error> {
    let find = Find { database: "config", collection, filter, limit: MAX_SERVERS as i32, ..Find::default() };
    session.connection.find(Channel::Blocking, find).await
}

/// By the router's clock.
fn before_now(session: &Session<'_>, span: Millis) -> DateTime {
    DateTime::from_millis(session.reporter.clock().saturating_sub(span))
}

async fn read_figures(session: &Session<'_>) {
    // Counting by a cursor needs 2.6.
    if !session.job.assignment.watched || !session.is_at_least(wire_version::V2_6) {
        return;
    }
    let mut budget = Budget::new();
    loop {
        let sharding = budget.spend(figures(session)).await;
        session.reporter.send_state(StateChange::Sharding(sharding));
        tokio::time::sleep(FIGURES_INTERVAL).await;
    }
}

async fn figures(session: &Session<'_>) -> Sharding {
    let shards = count_by(session, "shards", rawdoc! {}, "$draining").await;
    let databases = count_by(session, "databases", rawdoc! {}, "$partitioned").await;
    let collections =
        count_by(session, "collections", rawdoc! { "unsplittable": { "$ne": true } }, "$dropped").await;
    let recent = rawdoc! { "time": { "$gt": before_now(session, CHANGELOG_MS) } };
    let balancer = session.slow("admin", rawdoc! { "balancerStatus": 1 }).await.ok();
    let total = |groups: &Option<Vec<(String, f64)>>, flag: Option<bool>| {
        let counted =
            groups.as_ref()?.iter().filter(|(value, _)| flag.is_none_or(|flag| flag == (value == "true")));
        Some(counted.fold(0.0, |sum, (_, count)| sum + count))
    };
    Sharding {
        shards: total(&shards, None),
        draining_shards: total(&shards, Some(true)),
        chunks_by_shard: count_by(session, "chunks", rawdoc! {}, "$shard").await,
        partitioned_databases: total(&databases, Some(true)),
        unpartitioned_databases: total(&databases, Some(false)),
        collections: total(&collections, Some(false)),
        balancer_enabled: balancer.as_ref().and_then(|reply| reply.text("mode")).map(|mode| mode != "off"),
        balancer_running: balancer.map(|reply| reply.flag("inBalancerRound")),
        recent_changes: count_by(session, "changelog", recent, "$what").await,
    }
}

/// Counts a config collection's documents by one field's value, as text. A missing flag reads as `false`.
async fn count_by(
    session: &Session<'_>,
    collection: &str,
    filter: RawDocumentBuf,
    field: &str,
) -> Option<Vec<(String, f64)>> {
    let stages =
        [rawbson!({ "$match": filter }), rawbson!({ "$group": { "_id": field, "count": { "$sum": 1 } } })];
    let command = rawdoc! {
        "aggregate": collection, "pipeline": RawArrayBuf::from_iter(stages), "cursor": { "batchSize": MAX_SERVERS as i32 },
    };
    let reply = session.slow("config", command).await.ok()?;
    let groups = first_batch(&reply).filter_map(|group| {
        Some((
            group.text("_id").map_or_else(|| group.flag("_id").to_string(), str::to_owned),
            group.number("count")?,
        ))
    });
    Some(groups.collect())
}
