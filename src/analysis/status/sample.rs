//! The catalog's series, derived from two readings.

use std::sync::LazyLock;

use serde::ser::{Serialize, Serializer};

use super::catalog::{Formula, SERIES, series_index};
use super::extract::{Slot, section_slots, series_slots};
use super::reading::Reading;

/// One value for each of [`SERIES`]. Single precision halves the memory of a fleet's recent past,
/// and keeps seven digits.
#[derive(Clone, Debug)]
pub struct Sample(Box<[f32]>);

/// A server whose clock differs from ours by this much over one interval has had it set, and its rates mean nothing.
const CLOCK_JUMP_MS: f64 = 10_000.0;

/// Up to 3.0 the server zeroes all the counters of one of these sections when any of them grows too large.
static RESET_TOGETHER: LazyLock<[Vec<Slot>; 3]> =
    LazyLock::new(|| ["opcounters", "opcountersRepl", "asserts"].map(section_slots));

impl Sample {
    /// A poll that failed: every value is unknown.
    pub fn gap() -> Self {
        Self(vec![f32::NAN; SERIES.len()].into())
    }

    #[cfg(test)]
    pub fn of(values: &[(&str, f64)]) -> Self {
        let mut sample = Self::gap();
        values.iter().for_each(|(id, value)| sample.0[series_index(id).unwrap()] = *value as f32);
        sample
    }

    /// The series that serverStatus gives. `our_elapsed_ms` is the time between the two by a clock that cannot jump.
    pub fn derive(now: &Reading, earlier: Option<&Reading>, our_elapsed_ms: Option<f64>) -> Self {
        let span = earlier.and_then(|earlier| Some(Span::new(now, earlier, now.elapsed_ms(earlier)?)));
        let span = span
            .as_ref()
            .filter(|span| our_elapsed_ms.is_none_or(|ours| (span.elapsed_ms - ours).abs() < CLOCK_JUMP_MS));
        let value = |formula: Formula, slots: &[Slot]| match formula {
            Formula::Gauge(_, factor) => Some(now.fields.get(slots[0])? * factor),
            Formula::Rate(_) => {
                let growth: Option<f64> = slots.iter().map(|slot| span?.growth(*slot)).sum();
                Some(growth? * 1000.0 / span?.elapsed_ms)
            }
            Formula::Ratio(.., factor) => {
                let under = span?.growth(slots[1]).filter(|count| *count > 0.0)?;
                Some(span?.growth(slots[0])? / under * factor)
            }
            Formula::TimeShare(_) => Some(span?.growth(slots[0])? / span?.elapsed_ms / 10.0),
            Formula::LockHeld => now.locks.held_percent(&span?.earlier.locks, span?.elapsed_ms),
            Formula::LockWait => now.locks.wait_percent(&span?.earlier.locks, span?.elapsed_ms),
            Formula::Cores
            | Formula::MemoryLimit
            | Formula::ReplicationLag
            | Formula::OplogWindow
            | Formula::Active(_) => None,
        };
        let values = SERIES.iter().zip(series_slots()).map(|(series, slots)| value(series.formula, slots));
        Self(values.map(|value| value.map_or(f32::NAN, |value| value as f32)).collect())
    }

    /// Fills in series that come from other commands.
    pub fn complete(&mut self, value: impl Fn(Formula) -> Option<f64>) {
        for (own, series) in self.0.iter_mut().zip(SERIES) {
            *own = value(series.formula).map_or(*own, |value| value as f32);
        }
    }

    /// The value of the series at `index`, to three decimals.
    pub fn at(&self, index: usize) -> Option<f64> {
        rounded(self.0[index])
    }

    /// As they are held: NaN is unknown.
    pub fn values(&self) -> &[f32] {
        &self.0
    }

    pub fn get(&self, id: &str) -> Option<f64> {
        self.at(series_index(id)?)
    }
}

/// A value as it is shown: to three decimals, or None if it is unknown.
pub fn rounded(value: f32) -> Option<f64> {
    value.is_finite().then(|| (f64::from(value) * 1000.0).round() / 1000.0)
}

impl Default for Sample {
    fn default() -> Self {
        Self::gap()
    }
}

impl From<Box<[f32]>> for Sample {
    fn from(values: Box<[f32]>) -> Self {
        assert_eq!(values.len(), SERIES.len());
        Self(values)
    }
}

/// As an object from series id to value, with null for unknown.
impl Serialize for Sample {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(SERIES.iter().enumerate().map(|(index, series)| (series.id, self.at(index))))
    }
}

struct Span<'a> {
    now: &'a Reading,
    earlier: &'a Reading,
    elapsed_ms: f64,
    reset: Vec<Slot>,
}

impl<'a> Span<'a> {
    fn new(now: &'a Reading, earlier: &'a Reading, elapsed_ms: f64) -> Self {
        let fell = |slot: &Slot| {
            now.fields.get(*slot).zip(earlier.fields.get(*slot)).is_some_and(|(now, then)| now < then)
        };
        let reset =
            RESET_TOGETHER.iter().filter(|section| section.iter().any(fell)).flatten().copied().collect();
        Self { now, earlier, elapsed_ms, reset }
    }

    fn growth(&self, slot: Slot) -> Option<f64> {
        let growth = self.now.fields.get(slot)? - self.earlier.fields.get(slot)?;
        (growth >= 0.0 && !self.reset.contains(&slot)).then_some(growth)
    }
}

#[cfg(test)]
mod tests;
