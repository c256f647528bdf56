//! Recent slow operations of all servers. The newest are kept one by one; the rest fold into
//! per-minute shape tables, so totals stay exact through a storm.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::frames::OperationView;
use super::{ShapesByServer, WINDOW_MS};
use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::model::shape::ShapeId;
use crate::model::stats::ShapeStats;
use crate::shape::ShapeTable;

const KEPT_OPERATIONS: usize = 20_000;
const MAX_SHAPES: usize = 2000;
const MINUTE_MS: Millis = 60_000;

#[derive(Clone, Debug)]
pub struct Selection {
    /// None is every server.
    pub servers: Option<HashSet<ServerName>>,
    pub from: Millis,
    pub to: Millis,
    pub with_internal: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self { servers: None, from: Millis::MIN, to: Millis::MAX, with_internal: true }
    }
}

impl Selection {
    fn has_server(&self, server: &ServerName) -> bool {
        self.servers.as_ref().is_none_or(|servers| servers.contains(server))
    }

    fn has(&self, (server, operation): &(ServerName, SlowOperation)) -> bool {
        (self.from..=self.to).contains(&operation.time)
            && (self.with_internal || !operation.shape.internal)
            && self.has_server(server)
    }
}

#[derive(Default)]
pub(super) struct Operations {
    newest: VecDeque<(ServerName, SlowOperation)>,
    /// By minute, server, and whether the shapes are internal.
    folded: BTreeMap<(i64, ServerName, bool), ShapeTable>,
}

impl Operations {
    pub(super) fn add(&mut self, server: &ServerName, operation: SlowOperation, now: Millis) {
        if self.newest.len() == KEPT_OPERATIONS
            && let Some((server, oldest)) = self.newest.pop_front()
            && oldest.time >= now - WINDOW_MS
        {
            // A stamp in the future would keep its table for ever.
            let key = (oldest.time.min(now) / MINUTE_MS, server, oldest.shape.internal);
            self.folded
                .entry(key)
                .or_insert_with(|| ShapeTable::with_capacity_limit(MAX_SHAPES))
                .add(&oldest);
        }
        self.newest.push_back((server.clone(), operation));
    }

    pub(super) fn expire(&mut self, now: Millis) {
        self.folded.retain(|(minute, ..), _| *minute >= (now - WINDOW_MS) / MINUTE_MS);
    }

    pub(super) fn forget(&mut self, server: &ServerName) {
        self.newest.retain(|(name, _)| name != server);
        self.folded.retain(|(_, name, _), _| name != server);
    }

    pub(super) fn newest(&self, selection: &Selection, limit: usize) -> Vec<OperationView> {
        let mut found: Vec<_> = self.newest.iter().rev().filter(|entry| selection.has(entry)).collect();
        // Servers' logs arrive in bursts, so arrival is not quite time order.
        found.sort_by_key(|(_, operation)| std::cmp::Reverse(operation.time));
        found
            .into_iter()
            .take(limit)
            .map(|(server, operation)| OperationView::new(server, operation))
            .collect()
    }

    /// A folded minute counts whole if the range touches it.
    pub(super) fn shapes(&self, selection: &Selection) -> ShapesByServer {
        let mut tables = ShapesByServer::new();
        let new = || ShapeTable::with_capacity_limit(MAX_SHAPES);
        let minutes = selection.from / MINUTE_MS..=selection.to / MINUTE_MS;
        for ((minute, server, internal), folded) in &self.folded {
            if minutes.contains(minute)
                && selection.has_server(server)
                && (selection.with_internal || !internal)
            {
                tables.entry(server.clone()).or_insert_with(new).merge(folded);
            }
        }
        for (server, operation) in self.newest.iter().filter(|entry| selection.has(entry)) {
            tables.entry(server.clone()).or_insert_with(new).add(operation);
        }
        tables
    }

    /// The same for one shape on one server.
    pub(super) fn stats(&self, server: &ServerName, shape: ShapeId, from: Millis) -> Option<ShapeStats> {
        let mut total: Option<ShapeStats> = None;
        let folded =
            self.folded.iter().filter(|((minute, name, _), _)| *minute >= from / MINUTE_MS && name == server);
        for stats in folded.filter_map(|(_, table)| table.get(shape)) {
            total.get_or_insert_with(|| ShapeStats::new(stats.shape.clone())).merge(stats);
        }
        for (name, operation) in &self.newest {
            if operation.shape.id == shape && operation.time >= from && name == server {
                total.get_or_insert_with(|| ShapeStats::new(operation.shape.clone())).add(operation);
            }
        }
        total
    }
}
