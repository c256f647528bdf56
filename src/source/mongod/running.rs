//! Samples a server's running operations, on the non-blocking channel.

use std::time::Duration;

use bson::{RawDocumentBuf, rawdoc};
use tokio::time::Instant;

use super::pace::Pace;
use super::session::{ClientsAtWork, Session};
use crate::analysis::running::{
    Dialect, LockTable, Reader, RunningSample, Tickets, aggregate_command, current_op_command, list_of,
    plain_command,
};
use crate::ingest::Observation;
use crate::model::problem::Problem;
use crate::model::server::Feature;
use crate::model::shape::Tier;
use crate::source::client::Error;
use crate::source::client::wire_version::{V3_0, V3_2, V3_4, V4_0, V4_2, V5_0, V6_0, V8_0};

/// After a reply this large, or one that the server could not build, it is asked to shorten commands for a while.
const LARGE_REPLY_BYTES: usize = 1 << 20;
const SHORTEN_FOR: Duration = Duration::from_secs(60);
/// The pause after a sample is at least this many times what it took, so a struggling server is asked less.
const REST: u32 = 9;
/// While serverStatus shows no client at work the list should be empty, and this is in case it is not.
const LIST_IDLE_EVERY: Duration = Duration::from_secs(10);
/// With more at work, it pays to have the server sort, cut and count the list.
const FEW_AT_WORK: u64 = 16;
/// After `lockInfo` has failed.
const LOCK_TABLE_PAUSE: Duration = Duration::from_secs(10);

pub(super) async fn run(session: &Session<'_>) {
    if session.is_router() && !session.is_at_least(V4_0) {
        let reason = "Before 4.0 a router lists only its shards' operations. They show on each shard.";
        return session.reporter.set_feature(Feature::RunningOperations, Some(Problem::new(reason)));
    }
    let _clear = ClearOnDrop(session);
    let mut reader = Reader::new(dialect(session));
    let mut pace = Pace::new(Feature::RunningOperations);
    let (mut shorten_until, mut empty_until, mut at_work) = (Instant::now(), Instant::now(), None);
    let mut lock_table_due = Instant::now();
    loop {
        let started = Instant::now();
        let is_idle = at_work == Some(0) && started < empty_until;
        let reply = if is_idle {
            Some(RawDocumentBuf::new())
        } else {
            pace.note(session, fetch(session, at_work, &mut shorten_until).await)
        };
        let mut took = started.elapsed();
        let mut sample = reply.map(|reply| reader.read(list_of(&reply), session.reporter.clock()));
        if let Some(sample) = sample.as_mut().filter(|sample| sample.is_blocked_by_lock()) {
            let asked = Instant::now();
            find_holders(session, sample, &mut lock_table_due).await;
            took += asked.elapsed();
        }
        if !is_idle {
            let is_empty = sample.as_ref().is_some_and(|sample| sample.seen.is_empty());
            empty_until = if is_empty { started + LIST_IDLE_EVERY } else { started };
        }
        session.reporter.send(Observation::Running(sample));
        at_work = pace.wait_for_poll(session, took * REST).await;
    }
}

/// What ran when a connection was lost is not what runs now.
struct ClearOnDrop<'a>(&'a Session<'a>);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.reporter.send(Observation::Running(None));
    }
}

async fn fetch(
    session: &Session<'_>,
    at_work: ClientsAtWork,
    shorten_until: &mut Instant,
) -> Result<RawDocumentBuf, Error> {
    if !session.is_at_least(V3_2) {
        return session.connection.in_progress(rawdoc! {}).await;
    }
    if !session.is_at_least(V4_0) {
        return session.fast(current_op_command()).await;
    }
    if Instant::now() >= *shorten_until {
        let are_few = at_work.is_some_and(|count| count <= FEW_AT_WORK);
        let outcome = session.fast(if are_few { plain_command() } else { aggregate_command(false) }).await;
        // Such a refusal can quote a command, so it is never shown.
        let is_refused = matches!(&outcome, Err(error @ Error::Refused { .. }) if !error.is_passing());
        let is_too_large = match &outcome {
            Ok(reply) => reply.as_bytes().len() > LARGE_REPLY_BYTES,
            Err(error) => *error != Error::Unauthorized,
        };
        if is_too_large {
            *shorten_until = Instant::now() + SHORTEN_FOR;
        }
        if !is_refused {
            return outcome;
        }
    }
    session.fast(aggregate_command(true)).await
}

/// Without the server's lock table, the holders stay those that were concluded, and are marked as likely.
async fn find_holders(session: &Session<'_>, sample: &mut RunningSample, due: &mut Instant) {
    if session.is_router() || !session.is_at_least(V3_4) || Instant::now() < *due {
        return;
    }
    match session.fast(rawdoc! { "lockInfo": 1 }).await {
        Ok(reply) => sample.consult(&LockTable::read(&reply)),
        Err(_) => *due = Instant::now() + LOCK_TABLE_PAUSE,
    }
}

fn dialect(session: &Session<'_>) -> Dialect {
    let has_no_tickets = session.is_router() || !session.is_at_least(V3_0);
    Dialect {
        tier: if session.is_router() { Tier::Router } else { Tier::Server },
        tickets: match () {
            () if has_no_tickets || session.is_at_least(V8_0) => Tickets::Reported,
            () if session.is_at_least(V5_0) && !session.is_at_least(V6_0) => Tickets::ByLocksOrDelay,
            () if session.is_at_least(V4_2) => Tickets::ByLocks,
            () => Tickets::Hidden,
        },
        finds_are_commands: session.is_at_least(V3_2),
        hides_write_concern: session.membership.set.is_some() && !session.is_at_least(V6_0),
        majority_by_default: session.is_at_least(V5_0),
        waiters_ignore_kill: !session.is_at_least(V4_0),
    }
}
