//! Numbers as they stand in a sentence.

/// Rounded, with commas between thousands.
pub fn count(value: f64) -> String {
    indicatif::HumanCount(value.round() as u64).to_string()
}

pub fn counted(value: f64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value.round() == 1.0 { "" } else { "s" })
}

pub fn millis(ms: f64) -> String {
    match ms {
        ..0.05 => "under 0.1 ms".to_owned(),
        ..1.0 => format!("{ms:.1} ms"),
        ..1000.0 => format!("{ms:.0} ms"),
        _ => format!("{:.1} s", ms / 1000.0),
    }
}

/// In the largest unit of which there are two, rounded down.
pub fn span(ms: i64) -> String {
    let units = [("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000)];
    let (unit, length) = units.into_iter().find(|(_, length)| ms >= 2 * length).unwrap_or(("second", 1000));
    counted((ms / length) as f64, unit)
}
