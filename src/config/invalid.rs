//! The error of every part of the config.

/// Bad usage or config, which exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);
