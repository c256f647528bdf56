//! The endpoints for Prometheus.

use axum::Json;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::State;
use super::blocking_pool::Workload;
use super::error::ApiError;
use super::extract::Parameters;
use crate::output::export;

#[derive(Deserialize)]
pub(super) struct Scrape {
    target: String,
}

pub(super) async fn all(app: State) -> Result<impl IntoResponse, ApiError> {
    render(app, None).await
}

pub(super) async fn one(
    app: State,
    Parameters(scrape): Parameters<Scrape>,
) -> Result<impl IntoResponse, ApiError> {
    render(app, Some(scrape.target)).await
}

async fn render(app: State, server: Option<String>) -> Result<impl IntoResponse, ApiError> {
    let options = *app.export.read();
    let text =
        app.build(Workload::Scrape, move |query| export::render(query, server.as_deref(), options)).await??;
    Ok(([(CONTENT_TYPE, export::CONTENT_TYPE)], text))
}

/// Prometheus's HTTP service discovery: one target for each server, at the address by which it asked.
pub(super) async fn targets(app: State, headers: HeaderMap) -> Json<Vec<Value>> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let gate = app.gate();
    let public = gate.public_url.as_ref().filter(|url| url.has_authority(host));
    let path = format!("{}/scrape", public.map_or("", |url| url.prefix()));
    let target = |name: &str| {
        let labels = json!({ "__scheme__": gate.scheme(public), "__metrics_path__": path, "__param_target": name, "instance": name, "server": name });
        json!({ "targets": [host], "labels": labels })
    };
    Json(app.query.watched_names().iter().map(|name| target(name)).collect())
}
