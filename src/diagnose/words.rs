//! Numbers as they stand in a sentence.

/// Rounded, with commas between thousands.
pub fn count(value: f64) -> String {
    let digits = (value.round() as u64).to_string();
    let mut text = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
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
