//! Replies written after those of real servers, for the cases that are hard to bring about on one.

mod blocking;
mod counting;
mod reading;

use bson::{Document, RawDocumentBuf, doc};

use super::{Dialect, Reader, RunningSample};
use crate::model::Millis;

/// An update by `_id` on its own connection that has run so long, with `more` laid over it.
fn update(opid: i32, millis: i64, more: Document) -> Document {
    let mut entry = doc! {
        "desc": format!("conn{opid}"), "connectionId": opid, "opid": opid, "active": true, "appName": "checkout",
        "op": "update", "ns": "shop.orders", "microsecs_running": millis * 1000, "numYields": 0,
        "command": { "q": { "_id": "CANARY" }, "u": { "$set": { "a": "CANARY" } } },
        "locks": { "ReplicationStateTransition": "w", "Global": "w", "Database": "w", "Collection": "w" },
    };
    entry.extend(more);
    entry
}

/// The same, waiting for a lock since it began.
fn blocked(opid: i32, millis: i64, more: Document) -> Document {
    let statistics = doc! { "Collection": { "timeAcquiringMicros": { "w": millis / 500 * 500_000 } } };
    let mut entry = update(opid, millis, doc! { "waitingForLock": true, "lockStats": statistics });
    entry.extend(more);
    entry
}

fn reply(entries: impl IntoIterator<Item = Document>) -> RawDocumentBuf {
    RawDocumentBuf::try_from(&doc! { "inprog": entries.into_iter().collect::<Vec<_>>() }).unwrap()
}

fn read_at(time: Millis, entries: impl IntoIterator<Item = Document>) -> RunningSample {
    Reader::new(Dialect::default()).read(&reply(entries), time)
}

fn read(entries: impl IntoIterator<Item = Document>) -> RunningSample {
    read_at(0, entries)
}
