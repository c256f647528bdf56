//! Limits how many slow operations go out to viewers each second.

use crate::model::Millis;
use crate::model::operation::SlowOperation;
use crate::model::server::ServerName;
use crate::store::live::{Frame, Frames, OperationView};

/// A viewer's write buffer keeps the size of the largest frame.
const OPERATIONS_PER_FRAME: usize = 50;
/// No one can read more. The rest are counted in `omitted`, and still reach shapes, alerts and metrics.
const OPERATIONS_PER_SECOND: usize = 5000;

#[derive(Default)]
pub(super) struct FrameBudget {
    second: i64,
    spent: usize,
    omitted: usize,
}

impl FrameBudget {
    pub fn publish(
        &mut self,
        server: &ServerName,
        operations: &[SlowOperation],
        now: Millis,
        frames: &Frames,
    ) {
        if !frames.has_viewers() {
            return;
        }
        if now / 1000 != self.second {
            (self.second, self.spent) = (now / 1000, 0);
        }
        let (sent, omitted) = operations.split_at(operations.len().min(OPERATIONS_PER_SECOND - self.spent));
        (self.spent, self.omitted) = (self.spent + sent.len(), self.omitted + omitted.len());
        for part in sent.chunks(OPERATIONS_PER_FRAME) {
            let operations = part.iter().map(|operation| OperationView::new(server, operation)).collect();
            frames.publish(&Frame::SlowOperations { operations, omitted: 0 });
        }
    }

    pub fn report_omitted(&mut self, frames: &Frames) {
        let omitted = std::mem::take(&mut self.omitted);
        if omitted > 0 {
            frames.publish(&Frame::SlowOperations { operations: Vec::new(), omitted });
        }
    }
}
