//! The plain types that every other module shares.

/// Unix milliseconds.
pub type Millis = i64;
