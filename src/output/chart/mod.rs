//! Draws columns on a time axis, as PNG or SVG: for alerts, and for a chart's own URL.

mod axes;
mod draw;

use std::sync::Once;

use jiff::tz::TimeZone;
use plotters::prelude::*;

pub use axes::round_times;

use crate::analysis::status::catalog::Unit;
use crate::model::Millis;

/// One for each colour.
pub const MAX_LINES: usize = 7;
const FONT: &str = "sans-serif";
/// A PNG has this many pixels for each of the chart's, so that it is sharp on any screen.
const PNG_SCALE: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    Svg,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Svg => "image/svg+xml",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub name: String,
    /// One for each of the chart's times. None is a gap.
    pub values: Vec<Option<f64>>,
    /// Where a value is a mean: the least and the most behind it, drawn as a band. Otherwise empty.
    pub min: Vec<Option<f64>>,
    pub max: Vec<Option<f64>>,
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub time: Millis,
    pub label: String,
}

#[derive(Clone, Debug)]
pub struct Chart {
    pub title: String,
    pub unit: Unit,
    pub from: Millis,
    pub to: Millis,
    pub times: Vec<Millis>,
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
    pub width: u32,
    pub height: u32,
    pub zone: TimeZone,
    pub dark: bool,
}

impl Chart {
    /// An empty, light chart of 720 by 280, in UTC.
    pub fn new(title: impl Into<String>, unit: Unit, from: Millis, to: Millis) -> Self {
        Self {
            title: title.into(),
            unit,
            from,
            to,
            times: Vec::new(),
            lines: Vec::new(),
            marks: Vec::new(),
            width: 720,
            height: 280,
            zone: TimeZone::UTC,
            dark: false,
        }
    }

    /// Takes some milliseconds, so call it off the runtime's threads.
    pub fn render(&self, format: Format) -> anyhow::Result<Vec<u8>> {
        static REGISTER: Once = Once::new();
        // If it fails, so does the first text that is drawn.
        REGISTER.call_once(|| {
            _ = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        });
        if format == Format::Svg {
            let mut svg = String::new();
            draw::draw(self, SVGBackend::with_string(&mut svg, (self.width, self.height)), format)?;
            return Ok(svg.into_bytes());
        }
        let (width, height) = (self.width * PNG_SCALE, self.height * PNG_SCALE);
        let (mut pixels, mut file) = (vec![0; width as usize * height as usize * 3], Vec::new());
        draw::draw(self, BitMapBackend::with_buffer(&mut pixels, (width, height)), format)?;
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart() -> Chart {
        let from = 1_700_000_000_000;
        let mut chart = Chart::new("Memory of <db1> & \u{1b}co", Unit::Bytes, from, from + 600_000);
        chart.times = (0..=600).map(|second| from + second * 1000).collect();
        let value = |second: i32| (!(200..260).contains(&second)).then(|| 9e8 + f64::from(second % 90) * 4e6);
        let values = (0..=600).map(value).collect();
        chart.lines.push(Line { name: "Resident".into(), values, ..Line::default() });
        chart.marks.push(Mark { time: from + 260_000, label: "Restarted".into() });
        chart
    }

    #[test]
    fn an_svg_has_units_gaps_and_marks_and_keeps_text_as_text() {
        let svg = String::from_utf8(chart().render(Format::Svg).unwrap()).unwrap();
        for expected in ["1 GiB", "22:16", "UTC", "Restarted", r"&lt;db1&gt; &amp; \u{1b}co"] {
            assert!(svg.contains(expected), "{expected} in {svg}");
        }
        let long_lines = svg.lines().filter(|line| line.starts_with("<polyline") && line.len() > 500);
        assert_eq!(long_lines.count(), 2);
    }

    #[test]
    fn a_png_is_twice_the_size_even_with_nothing_to_draw() {
        for chart in
            [chart(), Chart::new("", Unit::Percent, 5, 5), Chart::new("", Unit::Count, i64::MIN, i64::MAX)]
        {
            let file = std::io::Cursor::new(chart.render(Format::Png).unwrap());
            assert_eq!(png::Decoder::new(file).read_info().unwrap().info().size(), (1440, 560));
        }
    }
}
