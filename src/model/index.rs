//! Indexes: those that exist, and what a query needs of one.

use serde::Serialize;
use serde_json::{Map, Value};
use ts_rs::TS;

use super::Millis;

/// Fields in index order, each with 1 or -1. A special kind, such as `"hashed"` or `"text"`, is 0.
pub type Key = Vec<(String, i32)>;

/// The name that the server gives an index that was given none.
pub fn default_name(key: &Key) -> String {
    key.iter().map(|(field, direction)| format!("{field}_{direction}")).collect::<Vec<_>>().join("_")
}

/// Whether a plan summary reads a collection with no index.
pub fn is_collection_scan(plan: &str) -> bool {
    plan.contains("COLLSCAN")
}

/// An index that exists on one server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Index {
    pub name: String,
    pub key: Key,
    /// Null where the server, or our role on it, does not show them.
    pub options: Option<IndexOptions>,
    pub building: bool,
    /// Uses on this server since `counted_since`. Null before 3.2.
    pub uses: Option<u64>,
    pub counted_since: Option<Millis>,
    /// Set unless, as far as is known, it has always been there.
    #[serde(skip)]
    pub built: Option<Built>,
}

impl Index {
    pub fn is_usable(&self) -> bool {
        !self.building && !self.options.as_ref().is_some_and(|options| options.hidden)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct IndexOptions {
    pub unique: bool,
    pub ttl: bool,
    pub sparse: bool,
    /// Its filter is not kept, since it holds literals.
    pub partial: bool,
    pub hidden: bool,
    #[ts(type = "Record<string, unknown> | null")]
    pub collation: Option<Map<String, Value>>,
}

/// An index became usable between these two times, by its server's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Built {
    pub after: Millis,
    pub by: Millis,
}

/// The fields that an index must begin with to serve a query, or one branch of its `$or`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Need {
    /// Compared with one value. They come first, in any order.
    pub equal: Vec<String>,
    /// Compared with a list of values. They may stand among `equal`.
    pub listed: Vec<String>,
    /// In this order, with these directions or with all of them reversed.
    pub sort: Key,
    /// Last, in any order.
    pub ranges: Vec<String>,
}

/// The answer of `/api/v1/indexes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct IndexReview {
    /// Largest first.
    pub indexes: Vec<SpareIndex>,
    /// A sentence for each set of indexes that could not be judged.
    pub not_judged: Vec<String>,
}

/// An index that every write pays for, and that the queries seem able to do without.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct SpareIndex {
    pub namespace: String,
    pub name: String,
    pub key: Key,
    /// No member that was observed has used it.
    pub unused: bool,
    /// The index that begins with the same fields, and so can do its work.
    pub redundant_to: Option<String>,
    pub explanation: String,
    /// On all members together.
    pub bytes: Option<f64>,
    /// The shortest time for which any of `members` has counted uses.
    pub observed_ms: Option<i64>,
    pub members: Vec<IndexUse>,
    /// Members that hold data and gave no count. They may be using it.
    pub unobserved_members: Vec<String>,
    /// From 4.4: makes queries ignore the index, which can be undone at once.
    pub hide_command: Option<String>,
    pub drop_command: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct IndexUse {
    pub server: String,
    pub uses: Option<u64>,
    pub since: Option<Millis>,
    pub until: Millis,
}
