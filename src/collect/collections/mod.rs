//! Measures databases and collections in the slow lane, on a budget.

mod busiest;
mod sizes;

pub(super) use sizes::storage_stats;

use super::session::Session;

pub(super) async fn run(session: &Session<'_>) {
    // A router holds no collections, and its shards are watched themselves.
    if session.is_router() {
        return sizes::measure_databases(session).await;
    }
    tokio::join!(
        busiest::run(session),
        sizes::measure_databases(session),
        sizes::measure_collections(session)
    );
}
