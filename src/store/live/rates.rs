//! The last minutes of the few rates that explain slow operations, so that ingest never has to read the disk.

use std::collections::VecDeque;

use crate::analysis::status::Sample;
use crate::model::Millis;

const KEPT_MS: Millis = 10 * 60_000;
const SERIES: [&str; 4] =
    ["queries_per_second", "updates_per_second", "deletes_per_second", "documents_scanned_per_second"];

#[derive(Default)]
pub struct RecentRates(VecDeque<(Millis, [f32; SERIES.len()])>);

impl RecentRates {
    pub fn add(&mut self, time: Millis, sample: &Sample) {
        // Our own clock may have been set back.
        while self.0.pop_back_if(|(newer, _)| *newer >= time).is_some() {}
        while self.0.pop_front_if(|(older, _)| *older < time - KEPT_MS).is_some() {}
        self.0
            .push_back((time, SERIES.map(|series| sample.get(series).map_or(f32::NAN, |rate| rate as f32))));
    }

    /// The known values of the samples from one time to another.
    pub fn between(&self, series: &str, from: Millis, to: Millis) -> Vec<f64> {
        let Some(column) = SERIES.iter().position(|own| *own == series) else { return Vec::new() };
        let later = self.0.range(self.0.partition_point(|(time, _)| *time < from)..);
        let rates = later.take_while(|(time, _)| *time <= to).map(|(_, rates)| f64::from(rates[column]));
        rates.filter(|rate| rate.is_finite()).collect()
    }

    /// The mean of a rate between two times. For too short a span, the higher of the samples that share it.
    pub fn mean(&self, series: &str, from: Millis, to: Millis, interval_ms: Millis) -> Option<f64> {
        // A sample's rate is that of the interval before it.
        match &self.between(series, from.saturating_add(interval_ms), to)[..] {
            [] => self.between(series, from, to.saturating_add(interval_ms)).into_iter().reduce(f64::max),
            whole => Some(whole.iter().sum::<f64>() / whole.len() as f64),
        }
    }
}
