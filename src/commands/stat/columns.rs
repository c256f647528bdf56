//! The table of `stat`. A column appears once some server has a value for it.

use crate::analysis::status::Sample;
use crate::analysis::status::catalog::{SERIES, Unit, series_index};
use crate::model::Millis;
use crate::model::server::Health;
use crate::model::text::printable;
use crate::model::words::{UNKNOWN, time_in};
use crate::query::Status;

const ROWS_BETWEEN_HEADERS: usize = 20;

pub(super) struct Row {
    pub status: Status,
    pub sample: Sample,
}

enum Cell {
    /// One series, or several with `|` between them.
    Series(&'static [&'static str]),
    /// One series as a percentage of another.
    Share(&'static str, &'static str),
    Custom(fn(&Row) -> Option<String>),
}

use Cell::{Custom, Series, Share};

const COLUMNS: [(&str, Cell); 24] = [
    ("set", Custom(|row| row.status.state.set.clone())),
    ("role", Custom(|row| row.status.state.role.map(|role| role.name().to_owned()))),
    ("insert", Custom(|row| own_or_replicated(row, "inserts_per_second"))),
    ("query", Series(&["queries_per_second"])),
    ("update", Custom(|row| own_or_replicated(row, "updates_per_second"))),
    ("delete", Custom(|row| own_or_replicated(row, "deletes_per_second"))),
    ("getmore", Series(&["getmores_per_second"])),
    ("command", Series(&["commands_per_second"])),
    ("cpu", Custom(|row| Some(format!("{:.0}%", row.sample.get("cpu_percent")?)))),
    ("dirty", Share("cache_dirty_bytes", "cache_max_bytes")),
    ("used", Share("cache_used_bytes", "cache_max_bytes")),
    ("mapped", Series(&["memory_mapped_bytes"])),
    ("res", Series(&["memory_resident_bytes"])),
    ("faults", Series(&["page_faults_per_second"])),
    ("locked %", Custom(|row| series(row, "lock_percent").filter(|_| row.status.state.is_older_than(2, 2)))),
    ("locked db", Custom(locked_database)),
    ("lock wait", Series(&["lock_wait_percent"])),
    ("idx miss", Series(&["index_miss_percent"])),
    ("qr|qw", Series(&["queued_readers", "queued_writers"])),
    ("ar|aw", Series(&["active_readers", "active_writers"])),
    ("net in", Series(&["network_in_bytes_per_second"])),
    ("net out", Series(&["network_out_bytes_per_second"])),
    ("conn", Series(&["connections_current"])),
    ("lag", Series(&["replication_lag_seconds"])),
];

impl Cell {
    fn text(&self, row: &Row) -> Option<String> {
        match self {
            Series(ids) => {
                ids.iter().map(|id| series(row, id)).collect::<Option<Vec<_>>>().map(|texts| texts.join("|"))
            }
            Share(part, whole) => Some(format!(
                "{:.1}%",
                100.0 * row.sample.get(part)? / row.sample.get(whole).filter(|whole| *whole > 0.0)?
            )),
            Custom(text) => text(row).map(|text| printable(&text).into_owned()),
        }
    }
}

fn series(row: &Row, id: &str) -> Option<String> {
    let index = series_index(id)?;
    let value = row.sample.at(index)?;
    Some(match SERIES[index].unit {
        Unit::Bytes | Unit::BytesPerSecond => {
            let power = (value.max(1.0).log(1024.0) as usize).min(4);
            let scaled = value / 1024_f64.powi(power as i32);
            format!(
                "{scaled:.*}{}",
                usize::from(scaled < 10.0 && power > 0),
                ["B", "K", "M", "G", "T"][power]
            )
        }
        Unit::Percent => format!("{value:.1}%"),
        Unit::Seconds => format!("{value:.0}s"),
        Unit::Count | Unit::PerSecond | Unit::Milliseconds => format!("{value:.0}"),
    })
}

/// As in mongostat, a star marks writes that were applied from the oplog.
fn own_or_replicated(row: &Row, id: &str) -> Option<String> {
    let replicated = series(row, &format!("replicated_{id}")).filter(|count| count != "0");
    replicated.map(|count| format!("*{count}")).or_else(|| series(row, id))
}

/// `.` is the server-wide lock.
fn locked_database(row: &Row) -> Option<String> {
    let percent = series(row, "lock_percent").filter(|_| !row.status.state.is_older_than(2, 2))?;
    Some(format!("{}:{percent}", row.status.most_locked_database.as_deref().unwrap_or(".")))
}

pub(super) fn clock(time: Millis) -> String {
    time_in(time, &jiff::tz::TimeZone::system(), "%H:%M:%S")
}

/// Columns only ever appear and widen, so rows stay under their header.
#[derive(Default)]
pub(super) struct Table {
    /// Zero for a column that is not shown.
    widths: [usize; COLUMNS.len()],
    name_width: usize,
    rows_since_header: usize,
}

impl Table {
    pub fn render(&mut self, rows: &[Row], time: Millis) -> String {
        let before = (self.widths, self.name_width);
        let names: Vec<_> = rows.iter().map(|row| printable(&row.status.state.name)).collect();
        let cells: Vec<_> =
            rows.iter().map(|row| COLUMNS.each_ref().map(|(_, cell)| cell.text(row))).collect();
        self.name_width = names.iter().map(|name| name.chars().count()).fold(self.name_width, usize::max);
        for row in &cells {
            for ((width, (title, _)), text) in self.widths.iter_mut().zip(&COLUMNS).zip(row) {
                *width = text
                    .as_ref()
                    .map_or(*width, |text| text.chars().count().max(title.len()).max(*width).max(4));
            }
        }
        let mut text = String::new();
        if rows.len() > 1
            || before != (self.widths, self.name_width)
            || self.rows_since_header >= ROWS_BETWEEN_HEADERS
        {
            let gap = if rows.len() > 1 { "\n" } else { "" };
            text = format!(
                "{gap}{}",
                self.line("time", "server", &self.columns(COLUMNS.iter().map(|(title, _)| *title)))
            );
            self.rows_since_header = 0;
        }
        for ((row, name), cells) in rows.iter().zip(&names).zip(&cells) {
            let rest = match (&row.status.state.problem, row.status.state.health) {
                (Some(problem), _) => format!(" {}", printable(&problem.reason)),
                (None, Health::Connecting) => " Connecting.".to_owned(),
                (None, _) => self.columns(cells.iter().map(|cell| cell.as_deref().unwrap_or(UNKNOWN))),
            };
            text += &self.line(&clock(time), name, &rest);
        }
        self.rows_since_header += rows.len();
        text
    }

    fn columns<'a>(&self, texts: impl Iterator<Item = &'a str>) -> String {
        texts
            .zip(self.widths)
            .filter(|(_, width)| *width > 0)
            .map(|(text, width)| format!(" {text:>width$}"))
            .collect()
    }

    fn line(&self, time: &str, name: &str, rest: &str) -> String {
        format!("{time:8}  {name:width$} {rest}\n", width = self.name_width)
    }
}
