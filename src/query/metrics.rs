//! What a scrape needs of each server. It comes from memory, and the servers are sent nothing.

use std::sync::Arc;

use super::context::{Error, Query};
use crate::analysis::load::SampledLoad;
use crate::store::live::{CounterValues, LargestSizes, Server, Status};
use crate::system::clock::monotonic;

const LOAD_OVER_MS: u64 = 30_000;

pub struct ServerMetrics {
    pub status: Status,
    pub counters: CounterValues,
    pub sizes: LargestSizes,
    pub load: Option<SampledLoad>,
}

impl Query {
    /// Of one watched server or of all, one at a time, with the sizes of up to `limit` databases and collections.
    pub fn metrics(
        &self,
        server: Option<&str>,
        limit: usize,
    ) -> Result<impl Iterator<Item = ServerMetrics> + use<>, Error> {
        let servers = match server {
            Some(name) => {
                vec![self.live.server(name).filter(|own| own.is_watched()).ok_or(Error::UnknownServer)?]
            }
            None => self.live.watched_servers(),
        };
        Ok(servers.into_iter().map(move |server: Arc<Server>| {
            let (status, counters) = (server.status.read().clone(), server.counters.read().values());
            let sizes = server.catalog.read().collections.largest(limit, status.watched_since);
            let load = server.load.read().last(LOAD_OVER_MS, monotonic());
            ServerMetrics { status, counters, sizes, load }
        }))
    }
}
