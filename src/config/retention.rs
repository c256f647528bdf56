//! The config file's `[retention]` table.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer};

use super::Invalid;
use super::keys::parsed;
use super::values::parse_within;
use crate::model::Millis;
use crate::store::history::{HistoryKind, Retention};

const KEEP: RangeInclusive<Duration> = Duration::from_hours(1)..=Duration::from_hours(100 * 8766);
const LEAST_SIZE: ByteSize = ByteSize::mb(16);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RetentionTable {
    seconds: Keep,
    minutes: Keep,
    quarter_hours: Keep,
    operations: Keep,
    shapes: Keep,
    running_operations: Keep,
    events: Keep,
    metadata: Keep,
    #[serde(deserialize_with = "max_size")]
    max_size: Option<u64>,
    #[serde(deserialize_with = "min_free")]
    min_free: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Keep(#[serde(deserialize_with = "keep")] Option<Duration>);

impl RetentionTable {
    pub fn resolve(&self, max_size: Option<u64>) -> Result<Retention, Invalid> {
        let mut retention = Retention { min_free_bytes: self.min_free, ..Retention::default() };
        retention.max_bytes = max_size.or(self.max_size).unwrap_or(retention.max_bytes);
        for (kind, Keep(keep)) in [
            (HistoryKind::Seconds, &self.seconds),
            (HistoryKind::Minutes, &self.minutes),
            (HistoryKind::QuarterHours, &self.quarter_hours),
            (HistoryKind::Operations, &self.operations),
            (HistoryKind::Shapes, &self.shapes),
            (HistoryKind::RunningOperations, &self.running_operations),
            (HistoryKind::Events, &self.events),
            (HistoryKind::Metadata, &self.metadata),
        ] {
            retention.keep.extend(keep.map(|keep| (kind, keep.as_millis() as Millis)));
        }
        if retention.keep[&HistoryKind::Shapes] < retention.keep[&HistoryKind::Operations] {
            return Err(Invalid(
                "under [retention], `shapes` must be at least as long as `operations`".into(),
            ));
        }
        Ok(retention)
    }
}

fn parse_size(text: &str) -> Result<u64, String> {
    text.parse().map(|ByteSize(bytes)| bytes).map_err(|_| "expected a size such as 500MB or 2GB".to_owned())
}

pub(super) fn parse_max_size(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?)
        .filter(|bytes| *bytes >= LEAST_SIZE.0)
        .ok_or_else(|| "it must be at least 16MB".to_owned())
}

fn keep<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    parsed(input, |text| parse_within(text, KEEP, "12h, 30d or 1y"))
}

fn max_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parsed(input, parse_max_size)
}

fn min_free<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parsed(input, parse_size)
}
