//! Connections by application. Addresses and users are never labels.

use super::encoder::Encoder;
use crate::model::clients::{ClientKey, Clients, ClientsBy};
use crate::model::text::printable;

const MAX_APPLICATIONS: usize = 20;
const UNNAMED: &str = "unnamed";
const OTHER: &str = "other";

pub(super) fn add(encoder: &mut Encoder, clients: &Clients) {
    let mut rows = encoder.gauge("leafwatch_client_connections", "Open connections, by application.");
    let (mut named, mut unnamed, mut other) = (0, 0, 0);
    for (key, connections) in clients.sums(ClientsBy::Application) {
        match key {
            ClientKey::Unknown => unnamed += connections,
            // A second series with the same labels would spoil the scrape.
            ClientKey::Named(name) if named < MAX_APPLICATIONS && is_own_label(&name) => {
                rows.add(&[("application", &name)], connections as f64);
                named += 1;
            }
            _ => other += connections,
        }
    }
    rows.add(&[("application", UNNAMED)], unnamed as f64);
    rows.add(&[("application", OTHER)], other as f64);
}

/// An escaped character could read as another name's backslash.
fn is_own_label(name: &str) -> bool {
    ![UNNAMED, OTHER].contains(&name) && printable(name) == name
}
