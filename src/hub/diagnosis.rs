//! Diagnoses shapes with what is known live: each server's indexes, and its rates.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Hub, Server, now};
use crate::analysis::diagnose::{Knowledge, LoggedBuilds, rank_across};
use crate::analysis::shape::{ShapeTable, summary};
use crate::analysis::status::catalog::series_index;
use crate::model::Millis;
use crate::model::diagnosis::{RankedAdvice, RateChange};
use crate::model::index::{DroppedIndex, Index};
use crate::model::server::ServerName;
use crate::model::stats::ShapeStats;
use crate::model::summary::ShapeSummary;

/// A rate is compared over this many samples on each side of a fix. It is the whole server's, so more would take in other work.
const RATE_SAMPLES: Millis = 3;

/// The shapes of a range of time, for each server.
pub type ShapesByServer = BTreeMap<ServerName, ShapeTable>;

impl Hub {
    /// A row for each shape. One that several servers have is judged by the indexes of the last to log it.
    pub fn summaries(&self, tables: &ShapesByServer) -> Vec<ShapeSummary> {
        let mut all = ShapeTable::default();
        tables.values().for_each(|table| all.merge(table));
        all.finish();
        all.summaries_by(|stats| {
            let seen =
                tables.iter().filter_map(|(name, table)| Some((table.get(stats.shape.id)?.last_seen, name)));
            self.diagnose_on(seen.max().map(|(_, name)| name), stats)
        })
    }

    /// The indexes to build, merged and ranked. Each server's shapes are judged by its own indexes.
    pub fn advice(&self, tables: &ShapesByServer) -> Vec<RankedAdvice> {
        let diagnosed = |(name, table): (_, &ShapeTable)| {
            (name, table.summaries_by(|stats| self.diagnose_on(Some(name), stats)))
        };
        let shapes: Vec<_> = tables.iter().map(diagnosed).collect();
        rank_across(shapes.iter().flat_map(|(name, shapes)| shapes.iter().map(|shape| (Some(*name), shape))))
    }

    fn diagnose_on(&self, server: Option<&ServerName>, stats: &ShapeStats) -> ShapeSummary {
        match server.and_then(|name| self.server(name)) {
            Some(server) => server.diagnose(stats),
            None => summary(stats, &LoggedBuilds::default()),
        }
    }
}

impl Server {
    /// Every live diagnosis comes from here, whatever range or store the statistics are from.
    pub fn diagnose(&self, stats: &ShapeStats) -> ShapeSummary {
        summary(stats, self)
    }

    pub fn next_to_look_at(&self) -> Option<String> {
        self.indexes().next_to_look_at(now())
    }

    /// `asked` is by the server's clock. None means that there is no such collection.
    pub fn set_indexes(&self, namespace: &str, asked: Millis, indexes: Option<Vec<Index>>) {
        let answered = self.clock();
        self.indexes().set(namespace, (asked, answered), indexes);
    }

    /// The median of the samples that saw any work, so that a job that has ended does not count as zero.
    fn busy_rate(&self, series: &str, from: Millis, span: Millis) -> Option<f64> {
        let from = from.saturating_sub(self.skew_ms());
        let columns = self.series(&[series_index(series)?], from, from.saturating_add(span));
        // Of a moment that is only left as means, the two sides cannot be told apart.
        let columns = columns.ok().filter(|columns| columns.step_ms.is_none())?;
        let mut rates: Vec<_> =
            columns.values.into_values().flatten().flatten().filter(|rate| *rate > 0.0).collect();
        rates.sort_by(f64::total_cmp);
        rates.get(rates.len() / 2).copied()
    }
}

impl Knowledge for Server {
    fn indexes(&self, namespace: &str) -> Option<Arc<[Index]>> {
        Server::indexes(self).listings.indexes(namespace)
    }

    fn listed_at(&self, namespace: &str) -> Option<Millis> {
        Server::indexes(self).listings.listed_at(namespace)
    }

    /// Only a diagnosis that wants an index asks this, so here is where its collection gets another look.
    fn gone_after(&self, namespace: &str) -> Option<Millis> {
        let mut indexes = Server::indexes(self);
        indexes.show(namespace);
        indexes.losses.gone_after(namespace).filter(|_| !indexes.listings.contains_key(namespace))
    }

    fn dropped(&self, namespace: &str) -> Arc<[DroppedIndex]> {
        Server::indexes(self).losses.dropped.get(namespace).cloned().unwrap_or_default()
    }

    /// 4.2 does too, while its feature compatibility version is 4.0.
    fn may_build_in_foreground(&self) -> Option<bool> {
        let state = self.state();
        state.version.is_some().then(|| state.is_older_than(4, 4))
    }

    fn rate(&self, operation: &str, until: Millis, from: Millis) -> Option<RateChange> {
        let series = match operation {
            "find" => "queries_per_second",
            "update" => "updates_per_second",
            "delete" => "deletes_per_second",
            // The rest are counted with every other command, or in a way that differs between versions.
            _ => return None,
        };
        // A sample covers the interval that it ends.
        let interval = self.settings.interval.as_millis() as Millis;
        let span = RATE_SAMPLES * interval;
        let before = self.busy_rate(series, until.saturating_sub(span), span)?;
        Some(RateChange {
            series,
            before,
            after: self.busy_rate(series, from.saturating_add(interval), span)?,
        })
    }
}
