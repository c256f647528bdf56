//! Turns a chart into a PNG or SVG file.

use std::sync::Once;

use plotters::prelude::*;

use super::content::{Chart, Format};
use super::draw::{FONT, PNG_SCALE, draw};

impl Chart {
    /// Takes some milliseconds, so call it off the runtime's threads.
    pub fn render(&self, format: Format) -> anyhow::Result<Vec<u8>> {
        static REGISTER: Once = Once::new();
        // If it fails, so does the first text that is drawn.
        REGISTER.call_once(|| {
            _ = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        });
        if format == Format::Svg {
            let mut svg = String::new();
            draw(self, SVGBackend::with_string(&mut svg, (self.width, self.height)), format)?;
            return Ok(svg.into_bytes());
        }
        let (width, height) = (self.width * PNG_SCALE, self.height * PNG_SCALE);
        let (mut pixels, mut file) = (vec![0; width as usize * height as usize * 3], Vec::new());
        draw(self, BitMapBackend::with_buffer(&mut pixels, (width, height)), format)?;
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
    use crate::analysis::status::catalog::Unit;
    use crate::output::chart::content::{Line, Mark};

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
