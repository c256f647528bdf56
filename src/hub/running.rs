//! Each server's newest sample of running operations, and what the samples add to its log.

use std::sync::Arc;

use super::frames::Frame;
use super::{Hub, LogBatch, Server, now};
use crate::analysis::running::{Correlator, RunningSample};
use crate::model::Millis;
use crate::model::coverage::{LogProgress, LogSource};
use crate::model::running::{CurrentOperations, StateCounts};

/// How long a line can take to reach us from a followed file, and by getLog, which is at times asked every 5 s.
const FILE_DELAY_MS: Millis = 1500;
const GETLOG_DELAY_MS: Millis = 6000;

#[derive(Default)]
pub(super) struct Running {
    /// None while the server gives no sample.
    latest: Option<Arc<CurrentOperations>>,
    /// Whether viewers were last told of something, and so need to hear that it is over.
    has_news: bool,
    correlator: Correlator,
}

impl Hub {
    /// The one way in for samples of running operations. `listing` is None when there is none to be had.
    pub fn record_running(&self, server: &Server, listing: Option<&RunningSample>) {
        let (time, state) = (now(), server.state());
        let server_now = server.clock();
        let threshold_ms = self.settings.threshold_ms();
        let latest = listing.map(|listing| Arc::new(listing.view(server.name.clone(), time)));
        let compact =
            latest.as_ref().map_or_else(|| server.unsampled(), |latest| latest.compact(threshold_ms));
        server.recorder.add_running(&compact);
        server.recorder.add_hints(listing.into_iter().flat_map(RunningSample::hints));

        let mut running = server.running.lock();
        running.latest = latest;
        if std::mem::replace(&mut running.has_news, !compact.is_quiet()) || running.has_news {
            self.frames.publish(&Frame::CurrentOperations { current: Box::new(compact) });
        }
        let Some(listing) = listing else { return };
        running.correlator.observe(listing, server_now, threshold_ms, !state.is_older_than(8, 0));
        if state.slow_log.progress != LogProgress::Current {
            return;
        }
        let delay = if state.slow_log.source == LogSource::GetLog { GETLOG_DELAY_MS } else { FILE_DELAY_MS };
        let live = running.correlator.take_unlogged(server_now.saturating_sub(delay));
        drop(running);
        if !live.is_empty() {
            self.record(server, LogBatch { live, from_samples: true, ..LogBatch::default() });
        }
    }

    /// The compact samples of the servers that have something to show.
    pub(super) fn running_news(&self) -> Vec<CurrentOperations> {
        let compact =
            |server: &Arc<Server>| server.current_operations().compact(self.settings.threshold_ms());
        self.servers().iter().map(compact).filter(|current| !current.is_quiet()).collect()
    }
}

impl Server {
    /// The newest sample. Its `blockages` are what alert rules read; they mean nothing while its `time` is None.
    pub fn current_operations(&self) -> Arc<CurrentOperations> {
        self.running.lock().latest.clone().unwrap_or_else(|| Arc::new(self.unsampled()))
    }

    /// None if the newest sample is from before `since`.
    pub fn state_counts(&self, since: Millis) -> Option<StateCounts> {
        self.running.lock().latest.as_ref().filter(|latest| latest.time >= Some(since))?.counts
    }

    fn unsampled(&self) -> CurrentOperations {
        CurrentOperations { server: self.name.clone(), ..CurrentOperations::default() }
    }

    /// Gives logged operations what was seen of them, and drops those that have counted already.
    pub(super) fn reconcile(&self, batch: &mut LogBatch) {
        if batch.from_samples || batch.live.is_empty() {
            return;
        }
        let skew = self.skew_ms();
        let scan_rate = |from: Millis, to: Millis| {
            self.rate_during(
                "documents_scanned_per_second",
                from.saturating_sub(skew),
                to.saturating_sub(skew),
            )
        };
        let correlator = &mut self.running.lock().correlator;
        batch.live.retain_mut(|operation| correlator.reconcile(operation, scan_rate));
    }
}
