//! `/api/v1`: the hub's state as JSON.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::State;
use super::blocking_pool::Workload;
use super::error::ApiError;
use super::extract::Parameters;
use super::request::Request;
use crate::hub::{Hub, Server};
use crate::store::history::DEFAULT_POINTS;

pub(super) type Answer = Result<Response, ApiError>;

/// Selects and serialises off the threads that serve requests.
pub(super) async fn answer<T: Serialize>(
    app: State,
    workload: Workload,
    select: impl FnOnce(&Hub) -> Result<T, ApiError> + Send + 'static,
) -> Answer {
    app.build(workload, |hub| select(hub).map(|value| Json(value).into_response())).await?
}

pub(super) async fn servers(app: State) -> Answer {
    answer(app, Workload::Live, |hub| Ok(hub.server_views())).await
}

pub(super) async fn series(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| {
        let (from, to) = request.range()?;
        Ok(hub.history.series(
            &request.one_server(hub)?,
            &request.series()?,
            from,
            to,
            request.points(DEFAULT_POINTS)?,
        )?)
    })
    .await
}

pub(super) async fn slow_operations(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| Ok(hub.operations(&request.selection(hub)?, request.limit()?)?))
        .await
}

pub(super) async fn shapes(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| Ok(hub.shapes(&request.selection(hub)?)?)).await
}

pub(super) async fn advice(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| Ok(hub.advice(&hub.history.shapes(&request.selection(hub)?)?)))
        .await
}

pub(super) async fn indexes(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::Live, move |hub| Ok(hub.unused_indexes(&request.servers(hub)?))).await
}

pub(super) async fn current_operations(app: State, Parameters(request): Parameters<Request>) -> Answer {
    if let Some(at) = request.at {
        return answer(app, Workload::History, move |hub| {
            Ok(hub.history.running(&request.selection(hub)?, at)?)
        })
        .await;
    }
    answer(app, Workload::Live, move |hub| {
        Ok(request.servers(hub)?.iter().map(|server| server.current_operations()).collect::<Vec<_>>())
    })
    .await
}

pub(super) async fn collections(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::Live, move |hub| {
        let limit = request.limit()?;
        let view = |server: &Arc<Server>| server.collections().view(server.name.clone(), limit);
        Ok(request.servers(hub)?.iter().map(view).collect::<Vec<_>>())
    })
    .await
}
