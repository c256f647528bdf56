//! leafwatch watches MongoDB servers and explains their slow operations.

pub mod diagnose;
pub mod input;
pub mod model;
pub mod shape;
pub mod slowlog;
pub mod mongo;
pub mod status;
