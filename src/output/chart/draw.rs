//! Lays a chart out and paints it.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axes;
use super::content::{Chart, Format, Line, MAX_LINES};
use crate::model::Millis;
use crate::model::text::{printable, shortened};

pub(super) const FONT: &str = "sans-serif";
/// A PNG has this many pixels for each of the chart's, so that it is sharp on any screen.
pub(super) const PNG_SCALE: u32 = 2;
/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [RGBColor; MAX_LINES] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(140, 140, 140),
];
const MARGIN: f64 = 14.0;
const TITLE: f64 = 18.0;
const TEXT: f64 = 14.0;
const ROW: f64 = 18.0;

type Position = (f64, f64);

struct Canvas<B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    format: Format,
    scale: f64,
    ink: RGBColor,
}

/// The part of the chart that holds the data.
struct Plot {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    from: f64,
    span: f64,
    most: f64,
}

impl Plot {
    fn x(&self, time: Millis) -> f64 {
        self.left + ((time as f64 - self.from) / self.span).clamp(0.0, 1.0) * (self.right - self.left)
    }

    fn y(&self, value: f64) -> f64 {
        self.bottom - (value / self.most).clamp(0.0, 1.0) * (self.bottom - self.top)
    }
}

pub(super) fn draw<B: DrawingBackend<ErrorType: 'static>>(
    chart: &Chart,
    backend: B,
    format: Format,
) -> anyhow::Result<()> {
    let (paper, ink) = if chart.dark {
        (RGBColor(22, 26, 30), RGBColor(226, 230, 234))
    } else {
        (WHITE, RGBColor(28, 33, 38))
    };
    let scale = if format == Format::Png { f64::from(PNG_SCALE) } else { 1.0 };
    let canvas = Canvas { area: backend.into_drawing_area(), format, scale, ink };
    canvas.area.fill(&paper)?;
    let (width, height) = (f64::from(chart.width), f64::from(chart.height));
    canvas.heading(chart, width)?;
    let legend_rows = canvas.legend(&chart.lines, width, height)?;

    let values = chart.lines.iter().flat_map(|line| line.values.iter().chain(&line.max)).flatten();
    let most = values.copied().filter(|value| value.is_finite()).reduce(f64::max);
    let ticks = axes::value_ticks(most.unwrap_or(0.0), chart.unit);
    let plot = Plot {
        left: MARGIN + 6.0 + ticks.iter().map(|(_, label)| canvas.width_of(label, TEXT)).fold(0.0, f64::max),
        right: width - MARGIN - 10.0,
        top: 54.0,
        bottom: height - 30.0 - ROW * legend_rows,
        from: chart.from as f64,
        span: (chart.to as f64 - chart.from as f64).max(1.0),
        most: ticks.last().map_or(1.0, |(value, _)| *value),
    };
    for (value, label) in &ticks {
        let y = plot.y(*value);
        canvas.stroke(
            &[(plot.left, y), (plot.right, y)],
            ink.mix(if *value == 0.0 { 0.4 } else { 0.1 }),
            0.5,
        )?;
        canvas.text(label, (plot.left - 6.0, y), TEXT, HPos::Right)?;
    }
    let room = ((plot.right - plot.left) / 75.0) as i64;
    for (time, label) in axes::time_ticks(chart.from, chart.to, &chart.zone, room).unwrap_or_default() {
        let x = plot.x(time);
        canvas.stroke(&[(x, plot.bottom), (x, plot.bottom + 4.0)], ink.mix(0.4), 0.5)?;
        canvas.text(&label, (x, plot.bottom + 14.0), TEXT, HPos::Center)?;
    }
    if most.is_none() {
        canvas.text("No data in this range", (width / 2.0, plot.y(plot.most / 2.0)), TITLE, HPos::Center)?;
    }
    for (line, colour) in chart.lines.iter().zip(COLOURS.iter().cycle()) {
        canvas.line(line, &chart.times, &plot, *colour)?;
    }
    canvas.marks(chart, &plot)?;
    Ok(canvas.area.present()?)
}

