//! Everything that gives answers to the outside.

pub mod chart;
pub mod deliver;
pub mod export;
pub mod http;
pub mod report;
