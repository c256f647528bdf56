//! This machine's two clocks: the wall clock for stamps, and a monotonic one for durations.

use std::sync::LazyLock;
use std::time::Instant;

use crate::model::{Millis, Moment};

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// Starts at the wall clock's time, and is never set.
pub fn monotonic() -> Millis {
    static START: LazyLock<(Instant, Millis)> = LazyLock::new(|| (Instant::now(), now()));
    START.1 + START.0.elapsed().as_millis() as Millis
}

pub fn moment() -> Moment {
    Moment { monotonic: monotonic(), wall: now() }
}
