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

use crate::hub::{Hub, Server, Status};
use crate::model::Millis;
use crate::store::history::HistoryStatus;
use sheet::{Sheet, Text};

pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many collections, and how many databases, of each server get series of their own.
    pub collections: usize,
}

/// With `name_servers`, each series is labelled with its server.
pub fn render(servers: &[Arc<Server>], name_servers: bool, options: Options, now: Millis) -> String {
    let mut text = Text::default();
    for server in servers {
        let status = server.status();
        let mut sheet = Sheet::new(&status, name_servers);
        server::add(&mut sheet, &status);
        own::add(&mut sheet, &status, &server.tally(), now);
        if status.state.up {
            replication::add(&mut sheet, &status);
            running::add(&mut sheet, &server.current_operations());
            collections::add(&mut sheet, &server.collections(), options.collections, now);
        }
        text.append(sheet);
    }
    text.finish()
}

pub fn render_history(status: &HistoryStatus) -> String {
    let mut text = Text::default();
    text.append(history::sheet(status));
    text.finish()
}

/// The series on alerts and sinks, which belong to no one server's scrape.
pub fn render_alerts(hub: &Hub, now: Millis) -> String {
    let (mut text, mut sheet) = (Text::default(), Sheet::new(&Status::default(), false));
    alerts::add(&mut sheet, hub, now);
    text.append(sheet);
    text.finish()
}
