//! Adds up a whole log, and writes the result for people and for programs.

mod advice;
mod analysis;
mod baseline;
mod charts;
pub mod csv;
mod facts;
pub mod html;
pub mod json;
mod scatter;
mod selection;
pub mod terminal;

use jiff::tz::TimeZone;

pub use analysis::Analysis;
pub use baseline::{Change, Comparison, compare};
pub use selection::Selection;

use crate::model::summary::ShapeSummary;
use crate::model::words::counted;

/// Everything that an output shows.
pub struct Report {
    pub analysis: Analysis,
    /// Every shape, largest total time first.
    pub shapes: Vec<ShapeSummary>,
    pub comparison: Option<Comparison>,
    /// The zone in which times are shown.
    pub zone: TimeZone,
}

/// How much of a report people are shown. JSON and CSV always have every shape.
#[derive(Clone, Copy)]
pub struct View {
    pub top: usize,
    pub internal: bool,
}

impl Report {
    /// The shapes to show, and a sentence for each kind that is left out.
    fn visible_shapes(&self, view: View) -> (Vec<&ShapeSummary>, Vec<String>) {
        let (mut shown, internal): (Vec<_>, Vec<_>) =
            self.shapes.iter().partition(|shape| view.internal || !shape.internal);
        let more = shown.split_off(view.top.min(shown.len()));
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
