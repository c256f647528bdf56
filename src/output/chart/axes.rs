//! Where an axis has its ticks, and what they say.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use crate::analysis::status::catalog::Unit;
use crate::model::Millis;

const MINUTE: i64 = 60;
const HOUR: i64 = 3600;
const DAY: i64 = 86_400;
const MONTH: i64 = 30 * DAY;
#[rustfmt::skip]
const TIME_STEPS: [i64; 27] = [
    1, 2, 5, 15, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR,
    12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, MONTH, 2 * MONTH, 3 * MONTH, 6 * MONTH, 12 * MONTH,
    24 * MONTH, 60 * MONTH, 120 * MONTH,
];

/// Each multiple of a unit, smallest first, with what follows the number.
fn multiples(unit: Unit) -> &'static [(f64, &'static str)] {
    const KIB: f64 = 1024.0;
    const MIB: f64 = KIB * KIB;
    const GIB: f64 = KIB * MIB;
    match unit {
        Unit::Count => &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G")],
        Unit::PerSecond => &[(1.0, "/s"), (1e3, "k/s"), (1e6, "M/s"), (1e9, "G/s")],
        Unit::Bytes => &[(1.0, " B"), (KIB, " KiB"), (MIB, " MiB"), (GIB, " GiB"), (KIB * GIB, " TiB")],
        Unit::BytesPerSecond => &[(1.0, " B/s"), (KIB, " KiB/s"), (MIB, " MiB/s"), (GIB, " GiB/s")],
        Unit::Percent => &[(1.0, "%")],
        Unit::Milliseconds => &[(1.0, " ms"), (1e3, " s"), (6e4, " min"), (3.6e6, " h")],
        Unit::Seconds => &[(1.0, " s"), (60.0, " min"), (3600.0, " h"), (86_400.0, " d")],
    }
}

/// Round values from zero to at least `most`.
pub(super) fn value_ticks(most: f64, unit: Unit) -> Vec<(f64, String)> {
    let most = if most > 0.0 { most.max(0.004) } else { 1.0 };
    let multiples = multiples(unit);
    let (factor, suffix) = *multiples.iter().rfind(|(factor, _)| *factor <= most).unwrap_or(&multiples[0]);
    let least_step = most / factor / 5.0;
    let decade = 10_f64.powf(least_step.log10().floor());
    let step = decade * [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= least_step).unwrap_or(10.0);
    let tick = |index: u32| {
        let value = f64::from(index) * step;
        (value * factor, format!("{}{suffix}", (value * 1e4).round() / 1e4))
    };
    (0..=(most / factor / step).ceil() as u32).map(tick).collect()
}

pub(super) fn local(time: Millis, zone: &TimeZone) -> Option<ZonedDateTime> {
    Some(Timestamp::from_millisecond(time).ok()?.to_zoned_datetime(zone.clone()))
}

/// About `room` times at most, each round on the zone's own clock, and the step between them in seconds.
pub fn round_times(from: Millis, to: Millis, zone: &TimeZone, room: i64) -> Option<(Vec<Millis>, i64)> {
    let start = local(from, zone)?.datetime();
    let step = TIME_STEPS.into_iter().find(|step| step * 1000 * room >= to.saturating_sub(from))?;
    let (origin, stride) = match step {
        MONTH.. => (start.first_of_year().start_of_day(), (step / MONTH).months()),
        DAY.. => (start.start_of_day(), (step / DAY).days()),
        HOUR.. => (start.start_of_day(), step.seconds()),
        MINUTE.. => (start.date().at(start.hour(), 0, 0, 0), step.seconds()),
        _ => (start.date().at(start.hour(), start.minute(), 0, 0), step.seconds()),
    };
    let times = origin.series(stride).map_while(|time| Some(zone.to_timestamp(time).ok()?.as_millisecond()));
    Some((times.skip_while(|time| *time < from).take_while(|time| *time <= to).collect(), step))
}

pub(super) fn time_ticks(
    from: Millis,
    to: Millis,
    zone: &TimeZone,
    room: i64,
) -> Option<Vec<(Millis, String)>> {
    let (times, step) = round_times(from, to, zone, room)?;
    let tick = |time| {
        let local = local(time, zone)?;
        let pattern = match step {
            MONTH.. => "%b %Y",
            DAY.. => "%b %-d",
            MINUTE.. if local.time() == jiff::civil::Time::midnight() => "%b %-d",
            MINUTE.. => "%H:%M",
            _ => "%H:%M:%S",
        };
        Some((time, local.strftime(pattern).to_string()))
    };
    times.into_iter().map(tick).collect()
}
