//! Something that happened to a server at one moment, which charts mark.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Millis;
use super::server::ServerName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Restart,
    /// A restart as another version, older or newer.
    Upgrade,
    Election,
    StepDown,
    IndexBuilt,
    /// What someone added, such as a deploy.
    Note,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "ServerEvent")]
pub struct Event {
    pub time: Millis,
    /// Null for a note about every server.
    pub server: Option<ServerName>,
    pub kind: EventKind,
    /// Such as `Upgraded from 7.0.34 to 8.0.23`.
    pub text: String,
}

#[derive(Debug, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
pub struct NoteRequest {
    pub text: String,
    pub server: Option<String>,
    pub time: Option<Millis>,
}
