//! The sizes of databases and collections, now or at a past moment.

use super::context::{Error, Query};
use super::servers::ServerFilter;
use crate::model::Millis;
use crate::model::collections::CollectionsView;
use crate::store::live::stored_catalog;

impl Query {
    /// For each server, up to `limit` of its largest.
    pub fn collections(
        &self,
        filter: &ServerFilter,
        at: Option<Millis>,
        limit: usize,
    ) -> Result<Vec<CollectionsView>, Error> {
        let Some(at) = at else {
            let servers = self.select_present(filter)?;
            return Ok(Vec::from_iter(
                servers
                    .iter()
                    .map(|server| server.catalog.read().collections.view(server.name.clone(), limit)),
            ));
        };
        let mut views = Vec::new();
        for server in self.select(filter, Some((at, at)))? {
            let catalog = stored_catalog(&self.history, &server.name, Some(at))?;
            views.push(catalog.collections.view(server.name.clone(), limit));
        }
        Ok(views)
    }
}
