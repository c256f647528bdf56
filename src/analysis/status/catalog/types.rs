//! What an entry of the catalog is made of.

use serde::Serialize;
use ts_rs::TS;

use crate::model::running::OperationState;

/// A path into serverStatus with `/` between keys. `|` separates the paths of different versions; `+` adds paths up.
/// One that starts with `systemMetrics` is in getDiagnosticData, and one that starts with `disk` in each disk there.
pub type Field = &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    Bytes,
    PerSecond,
    BytesPerSecond,
    Percent,
    Milliseconds,
    Seconds,
}

#[derive(Clone, Copy, Debug)]
pub enum Formula {
    /// A field's value times a factor.
    Gauge(Field, f64),
    /// The growth of the sum of some counters, per second of the server's clock.
    Rate(&'static [Field]),
    /// The growth of one counter over the growth of another, times a factor.
    Ratio(Field, Field, f64),
    /// The growth of a counter per second, times a factor.
    ScaledRate(Field, f64),
    /// One field's value less another's, times a factor.
    Difference(Field, Field, f64),
    /// The time within which this share of the operations ended.
    Percentile(Timed, f64),
    FailedCommands,
    Cores,
    MemoryLimit,
    DiskFree,
    DiskSize,
    LockHeld,
    LockWait,
    ReplicationLag,
    OplogWindow,
    /// Running operations in one state.
    Active(OperationState),
}

#[derive(Clone, Copy, Debug)]
pub enum Timed {
    Reads,
    Writes,
}

#[derive(Debug, Serialize, TS)]
pub struct Series {
    /// Permanent: users script against it.
    pub id: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    pub help: &'static str,
    #[serde(skip)]
    pub formula: Formula,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    Counter,
    Gauge,
}

/// How a family's series map to fields.
#[derive(Clone, Copy, Debug)]
pub enum Members {
    One(Field),
    /// A label, a section, and those of the section's keys that become the label's values.
    Keys(&'static str, Field, &'static [&'static str]),
    /// A label, and a field for each of its values.
    Named(&'static str, &'static [(&'static str, Field)]),
}

#[derive(Debug)]
pub struct Family {
    pub name: &'static str,
    pub kind: MetricKind,
    /// Whether it carries `cl_id`, `cl_role`, `rs_nm` and `rs_state`, which existing dashboards expect on some names only.
    pub topology_labels: bool,
    pub members: Members,
    pub help: &'static str,
}

impl Family {
    pub fn label(&self) -> Option<&'static str> {
        match self.members {
            Members::One(_) => None,
            Members::Keys(label, ..) | Members::Named(label, _) => Some(label),
        }
    }

    /// Each label value with its field.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        match self.members {
            Members::One(field) => vec![("", field.to_owned())],
            Members::Keys(_, section, keys) => {
                keys.iter().map(|key| (*key, format!("{section}/{key}"))).collect()
            }
            Members::Named(_, fields) => {
                fields.iter().map(|(value, field)| (*value, (*field).to_owned())).collect()
            }
        }
    }
}

impl Series {
    pub fn fields(&self) -> Vec<Field> {
        match self.formula {
            Formula::Gauge(field, _) | Formula::ScaledRate(field, _) => vec![field],
            Formula::Rate(fields) => fields.to_vec(),
            Formula::Ratio(first, second, _) | Formula::Difference(first, second, _) => vec![first, second],
            Formula::Percentile(..)
            | Formula::FailedCommands
            | Formula::DiskFree
            | Formula::DiskSize
            | Formula::Cores
            | Formula::MemoryLimit
            | Formula::LockHeld
            | Formula::LockWait
            | Formula::ReplicationLag
            | Formula::OplogWindow
            | Formula::Active(_) => vec![],
        }
    }
}
