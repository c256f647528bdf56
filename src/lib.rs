//! leafwatch watches MongoDB servers and explains their slow operations.

pub mod alert;
pub mod chart;
pub mod clock;
pub mod collect;
pub mod commands;
pub mod config;
pub mod deliver;
pub mod diagnose;
pub mod export;
pub mod http;
pub mod hub;
pub mod input;
pub mod model;
pub mod mongo;
pub mod report;
pub mod running;
pub mod shape;
pub mod slowlog;
pub mod status;
pub mod store;
