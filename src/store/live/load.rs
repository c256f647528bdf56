//! The last seconds of a server's load, for the alert rules and for scrapes.

use std::collections::VecDeque;

use crate::analysis::load::SampledLoad;
use crate::model::Millis;

const KEPT_MS: Millis = 30_000;
const GRACE_MS: Millis = 10_000;
const WORKS: usize = 64;
const NAMES: usize = 32;

/// Each window with its end, by the monotonic clock.
#[derive(Default)]
pub struct RecentLoad(VecDeque<(Millis, SampledLoad)>);

impl RecentLoad {
    pub fn add(&mut self, window: &SampledLoad, now: Millis) {
        while self.0.pop_front_if(|(ended, _)| *ended <= now - KEPT_MS).is_some() {}
        let mut window = window.clone();
        window.trim(WORKS, NAMES);
        self.0.push_back((now, window));
    }

    /// The newest windows, as far as it takes to cover so much time. None once no more have come for too long.
    pub fn last(&self, span_ms: u64, now: Millis) -> Option<SampledLoad> {
        self.0.back().filter(|(ended, newest)| now - ended <= newest.load.covered_ms as Millis + GRACE_MS)?;
        let mut sum = SampledLoad::default();
        for (_, window) in self.0.iter().rev() {
            if sum.load.covered_ms < span_ms {
                sum.merge(window.clone());
            }
        }
        Some(sum)
    }
}
