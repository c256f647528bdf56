//! The parameters that the API's answers share: which servers, which times, and how much.

use std::sync::Arc;

use serde::Deserialize;

use super::error::ApiError;
use crate::analysis::status::catalog::{SERIES, series_index};
use crate::hub::{Hub, Selection, Server, WINDOW_MS, now};
use crate::model::Millis;
use crate::model::server::{ServerName, ServerState};
use crate::model::shape::ShapeId;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 20_000;
const POINTS: std::ops::RangeInclusive<usize> = 2..=10_000;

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
    range: Option<String>,
    pub at: Option<Millis>,
    points: Option<usize>,
    shape: Option<ShapeId>,
}

impl Request {
    pub fn range(&self) -> Result<(Millis, Millis), ApiError> {
        let length = self.range.as_deref().map_or(Ok(WINDOW_MS), length_of)?;
        time_range(self.from, self.to, length)
    }

    pub fn points(&self, default: usize) -> Result<usize, ApiError> {
        let points = Some(self.points.unwrap_or(default)).filter(|points| POINTS.contains(points));
        points.ok_or_else(|| ApiError::bad_request("`points` must be from 2 to 10000"))
    }

    /// Positions in the catalog: at least one.
    pub fn series(&self) -> Result<Vec<usize>, ApiError> {
        let Some(names) = &self.names else { return Ok((0..SERIES.len()).collect()) };
        let mut series = Vec::new();
        for name in names.split(',') {
            let unknown = || ApiError::bad_request(format!("there is no series `{name}`"));
            let index = series_index(name.trim()).ok_or_else(unknown)?;
            series.extend((!series.contains(&index)).then_some(index));
        }
        Ok(series)
    }

    pub fn limit(&self) -> Result<usize, ApiError> {
        limit_within(self.limit.unwrap_or(DEFAULT_LIMIT), MAX_LIMIT)
    }

    /// The servers that `server`, `set` and `cluster` select together. None of them selects all.
    pub fn servers(&self, hub: &Hub) -> Result<Vec<Arc<Server>>, ApiError> {
        let mut servers = match &self.server {
            Some(name) => vec![hub.server(name).ok_or_else(ApiError::unknown_server)?],
            None => hub.servers(),
        };
        if self.set.is_some() || self.cluster.is_some() {
            servers.retain(|server| {
                let ServerState { set, cluster, .. } = server.state();
                self.fits(&set, &cluster)
            });
            if servers.is_empty() {
                return Err(ApiError::not_found("no watched server is in that set or cluster"));
            }
        }
        Ok(servers)
    }

    /// The same among all that have a past, whether they are still watched or not.
    fn past_servers(&self, hub: &Hub) -> Result<Vec<ServerName>, ApiError> {
        let mut known = hub.history.recorders();
        known.retain(|recorder| self.server.as_deref().is_none_or(|name| *recorder.name == *name));
        if known.is_empty() && self.server.is_some() {
            return Err(ApiError::unknown_server());
        }
        if self.set.is_some() || self.cluster.is_some() {
            known.retain(|recorder| match hub.server(&recorder.name).map(|server| server.state()) {
                Some(state) if state.role.is_some() => self.fits(&state.set, &state.cluster),
                _ => recorder.memo().run.is_some_and(|run| self.fits(&run.set, &run.cluster)),
            });
            if known.is_empty() {
                return Err(ApiError::not_found("no server has been in that set or cluster"));
            }
        }
        Ok(known.iter().map(|recorder| recorder.name.clone()).collect())
    }

    fn fits(&self, set: &Option<String>, cluster: &Option<String>) -> bool {
        (self.set.is_none() || self.set == *set) && (self.cluster.is_none() || self.cluster == *cluster)
    }

    /// The first that is watched, of those selected.
    pub fn one_server(&self, hub: &Hub) -> Result<ServerName, ApiError> {
        let first = self.past_servers(hub)?.into_iter().min_by_key(|name| hub.server(name).is_none());
        first.ok_or_else(ApiError::unknown_server)
    }

    pub fn selection(&self, hub: &Hub) -> Result<Selection, ApiError> {
        let ((from, to), servers) = (self.range()?, Some(self.past_servers(hub)?.into_iter().collect()));
        Ok(Selection { servers, from, to, with_internal: self.internal.unwrap_or(true), shape: self.shape })
    }
}

/// With no `to` the range has no end: a server's clock may be ahead of ours.
pub(super) fn time_range(
    from: Option<Millis>,
    to: Option<Millis>,
    length: Millis,
) -> Result<(Millis, Millis), ApiError> {
    let from = from.unwrap_or_else(|| to.unwrap_or_else(now).saturating_sub(length));
    let to = to.unwrap_or(Millis::MAX);
    if from > to { Err(ApiError::bad_request("`from` is after `to`")) } else { Ok((from, to)) }
}

pub(super) fn limit_within(limit: usize, most: usize) -> Result<usize, ApiError> {
    if limit > most { Err(ApiError::bad_request(format!("`limit` is {most} at most"))) } else { Ok(limit) }
}

/// A duration such as `6h`, or the name of one such as `week`.
fn length_of(range: &str) -> Result<Millis, ApiError> {
    let length =
        humantime::parse_duration(range).or_else(|_| humantime::parse_duration(&format!("1{range}")));
    let millis = length.ok().and_then(|length| length.as_millis().try_into().ok());
    millis.ok_or_else(|| {
        ApiError::bad_request("`range` must be day, week, month, year or a duration such as 6h")
    })
}
