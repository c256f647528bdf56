//! Asks a server about the machine that it runs on.

use std::time::Duration;

use bson::rawdoc;
use tokio::time::Instant;

use super::session::Session;
use crate::analysis::status::host::Limits;
use crate::ingest::StateChange;
use crate::source::client::wire_version::V3_2;

const LIMITS_INTERVAL: Duration = Duration::from_secs(300);

pub(super) async fn run(session: &Session<'_>) {
    while session.is_at_least(V3_2) {
        if let Ok(reply) = session.fast(rawdoc! { "hostInfo": 1 }).await {
            session.reporter.send_state(StateChange::Limits(Limits::read(&reply)));
        }
        let read_at = Instant::now();
        while read_at.elapsed() < LIMITS_INTERVAL {
            session.next_poll().await;
        }
    }
}
