//! Prometheus's view of the hub. A scrape reads what was last sampled, and sends the servers nothing.

mod alerts;
mod collections;
mod history;
mod own;
mod replication;
mod running;
mod server;
mod sheet;

use std::sync::Arc;

use crate::hub::{Hub, Server};
use crate::model::Millis;
use sheet::Sheet;

pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many collections, and how many databases, of each server get series of their own.
    pub collections: usize,
}

/// With `name_servers`, each series is labelled with its server.
pub fn render(servers: &[Arc<Server>], name_servers: bool, options: Options, now: Millis) -> String {
    let mut sheet = Sheet::default();
    for server in servers {
        let status = server.status();
        sheet.turn_to(&status, name_servers);
        server::add(&mut sheet, &status);
        own::add(&mut sheet, &status, &server.tally(), now);
        if status.state.up {
            replication::add(&mut sheet, &status);
            running::add(&mut sheet, &server.current_operations());
            collections::add(&mut sheet, &server.collections(), options.collections, now);
        }
    }
    sheet.finish()
}

/// The series on the history, alerts and sinks, which belong to no one server's scrape.
pub fn render_own(hub: &Hub, now: Millis) -> String {
    let mut sheet = Sheet::default();
    history::add(&mut sheet, &hub.history.status());
    alerts::add(&mut sheet, hub, now);
    sheet.finish()
}
