//! Numbers, durations and times as people read them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::model::Millis;

/// What stands for a figure that the log did not give.
pub const UNKNOWN: &str = "-";

/// With a comma between thousands.
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// Such as `1 shape` or `1,200 shapes`.
pub fn counted(count: u64, noun: &str) -> String {
    match (count, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}ies", number(count)),
        (_, None) => format!("{} {noun}s", number(count)),
    }
}

pub fn duration(millis: u64) -> String {
    let seconds = millis as f64 / 1000.0;
    match millis {
        0..1000 => format!("{millis} ms"),
        1000..10_000 => format!("{seconds:.2} s"),
        10_000..120_000 => format!("{seconds:.1} s"),
        120_000..7_200_000 => format!("{:.1} min", seconds / 60.0),
        7_200_000..172_800_000 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} d", seconds / 86_400.0),
    }
}

pub fn ratio(value: Option<f64>) -> String {
    match value {
        None => UNKNOWN.to_owned(),
        Some(value) if value < 10.0 => format!("{value:.1}"),
        Some(value) => number(value.round() as u64),
    }
}

pub fn time(time: Millis, zone: &TimeZone, pattern: &str) -> String {
    Timestamp::from_millisecond(time)
        .map_or(UNKNOWN.to_owned(), |time| time.to_zoned_datetime(zone.clone()).strftime(pattern).to_string())
}
