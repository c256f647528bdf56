//! The metric catalog: every field of serverStatus and of the host that leafwatch reads, and what it becomes.
//!
//! [`SERIES`] are the derived values of the page, the API and `stat`. [`FAMILIES`] are the server's own
//! counters under their Prometheus names. Extraction and the metrics reference are built from both.

mod families;
mod fields;
mod series;
mod types;

pub use families::{DISK_IN_NAME, FAMILIES};
pub use series::{SERIES, series_index};
pub use types::{Family, Field, Formula, Members, MetricKind, Series, Timed, Unit};
