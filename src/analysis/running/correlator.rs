//! Joins what was seen running with what was logged, so that each operation counts once and with all that is known.
//!
//! From 8.0 an operation that only waited is never logged, and a batch of quick statements has always been
//! logged without a filter or a plan. Both are remembered here, by connection, until their line comes or cannot come.

use std::sync::Arc;

use foldhash::HashMap;

use super::sample::{RunningSample, SampledOperation};
use crate::model::Millis;
use crate::model::evidence::Measure;
use crate::model::index::is_collection_scan;
use crate::model::operation::SlowOperation;
use crate::model::running::OperationState;

const MAX_REMEMBERED: usize = 20_000;
/// How long after its end an operation's line is still known for its own.
const KEPT_MS: Millis = 60_000;
/// A line's stamp and a sample's are rounded apart.
const ROUNDING_MS: u64 = 5;
/// A line is stamped a little after its duration is measured, so its start seems late.
const STAMP_DELAY_MS: Millis = 100;
/// A scan reads far more. A lower rate is other traffic, in a sample that missed the batch.
const MIN_SCAN_RATE: f64 = 10_000.0;

#[derive(Default)]
pub struct Correlator {
    by_connection: HashMap<u64, Vec<Tracked>>,
    /// When each connection's last line ended, since the last sample. A line can overtake the sample that saw it run.
    logged_until: HashMap<u64, Millis>,
}

struct Tracked {
    id: String,
    /// Its line as far as it is known: `time` is when it was last sampled, and the duration what it had run by then.
    line: SlowOperation,
    /// The first sample without it.
    gone: Option<Millis>,
    wait: Option<SampledWait>,
    /// Set for the statements of a write.
    batch: Option<Batch>,
    is_counted: bool,
}

#[derive(Clone, Copy)]
struct SampledWait {
    seen: Millis,
    millis: u64,
}

#[derive(Default)]
struct Batch {
    /// Its statements have several shapes, so none can stand for it.
    is_mixed: bool,
    /// The samples that caught a statement too quick to log, and how many scans ran in them altogether.
    quick_samples: u32,
    scans: u32,
}

impl Correlator {
    /// `server_now` is the sample's time by the server's clock. `hides_waits` is true from 8.0.
    pub fn observe(
        &mut self,
        sample: &RunningSample,
        server_now: Millis,
        threshold_ms: u64,
        hides_waits: bool,
    ) {
        let logged_until = std::mem::take(&mut self.logged_until);
        let mut room = MAX_REMEMBERED;
        self.by_connection.retain(|_, entries| {
            entries.retain_mut(|entry| {
                server_now.saturating_sub(*entry.gone.get_or_insert(server_now)) <= KEPT_MS
            });
            room = room.saturating_sub(entries.len());
            !entries.is_empty()
        });
        let at_work = |seen: &&SampledOperation| seen.view.state == OperationState::Running;
        let scans =
            sample.seen.iter().filter(at_work).filter(|seen| seen.is_scanning()).count().max(1) as u32;
        for seen in sample.seen.iter().filter(|seen| seen.is_applications()) {
            let Some((line, connection)) = seen.line.as_ref().and_then(|line| Some((line, line.connection?)))
            else {
                continue;
            };
            let wait = unlogged_wait(seen).filter(|(_, waited)| hides_waits && *waited >= threshold_ms);
            let is_quick =
                seen.is_statement && at_work(&seen) && seen.own_ms.is_some_and(|own| own < threshold_ms);
            let is_logged = logged_until.get(&connection).is_some_and(|until| *until >= seen.at);
            let entries = self.by_connection.entry(connection).or_default();
            let entry = match entries.iter().position(|entry| entry.id == seen.view.id) {
                Some(position) => &mut entries[position],
                None if (wait.is_some() || is_quick) && !is_logged && room > 0 => {
                    room -= 1;
                    entries.push_mut(Tracked::new(seen, line))
                }
                None => continue,
            };
            entry.update(seen, line, wait.filter(|_| !is_logged));
            if let Some(batch) = entry.batch.as_mut().filter(|_| is_quick) {
                (batch.quick_samples, batch.scans) =
                    (batch.quick_samples + 1, batch.scans.saturating_add(scans));
            }
        }
    }

    /// The operations that were seen waiting, were gone by `logged_by`, and left no line. Each is given once.
    pub fn take_unlogged(&mut self, logged_by: Millis) -> Vec<SlowOperation> {
        let mut unlogged = Vec::new();
        for entry in self.by_connection.values_mut().flatten() {
            if entry.wait.is_some() && !entry.is_counted && entry.gone.is_some_and(|gone| gone <= logged_by) {
                entry.is_counted = true;
                unlogged.push_mut(entry.line.clone()).evidence.set(Measure::Unlogged, 1);
            }
        }
        unlogged.sort_by_key(|operation| operation.time);
        unlogged
    }

    /// Adds what was seen to a logged operation. False if it has been counted already, as unlogged.
    /// `scan_rate` gives the documents that the server scanned each second, between two times of its clock.
    pub fn reconcile(
        &mut self,
        line: &mut SlowOperation,
        scan_rate: impl FnOnce(Millis, Millis) -> Option<f64>,
    ) -> bool {
        let Some(connection) = line.connection else { return true };
        if self.logged_until.len() < MAX_REMEMBERED {
            self.logged_until.insert(connection, line.time);
        }
        let Some(entries) = self.by_connection.get_mut(&connection) else { return true };
        let Some(position) =
            entries.iter().rposition(|entry| entry.is_command_of(line) || entry.waited_in(line))
        else {
            return true;
        };
        let entry = &mut entries[position];
        let was_counted = entry.is_counted && entry.waited_in(line);
        if entry.is_command_of(line) {
            entry.fill_in(line, scan_rate);
            entries.remove(position);
        } else {
            // A statement's line. Its batch may go on.
            (entry.wait, entry.is_counted) = (None, false);
        }
        !was_counted
    }
}

