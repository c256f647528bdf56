//! leafwatch watches MongoDB servers and explains their slow operations.

pub mod model;
