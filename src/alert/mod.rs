//! Decides when alerts fire and resolve. Pure: time is an argument.

mod slow_query;

pub use slow_query::SlowQueryAlerts;
