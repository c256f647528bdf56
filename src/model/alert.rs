//! An alert, as the API, the page and standard output show it.

use serde::Serialize;
use ts_rs::TS;

use super::Millis;
use super::server::ServerName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum AlertState {
    Firing,
    Resolved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Alert {
    /// The same for every alert of one rule, server and subject.
    pub id: String,
    pub rule: &'static str,
    pub state: AlertState,
    pub severity: Severity,
    pub server: ServerName,
    pub summary: String,
    pub started: Millis,
    pub resolved: Option<Millis>,
    pub shape_id: Option<String>,
}
