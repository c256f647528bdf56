//! `/api/v1/clients`: who holds the connections.

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;

use super::app::{App, State};
use super::blocking_pool::Workload;
use super::error::ApiError;
use super::extract::Parameters;
use super::request::Request;
use crate::model::clients::ClientsBy;
use crate::query::{ClientSeries, ClientView};

const DEFAULT_POINTS: usize = 200;
/// Each point is read by itself.
const MAX_POINTS: usize = 1000;

#[derive(Deserialize)]
struct Choices {
    #[serde(default)]
    by: ClientsBy,
    internal: Option<bool>,
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/api/v1/clients", get(list)).route("/api/v1/clients/series", get(series))
}

async fn list(
    app: State,
    Parameters(request): Parameters<Request>,
    Parameters(choices): Parameters<Choices>,
) -> Result<Json<Vec<ClientView>>, ApiError> {
    let workload = if request.at.is_some() { Workload::History } else { Workload::Live };
    let mut views = app.build(workload, move |query| query.clients(&request.filter(), request.at)).await??;
    views.retain(|view| choices.internal != Some(false) || !view.client.internal);
    Ok(Json(views))
}

async fn series(
    app: State,
    Parameters(request): Parameters<Request>,
    Parameters(choices): Parameters<Choices>,
) -> Result<Json<ClientSeries>, ApiError> {
    let (range, points) = (request.range(&app.query)?, request.points(DEFAULT_POINTS)?.min(MAX_POINTS));
    app.build(Workload::History, move |query| {
        Ok(Json(query.client_series(&request.one_server(query)?, choices.by, range, points)?))
    })
    .await?
}
