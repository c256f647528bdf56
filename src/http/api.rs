//! `/api/v1`: the hub's state as JSON.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::State;
use super::error::{ApiError, Parameters};
use crate::hub::{Hub, Selection, Server, WINDOW_MS, now};
use crate::model::Millis;
use crate::model::server::ServerState;
use crate::status::catalog::{SERIES, series_index};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 20_000;

type Answer = Result<Response, ApiError>;

#[derive(Deserialize)]
pub(super) struct Request {
    server: Option<String>,
    set: Option<String>,
    cluster: Option<String>,
    from: Option<Millis>,
    to: Option<Millis>,
    limit: Option<usize>,
    names: Option<String>,
    internal: Option<bool>,
}

impl Request {
    /// With no `to` the range has no end: a server's clock may be ahead of ours.
    fn range(&self) -> Result<(Millis, Millis), ApiError> {
        let from = self.from.unwrap_or_else(|| self.to.unwrap_or_else(now).saturating_sub(WINDOW_MS));
        let to = self.to.unwrap_or(Millis::MAX);
        if from > to { Err(ApiError::bad_request("`from` is after `to`")) } else { Ok((from, to)) }
    }

    fn limit(&self) -> Result<usize, ApiError> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        if limit > MAX_LIMIT {
            Err(ApiError::bad_request(format!("`limit` is {MAX_LIMIT} at most")))
        } else {
            Ok(limit)
        }
    }

    /// The servers that `server`, `set` and `cluster` select together. None of them selects all.
    fn servers(&self, hub: &Hub) -> Result<Vec<Arc<Server>>, ApiError> {
        let mut servers = match &self.server {
            Some(name) => vec![hub.server(name).ok_or_else(ApiError::unknown_server)?],
            None => hub.servers(),
        };
        if self.set.is_some() || self.cluster.is_some() {
            let fits = |wanted: &Option<String>, own| wanted.is_none() || *wanted == own;
            servers.retain(|server| {
                let ServerState { set, cluster, .. } = server.state();
                fits(&self.set, set) && fits(&self.cluster, cluster)
            });
            if servers.is_empty() {
                return Err(ApiError::not_found("no watched server is in that set or cluster"));
            }
        }
        Ok(servers)
    }

    fn selection(&self, hub: &Hub) -> Result<Selection, ApiError> {
        let (from, to) = self.range()?;
        let names = self.servers(hub)?.iter().map(|server| server.name.clone()).collect();
        Ok(Selection { servers: Some(names), from, to, with_internal: self.internal.unwrap_or(true) })
    }
}

/// Selects and serialises off the threads that take samples.
async fn answer<T: Serialize>(
    app: State,
    select: impl FnOnce(&Hub) -> Result<T, ApiError> + Send + 'static,
) -> Answer {
    app.build(|hub| select(hub).map(|value| Json(value).into_response())).await?
}

pub(super) async fn servers(app: State) -> Answer {
    answer(app, |hub| Ok(hub.server_views())).await
}

pub(super) async fn alerts(app: State) -> Answer {
    answer(app, |hub| Ok(hub.alerts())).await
}

pub(super) async fn series(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, move |hub| {
        let (from, to) = request.range()?;
        let index = |name: &str| {
            series_index(name.trim())
                .ok_or_else(|| ApiError::bad_request(format!("there is no series `{name}`")))
        };
        let mut series: Vec<usize> = match &request.names {
            Some(names) => names.split(',').map(index).collect::<Result<_, _>>()?,
            None => (0..SERIES.len()).collect(),
        };
        series.sort_unstable();
        series.dedup();
        Ok(request.servers(hub)?.first().ok_or_else(ApiError::unknown_server)?.series(&series, from, to))
    })
    .await
}

pub(super) async fn slow_operations(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, move |hub| Ok(hub.operations(&request.selection(hub)?, request.limit()?))).await
}

pub(super) async fn shapes(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, move |hub| Ok(hub.shapes(&request.selection(hub)?))).await
}

pub(super) async fn advice(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, move |hub| Ok(hub.advice(&hub.shapes_by_server(&request.selection(hub)?)))).await
}

pub(super) async fn indexes(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, move |hub| Ok(hub.spare_indexes(&request.servers(hub)?))).await
}

pub(super) async fn collections(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, move |hub| {
        let limit = request.limit()?;
        let view = |server: &Arc<Server>| server.collections().view(server.name.clone(), limit);
        Ok(request.servers(hub)?.iter().map(view).collect::<Vec<_>>())
    })
    .await
}