impl<B: DrawingBackend<ErrorType: 'static>> Canvas<B> {
    fn heading(&self, chart: &Chart, width: f64) -> anyhow::Result<()> {
        let end = axes::local(chart.to, &chart.zone);
        let end = end.map(|end| end.strftime("to %Y-%m-%d %H:%M %Z").to_string()).unwrap_or_default();
        self.text(&end, (width - MARGIN, 20.0), TEXT, HPos::Right)?;
        let room = width - 3.0 * MARGIN - self.width_of(&end, TEXT);
        let mut lengths =
            (0..=chart.title.len().min(200)).rev().map(|length| shortened(&chart.title, length));
        let title = lengths.find(|title| self.width_of(title, TITLE) <= room).unwrap_or_default();
        self.text(&title, (MARGIN, 20.0), TITLE, HPos::Left)
    }

    /// Returns how many rows it took.
    fn legend(&self, lines: &[Line], width: f64, height: f64) -> anyhow::Result<f64> {
        let (mut x, mut rows, mut entries) = (MARGIN, 1.0, Vec::new());
        for line in lines {
            let name = shortened(&line.name, 80);
            let needed = 32.0 + self.width_of(&name, TEXT);
            if x > MARGIN && x + needed > width {
                (x, rows) = (MARGIN, rows + 1.0);
            }
            entries.push((name, x, rows));
            x += needed;
        }
        for ((name, x, row), colour) in entries.into_iter().zip(COLOURS.iter().cycle()) {
            let y = height - MARGIN - ROW * (rows - row);
            self.stroke(&[(x, y), (x + 12.0, y)], colour.to_rgba(), 3.0)?;
            self.text(&name, (x + 17.0, y), TEXT, HPos::Left)?;
        }
        Ok(rows)
    }

    fn line(&self, line: &Line, times: &[Millis], plot: &Plot, colour: RGBColor) -> anyhow::Result<()> {
        let points = |column: &[Option<f64>]| -> Vec<Option<Position>> {
            let point = |(time, value): (&Millis, &Option<f64>)| {
                value.filter(|value| value.is_finite()).map(|value| (plot.x(*time), plot.y(value)))
            };
            times.iter().zip(column).map(point).collect()
        };
        let band: Vec<_> =
            points(&line.min).into_iter().zip(points(&line.max)).map(|(min, max)| min.zip(max)).collect();
        for run in band.split(Option::is_none).filter(|run| !run.is_empty()) {
            let edges = run.iter().flatten();
            let outline = edges.clone().map(|edge| edge.0).chain(edges.rev().map(|edge| edge.1));
            let outline: Vec<_> = outline.map(|point| self.pixel(point)).collect();
            self.area.draw(&Polygon::new(outline, colour.mix(0.22)))?;
        }
        for run in points(&line.values).split(Option::is_none) {
            match run.iter().flatten().copied().collect::<Vec<_>>()[..] {
                [] => {}
                [alone] => {
                    self.area.draw(&Circle::new(self.pixel(alone), 2.0 * self.scale, colour.filled()))?
                }
                ref run => self.stroke(run, colour.to_rgba(), 1.5)?,
            }
        }
        Ok(())
    }

    /// A mark keeps its line but loses its label where that would cover the one before.
    fn marks(&self, chart: &Chart, plot: &Plot) -> anyhow::Result<()> {
        let mut marks: Vec<_> =
            chart.marks.iter().filter(|mark| (chart.from..=chart.to).contains(&mark.time)).collect();
        marks.sort_by_key(|mark| mark.time);
        let mut free_from = 0.0;
        for mark in marks {
            let (x, label) = (plot.x(mark.time), shortened(&mark.label, 48));
            self.stroke(&[(x, plot.top - 6.0), (x, plot.bottom)], self.ink.mix(0.55), 1.0)?;
            let width = self.width_of(&label, TEXT);
            let left = (x - width / 2.0).min(plot.right - width).max(plot.left);
            if left >= free_from {
                self.text(&label, (left, plot.top - 14.0), TEXT, HPos::Left)?;
                free_from = left + width + 8.0;
            }
        }
        Ok(())
    }

    fn stroke(&self, points: &[Position], colour: RGBAColor, width: f64) -> anyhow::Result<()> {
        let pixels: Vec<_> = points.iter().map(|point| self.pixel(*point)).collect();
        let style = colour.stroke_width((width * self.scale).max(1.0) as u32);
        // The bitmap backend draws a sharp corner of a wide path as a long spike, which would look like data.
        let piece = if self.format == Format::Png { 2 } else { pixels.len() };
        for piece in pixels.windows(piece) {
            self.area.draw(&PathElement::new(piece, style))?;
        }
        Ok(())
    }

    fn text(&self, text: &str, at: Position, size: f64, align: HPos) -> anyhow::Result<()> {
        let colour = self.ink.mix(if size == TITLE { 1.0 } else { 0.75 });
        let style = (FONT, size * self.scale).into_font().color(&colour).pos(Pos::new(align, VPos::Center));
        Ok(self.area.draw_text(&printable(text), &style, self.pixel(at))?)
    }

    fn width_of(&self, text: &str, size: f64) -> f64 {
        (FONT, size).into_font().box_size(&printable(text)).map_or(0.0, |(width, _)| f64::from(width))
    }

    fn pixel(&self, (x, y): Position) -> (i32, i32) {
        ((x * self.scale).round() as i32, (y * self.scale).round() as i32)
    }
}
