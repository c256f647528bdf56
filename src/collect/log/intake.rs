//! Parses one source's lines, and hands the hub what is news and what is only the recent past.

use std::sync::Arc;

use jiff::tz::{Offset, TimeZone};

use crate::hub::{Hub, LogBatch, Server, now};
use crate::model::Millis;
use crate::slowlog::{self, LogEvent, LogReader};

const QUARTER_HOUR_MS: Millis = 15 * 60_000;
/// How old a line that is new to us can be, for its stamp to give away the server's zone.
const FRESH_MS: Millis = 60_000;
const MAX_OFFSET_MS: Millis = 14 * 3_600_000;

#[derive(Clone)]
pub(super) struct Destination {
    pub hub: Arc<Hub>,
    pub server: Arc<Server>,
    pub watched_since: Millis,
}

pub(super) struct Intake {
    destination: Destination,
    reader: LogReader,
    zone: TimeZone,
    /// Until the source has been read to its end once.
    past: Option<Past>,
}

#[derive(Clone, Copy)]
struct Past {
    /// An earlier source has delivered everything up to here.
    delivered_until: Option<Millis>,
}

impl Intake {
    pub fn new(destination: Destination) -> Self {
        let past = Some(Past { delivered_until: destination.server.tally().newest });
        let zone = TimeZone::system();
        Self { reader: LogReader::new(settings(&destination, zone.clone())), destination, zone, past }
    }

    pub fn take_bytes(&mut self, bytes: &[u8]) {
        self.deliver(0, |reader, mut emit| reader.push_bytes(bytes, &mut emit));
    }

    pub fn take_entries(&mut self, entries: &[String], missed_lines: u64) {
        if let Some(zone) =
            entries.last().and_then(|newest| self.zone_of(newest)).filter(|zone| *zone != self.zone)
        {
            self.reader = LogReader::new(settings(&self.destination, zone.clone()));
            self.zone = zone;
        }
        self.deliver(missed_lines, |reader, mut emit| {
            entries.iter().for_each(|entry| reader.push_entry(entry.as_bytes(), &mut emit));
        });
    }

    pub fn end_stream(&mut self) {
        self.deliver(0, |reader, mut emit| reader.finish(&mut emit));
    }

    pub fn caught_up(&mut self) {
        self.past = None;
    }

    fn deliver(&mut self, missed_lines: u64, read: impl FnOnce(&mut LogReader, &mut dyn FnMut(LogEvent))) {
        let skew = self.skew();
        let (watched_since, past) = (self.destination.watched_since.saturating_add(skew), self.past);
        let mut batch = LogBatch { missed_lines, ..LogBatch::default() };
        self.reader.set_now(now().saturating_add(skew));
        read(&mut self.reader, &mut |event| match (event, past) {
            (LogEvent::Operation(operation), Some(past)) if Some(operation.time) <= past.delivered_until => {}
            (LogEvent::Operation(operation), Some(_)) if operation.time < watched_since => {
                batch.backfill.push(operation)
            }
            (LogEvent::Operation(operation), _) => batch.live.push(operation),
            (LogEvent::Unreadable, _) => batch.unreadable_lines += 1,
            _ => {}
        });
        self.destination.hub.record(&self.destination.server, batch);
    }

    fn skew(&self) -> Millis {
        self.destination.server.state().clock_skew_seconds.unwrap_or(0).saturating_mul(1000)
    }

    /// Before 2.6 stamps are in the server's zone and do not name it. A line that was just written shows which it is.
    fn zone_of(&self, newest: &str) -> Option<TimeZone> {
        if slowlog::has_zone(newest.as_bytes()) {
            return None;
        }
        let server_now = now().saturating_add(self.skew());
        let as_utc = slowlog::Settings {
            now: server_now + MAX_OFFSET_MS,
            ..settings(&self.destination, TimeZone::UTC)
        };
        let ahead = slowlog::line_time(newest.as_bytes(), &as_utc)? - server_now;
        let offset = (ahead + QUARTER_HOUR_MS / 2).div_euclid(QUARTER_HOUR_MS) * QUARTER_HOUR_MS;
        let plausible = (ahead - offset).abs() <= FRESH_MS && offset.abs() <= MAX_OFFSET_MS;
        Some(TimeZone::fixed(Offset::from_seconds((offset / 1000) as i32).ok().filter(|_| plausible)?))
    }
}

fn settings(destination: &Destination, zone: TimeZone) -> slowlog::Settings {
    slowlog::Settings {
        threshold_ms: destination.hub.settings.threshold_ms,
        zone,
        now: now(),
        ..Default::default()
    }
}
