//! Draws columns on a time axis, as PNG or SVG: for alerts, and for a chart's own URL.

mod axes;
mod content;
mod draw;
mod render;

pub use axes::round_times;
pub use content::{Chart, Format, Line, MAX_LINES, Mark};
