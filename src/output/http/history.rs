//! The answers that only the history gives: events, trends, the scatter, and its own state.

use serde::Serialize;
use ts_rs::TS;

use super::State;
use super::api::{Answer, answer};
use super::blocking_pool::Workload;
use super::error::ApiError;
use super::extract::{Id, Parameters};
use super::request::Request;
use crate::hub::Selection;
use crate::model::shape::ShapeId;
use crate::model::summary::ShapeSummary;
use crate::store::history::ShapeTrend;

const DEFAULT_DOTS: usize = 2000;
const DEFAULT_TREND_STEPS: usize = 120;

/// One shape in a range of time.
#[derive(Serialize, TS)]
pub struct ShapeDetail {
    pub summary: ShapeSummary,
    pub trend: ShapeTrend,
}

pub(super) async fn status(app: State) -> Answer {
    answer(app, Workload::Live, |hub| Ok(hub.history.status())).await
}

pub(super) async fn events(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| {
        Ok(hub.history.events(&request.selection(hub)?, request.limit()?)?)
    })
    .await
}

pub(super) async fn scatter(app: State, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| {
        Ok(hub.history.scatter(&request.selection(hub)?, request.points(DEFAULT_DOTS)?)?)
    })
    .await
}

pub(super) async fn shape(app: State, Id(id): Id, Parameters(request): Parameters<Request>) -> Answer {
    answer(app, Workload::History, move |hub| {
        let id: ShapeId = id.parse().map_err(ApiError::bad_request)?;
        let selection = Selection { shape: Some(id), ..request.selection(hub)? };
        let trend = hub.history.trend(&selection, request.points(DEFAULT_TREND_STEPS)?)?;
        let summary = hub.shapes(&selection)?.pop();
        let missing = || ApiError::not_found("that shape has no slow operation in this range");
        Ok(ShapeDetail { summary: summary.ok_or_else(missing)?, trend })
    })
    .await
}
