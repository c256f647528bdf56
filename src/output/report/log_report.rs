//! A finished analysis, as every output gets it.

use jiff::tz::TimeZone;

use super::analysis::Analysis;
use super::baseline::Comparison;
use crate::model::summary::ShapeSummary;
use crate::model::words::counted;

/// Everything that an output shows.
pub struct LogReport {
    pub analysis: Analysis,
    /// Every shape, largest total time first.
    pub shapes: Vec<ShapeSummary>,
    pub comparison: Option<Comparison>,
    /// The zone in which times are shown.
    pub zone: TimeZone,
}

/// How much of a report people are shown. JSON and CSV always have every shape.
#[derive(Clone, Copy)]
pub struct DisplayOptions {
    pub top: usize,
    pub internal: bool,
}

impl LogReport {
    /// The shapes to show, and a sentence for each kind that is left out.
    pub(super) fn visible_shapes(&self, options: DisplayOptions) -> (Vec<&ShapeSummary>, Vec<String>) {
        let (mut shown, internal): (Vec<_>, Vec<_>) =
            self.shapes.iter().partition(|shape| options.internal || !shape.internal);
        let more = shown.split_off(options.top.min(shown.len()));
        let mut left_out = Vec::new();
        for (shapes, noun, remedy) in
            [(more, "more shape", "--top shows more"), (internal, "internal shape", "--internal shows them")]
        {
            if !shapes.is_empty() {
                left_out.push(format!("Not shown: {}; {remedy}.", counted(shapes.len() as u64, noun)));
            }
        }
        (shown, left_out)
    }
}
