//! Why an attempt to send failed, and whether another is worth making.

use std::time::Duration;

/// The reason holds no secret.
pub(super) struct Failure {
    pub reason: String,
    /// The message itself was refused, so sending it again would only hold up the next.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn passing(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_final: false, retry_after: None }
    }

    pub fn timed_out() -> Self {
        Self::passing("it did not answer in time")
    }
}
