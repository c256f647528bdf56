//! Gives the servers of one replica set or sharded cluster one id. A name is not enough: many sets are called `rs0`.

use std::sync::Arc;

use crate::model::server::ServerState;
use crate::store::live::Server;

/// None for a server that stands alone. An id stays as it is when members come and go.
pub(super) fn identify(state: &ServerState, servers: &[Arc<Server>]) -> Option<String> {
    let name = &state.seed_list.as_ref()?.name;
    let mut taken = Vec::new();
    for other in servers.iter().filter(|other| other.name != state.name) {
        let other = &other.status.read().state;
        match (&other.deployment, is_same(state, other)) {
            (Some(id), Some(true)) => return Some(id.clone()),
            (Some(id), Some(false)) => taken.push(id.clone()),
            _ => {}
        }
    }
    let kept = state.deployment.clone().filter(|id| id == name || id.starts_with(&format!("{name}/")));
    let first = format!("{name}/{}", state.name);
    let numbered = (2..).map(|number| format!("{first}/{number}"));
    kept.into_iter().chain([first.clone()]).chain(numbered).find(|id| !taken.contains(id))
}

/// Neither test does alone: containers advertise the same hosts, and a restored backup has its original's id.
fn is_same(one: &ServerState, other: &ServerState) -> Option<bool> {
    let (own, theirs) = one.seed_list.as_ref().zip(other.seed_list.as_ref())?;
    let ids = one.build.cluster_id.as_ref().zip(other.build.cluster_id.as_ref());
    Some(
        own.name == theirs.name
            && own.hosts.iter().any(|host| theirs.hosts.contains(host))
            && ids.is_none_or(|(own, theirs)| own == theirs),
    )
}
