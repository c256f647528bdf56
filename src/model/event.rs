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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "ServerEvent")]
pub struct Event {
    pub time: Millis,
    pub server: ServerName,
    pub kind: EventKind,
    /// Such as `Upgraded from 7.0.34 to 8.0.23`.
    pub text: String,
}
