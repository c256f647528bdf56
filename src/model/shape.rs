//! A shape is what operations have in common once their literals are taken out.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use ts_rs::TS;

use super::Millis;
use super::diagnosis::{Advice, Cause, Findings};
use super::query::Query;

/// A hash of a shape that is the same on every run and every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Default, TS)]
#[ts(type = "string")]
pub struct ShapeId(pub u64);

impl fmt::Display for ShapeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for ShapeId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::str::FromStr for ShapeId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| "a shape's id is 16 hexadecimal digits")?;
        Ok(Self(u64::from_be_bytes(bytes)))
    }
}

impl<'de> Deserialize<'de> for ShapeId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Who logged an operation. A router and a shard each log the same query, so tiers are never added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    #[default]
    Server,
    Router,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Tier::Server => "server",
            Tier::Router => "router",
        }
    }
}

/// Made by `shape::build`, which derives `id` and `text` from the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
// Keeps it off the cache line of an `Arc`'s count, which one thread changes while another reads the shape.
#[repr(align(64))]
pub struct Shape {
    pub id: ShapeId,
    pub namespace: String,
    /// The modern name: `find`, `getMore`, `delete` and so on.
    pub operation: String,
    /// Such as `{ sku: ?, tenant: ? }`. Empty for a command that selects no documents.
    pub text: String,
    pub tier: Tier,
    /// Replication or housekeeping, not an application's work.
    pub internal: bool,
    /// The log cut the command, so predicates or a sort may be missing.
    pub partial: bool,
    pub query: Query,
}

impl Shape {
    /// Its operation as a sentence names it.
    pub fn noun(&self) -> &str {
        if self.query.upsert && self.operation == "update" { "upsert" } else { &self.operation }
    }

    /// Of two descriptions of one shape, whether this is the one to keep.
    pub fn says_more_than(&self, other: &Shape) -> bool {
        let detail = |shape: &Shape| (shape.query.view.is_some(), shape.query.upsert);
        self.id == other.id && detail(self) > detail(other)
    }
}

/// One row of a table of shapes.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct ShapeSummary {
    pub id: ShapeId,
    pub namespace: String,
    pub operation: String,
    pub shape: String,
    pub tier: Tier,
    pub internal: bool,
    pub count: u64,
    pub total_ms: u64,
    pub max_ms: u64,
    pub p50_ms: u64,
    pub p95_ms: u64,
    pub p99_ms: u64,
    pub cause: Cause,
    pub advice: Vec<Advice>,
    #[serde(flatten)]
    pub findings: Findings,
    pub partial: bool,
    /// This row stands for every shape past the table's limit.
    pub other: bool,
    pub docs_examined: Option<u64>,
    pub keys_examined: Option<u64>,
    pub returned: Option<u64>,
    /// Documents read for each one returned or written. If none was, for each operation.
    pub docs_per_returned: Option<f64>,
    /// How many of the operations failed.
    pub errors: u64,
    /// Largest total time first.
    pub plans: Vec<Share>,
    pub applications: Vec<Share>,
    pub first_seen: Millis,
    pub last_seen: Millis,
    /// The slowest operation's command with its literals, if the user asked to see them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub example: Option<String>,
}

impl ShapeSummary {
    /// The commands that build its advised indexes, on one line. Empty without advice.
    pub fn commands(&self) -> String {
        self.advice.iter().map(|advice| advice.command.as_str()).collect::<Vec<_>>().join("; ")
    }
}

/// The part of a shape's operations that had one plan, or came from one application.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Share {
    pub name: String,
    pub count: u64,
    pub total_ms: u64,
    pub first_seen: Millis,
    pub last_seen: Millis,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_lost_a_digit_is_refused() {
        let id = ShapeId(0x0f2c_41d0_7be3_a655);
        assert_eq!(id.to_string().parse(), Ok(id));
        for text in ["9f2c41d07be3a65", "+f2c41d07be3a655", ""] {
            assert!(text.parse::<ShapeId>().is_err(), "{text}");
        }
    }
}
