//! leafwatch watches MongoDB servers and explains their slow operations.

pub mod analysis;
pub mod commands;
pub mod config;
pub mod ingest;
pub mod model;
pub mod output;
pub mod query;
pub mod source;
pub mod store;
pub mod system;
