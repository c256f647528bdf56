//! Windows of time, all aligned to the Unix epoch.

use std::ops::Range;

use crate::model::Millis;
pub use crate::system::clock::now;

pub(super) const SECOND: Millis = 1000;
pub(super) const MINUTE: Millis = 60 * SECOND;
pub(super) const HOUR: Millis = 60 * MINUTE;
pub(super) const DAY: Millis = 24 * HOUR;
/// How far back memory reaches while nothing can be saved, and the default range of every view.
pub const WINDOW_MS: Millis = 15 * MINUTE;

/// Later than any stamp in a log, and small enough to calculate with.
const FAR: Millis = 1 << 52;
#[rustfmt::skip]
const ROUND_STEPS: [Millis; 19] = [
    SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 15 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE,
    10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY,
];

pub(super) fn floor(time: Millis, width: Millis) -> Millis {
    time - time.rem_euclid(width)
}

pub(super) fn ceil(time: Millis, width: Millis) -> Millis {
    floor(time + width - 1, width)
}

/// `from` to `to`, both included.
pub(super) fn range(from: Millis, to: Millis) -> Range<Millis> {
    from.clamp(-FAR, FAR)..to.clamp(-FAR, FAR) + 1
}

/// The part of `range` that whole windows of this width cover. It may be empty.
pub(super) fn whole_windows(range: &Range<Millis>, width: Millis) -> Range<Millis> {
    ceil(range.start, width)..floor(range.end, width)
}

/// The shortest round step that is a multiple of `unit`, and whose windows cover `range` in `points` at most.
pub(super) fn round_step(range: &Range<Millis>, points: usize, unit: Millis) -> Millis {
    let least = (range.end - range.start) / (points as Millis - 1).max(1) + 1;
    let round = ROUND_STEPS.into_iter().find(|step| *step >= least && step % unit == 0);
    round.unwrap_or_else(|| ceil(least, 2 * DAY))
}
