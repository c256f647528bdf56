//! Figures and lists, as a sentence has them.

use crate::model::Millis;
use crate::status::catalog::Unit;

const NAMED: usize = 3;

/// To the precision that matters to someone who was just woken.
pub(super) fn span(millis: Millis) -> String {
    let seconds = millis.max(0) as f64 / 1000.0;
    match millis {
        ..1000 => format!("{} ms", millis.max(0)),
        1000..10_000 => format!("{} s", number(seconds)),
        10_000..120_000 => format!("{seconds:.0} s"),
        120_000..7_200_000 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{} h", number(seconds / 3600.0)),
    }
}

pub(super) fn seconds(seconds: f64) -> String {
    span((seconds * 1000.0) as Millis)
}

pub(super) fn clock(time: Millis) -> String {
    jiff::Timestamp::from_millisecond(time).unwrap_or_default().strftime("%H:%M:%S UTC").to_string()
}

pub(super) fn number(value: f64) -> String {
    match value {
        ..1.0 => ((value * 1000.0).round() / 1000.0).to_string(),
        ..10.0 => ((value * 10.0).round() / 10.0).to_string(),
        _ => indicatif::HumanCount(value.round() as u64).to_string(),
    }
}

pub(super) fn quantity(value: f64, unit: Unit) -> String {
    let bytes = || indicatif::HumanBytes(value as u64);
    match unit {
        Unit::Count => number(value),
        Unit::Bytes => bytes().to_string(),
        Unit::PerSecond => format!("{} a second", number(value)),
        Unit::BytesPerSecond => format!("{} a second", bytes()),
        Unit::Percent => format!("{}%", number(value)),
        Unit::Milliseconds => format!("{} ms", number(value)),
        Unit::Seconds => seconds(value),
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count as f64), if count == 1 { "" } else { "s" })
}

/// Such as `a, b and c`, or `a, b, c and 4 more`.
pub(super) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.len() > NAMED + 1 {
        let more = names.split_off(NAMED).len();
        names.push(format!("{more} more"));
    }
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}
