//! Applies a count of a server's clients.

use std::sync::Arc;

use super::context::Stream;
use crate::model::Moment;
use crate::model::clients::{Client, Clients};

impl Stream {
    pub fn apply_clients(&self, rows: Option<Vec<Client>>, time: Moment) {
        self.clients_recorder.lock().add(&self.recorder, rows.as_deref(), time);
        self.server.status.write().clients = rows.map(|rows| Arc::new(Clients { time: time.wall, rows }));
    }
}