/// Unlike a statement's line, it has no plan. It has a filter only if the driver put the statements into the command.
fn is_command_line(line: &SlowOperation) -> bool {
    line.plan.is_none() && line.docs_examined.is_none()
}

/// The waits that `workingMillis` leaves out.
fn unlogged_wait(seen: &SampledOperation) -> Option<(Measure, u64)> {
    let measure = match seen.view.state {
        OperationState::Lock if !seen.waits_for_document() => Measure::LockWaitMicros,
        OperationState::Ticket => Measure::TicketWaitMicros,
        OperationState::FlowControl => Measure::FlowControlMicros,
        _ => return None,
    };
    Some((measure, seen.view.waiting_ms?))
}

impl Tracked {
    fn new(seen: &SampledOperation, line: &SlowOperation) -> Self {
        let batch = seen.is_statement.then(Batch::default);
        Self {
            id: seen.view.id.clone(),
            line: line.clone(),
            gone: None,
            wait: None,
            batch,
            is_counted: false,
        }
    }

    fn update(&mut self, seen: &SampledOperation, line: &SlowOperation, wait: Option<(Measure, u64)>) {
        self.gone = None;
        self.line.time = seen.at;
        // Between two statements, and while it waits for write concern, a batch shows neither filter nor plan.
        if let Some(batch) = self.batch.as_mut().filter(|_| seen.is_statement) {
            batch.is_mixed |= line.shape.id != self.line.shape.id;
        }
        if line.plan.is_some() && line.shape.id == self.line.shape.id {
            self.line.plan.clone_from(&line.plan);
        }
        self.line.duration_ms = self.line.duration_ms.max(seen.own_ms.unwrap_or(0));
        if let Some((measure, millis)) = wait {
            self.line.duration_ms = self.line.duration_ms.max(millis);
            self.line.evidence.raise(measure, millis.saturating_mul(1000));
            self.wait = Some(SampledWait { seen: seen.at, millis });
        }
    }

    /// Whether the line's time includes the wait that was seen.
    fn waited_in(&self, line: &SlowOperation) -> bool {
        self.wait.is_some_and(|SampledWait { seen, millis }| {
            line.duration_ms.saturating_add(ROUNDING_MS) >= millis && self.spans(line, seen, STAMP_DELAY_MS)
        })
    }

    /// Whether the line is that of the command whose statements were seen.
    fn is_command_of(&self, line: &SlowOperation) -> bool {
        let (theirs, ours) = (&line.shape, &self.line.shape);
        self.batch.is_some()
            && is_command_line(line)
            && (theirs.operation == "bulkWrite"
                || (theirs.operation == ours.operation && theirs.namespace == ours.namespace))
            && self.spans(line, self.line.time, ROUNDING_MS as Millis)
    }

    fn spans(&self, line: &SlowOperation, moment: Millis, slack: Millis) -> bool {
        let began_before =
            line.time.saturating_sub_unsigned(line.duration_ms) <= moment.saturating_add(slack);
        // What a command's logged statements leave over is spread through it, and has none of the command's figures.
        let is_remainder = self.batch.is_some()
            && is_command_line(line)
            && line.evidence.get(Measure::ReplyBytes).is_none()
            && self.gone.is_none_or(|gone| line.time <= gone.saturating_add(STAMP_DELAY_MS));
        line.time.saturating_add_unsigned(ROUNDING_MS) >= moment && (began_before || is_remainder)
    }

    fn fill_in(&self, line: &mut SlowOperation, scan_rate: impl FnOnce(Millis, Millis) -> Option<f64>) {
        let Some(batch) = self.batch.as_ref().filter(|batch| !batch.is_mixed) else { return };
        line.shape = Arc::clone(&self.line.shape);
        line.evidence.set(Measure::Sampled, 1);
        for measure in [Measure::LockWaitMicros, Measure::TicketWaitMicros, Measure::FlowControlMicros] {
            if let Some(waited) = self.line.evidence.get(measure) {
                line.evidence.raise(measure, waited);
            }
        }
        if batch.quick_samples == 0 {
            return;
        }
        line.plan.clone_from(&self.line.plan);
        let scans = line.plan.as_deref().is_some_and(is_collection_scan);
        let start = line.time.saturating_sub_unsigned(line.duration_ms);
        if let Some(rate) =
            scans.then(|| scan_rate(start, line.time)).flatten().filter(|rate| *rate >= MIN_SCAN_RATE)
        {
            // The counter is the whole server's, so scans that ran together share it.
            let share = f64::from(batch.quick_samples) / f64::from(batch.scans);
            let waits = [Measure::LockWaitMicros, Measure::TicketWaitMicros]
                .map(|wait| line.evidence.get(wait).map(|micros| micros / 1000));
            let waited =
                waits.into_iter().chain([line.evidence.get(Measure::WriteConcernMillis)]).flatten().max();
            let seconds = line.duration_ms.saturating_sub(waited.unwrap_or(0)) as f64 / 1000.0;
            (line.docs_examined, line.keys_examined) = (Some((rate * share * seconds) as u64), Some(0));
        }
    }
}
