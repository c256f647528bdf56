//! `lockInfo`: who holds each lock, and who queues for it. Only ids are kept, since its text quotes whole commands.

use bson::{RawDocument, Uuid};

use super::locks::conflict;
use super::sample::{FSYNC_ID, FSYNC_THREAD, session_id};
use crate::model::reply::Reply;
use crate::model::running::LockMode;

pub struct LockTable(Vec<Resource>);

struct Resource {
    /// Set for a collection's lock.
    namespace: Option<String>,
    granted: Vec<LockRequest>,
    /// In the order of the queue.
    pending: Vec<LockRequest>,
}

struct LockRequest {
    owner: Owner,
    mode: LockMode,
}

/// The `id` of a running operation. None where the server names nobody, as 4.0 does for an idle transaction.
pub(super) type Owner = Option<String>;

impl LockTable {
    pub fn read(reply: &RawDocument) -> Self {
        let resource = |entry: &RawDocument| Resource {
            namespace: entry.text("resourceId").and_then(namespace),
            granted: entry.documents("granted").filter_map(request).collect(),
            pending: entry.documents("pending").filter_map(request).collect(),
        };
        Self(reply.documents("lockInfo").map(resource).collect())
    }

    /// Those whose hold keeps a waiter out, or else the first request that does. None if it is in no queue.
    pub(super) fn in_the_way_of(&self, waiter: &str) -> Option<Vec<&Owner>> {
        let is_own = |request: &LockRequest| request.owner.as_deref() == Some(waiter);
        let (resource, place) =
            self.0.iter().find_map(|resource| Some((resource, resource.pending.iter().position(is_own)?)))?;
        let keeps_out =
            |other: &&LockRequest| !is_own(other) && conflict(other.mode, resource.pending[place].mode);
        let mut found: Vec<_> = resource.granted.iter().filter(keeps_out).collect();
        if found.is_empty() {
            found.extend(resource.pending[..place].iter().find(keeps_out));
        }
        Some(found.into_iter().map(|request| &request.owner).collect())
    }

    /// Those that may have written to a collection.
    pub(super) fn writers_of(&self, namespace: &str) -> Vec<&str> {
        let resources = self.0.iter().filter(|resource| resource.namespace.as_deref() == Some(namespace));
        let holds = resources.flat_map(|resource| &resource.granted);
        holds.filter(|hold| hold.mode == LockMode::Write).filter_map(|hold| hold.owner.as_deref()).collect()
    }

    /// Whether it holds any lock.
    pub(super) fn has(&self, id: &str) -> bool {
        self.0.iter().flat_map(|resource| &resource.granted).any(|hold| hold.owner.as_deref() == Some(id))
    }
}

/// From `{8736: Collection, 1819, shop.orders}`.
fn namespace(resource: &str) -> Option<String> {
    Some(resource.split_once(": Collection, ")?.1.split_once(", ")?.1.strip_suffix('}')?.to_owned())
}

fn request(entry: &RawDocument) -> Option<LockRequest> {
    let mode = match entry.text("mode")? {
        "IS" => LockMode::Read,
        "IX" => LockMode::Write,
        "S" => LockMode::Shared,
        "X" => LockMode::Exclusive,
        _ => return None,
    };
    // Up to 4.2 the client's fields stand in the request itself.
    let client = entry.section("clientInfo").unwrap_or(entry);
    let owner = match client.integer("opid") {
        _ if client.text("desc") == Some(FSYNC_THREAD) => Some(FSYNC_ID.to_owned()),
        Some(opid) => Some(opid.to_string()),
        None => entry.text("debugInfo").and_then(idle_transaction),
    };
    Some(LockRequest { owner, mode })
}

/// From `lsid: { id: UUID("…"), … }`, or on 8.x `lsid: …, …`.
fn idle_transaction(text: &str) -> Option<String> {
    let text = text.strip_prefix("lsid: ")?;
    let id = text.strip_prefix(r#"{ id: UUID(""#).unwrap_or(text).split(['"', ',']).next()?;
    Uuid::parse_str(id).ok().map(session_id)
}
