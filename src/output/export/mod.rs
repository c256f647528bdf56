//! Prometheus's view of the hub. A scrape reads what was last sampled, and sends the servers nothing.

mod alerts;
mod collections;
mod encoder;
mod history;
mod own;
mod replication;
mod running;
mod server;

use std::sync::Arc;

use crate::hub::{Hub, Server};
use crate::model::Millis;
use encoder::Encoder;

pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many collections, and how many databases, of each server get series of their own.
    pub collections: usize,
}

/// With `name_servers`, each series is labelled with its server.
pub fn render(servers: &[Arc<Server>], name_servers: bool, options: Options, now: Millis) -> String {
    let mut encoder = Encoder::default();
    for server in servers {
        let status = server.status();
        encoder.turn_to(&status, name_servers);
        server::add(&mut encoder, &status);
        own::add(&mut encoder, &status, &server.tally(), now);
        if status.state.up {
            replication::add(&mut encoder, &status);
            running::add(&mut encoder, &server.current_operations());
            collections::add(&mut encoder, &server.collections(), options.collections, now);
        }
    }
    encoder.finish()
}

/// The series on the history, alerts and sinks, which belong to no one server's scrape.
pub fn render_own(hub: &Hub, now: Millis) -> String {
    let mut encoder = Encoder::default();
    history::add(&mut encoder, &hub.history.status());
    alerts::add(&mut encoder, hub, now);
    encoder.finish()
}
