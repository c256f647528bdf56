//! What the fleet gives each server's watcher, and what it hears back.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::roster::{Assignment, TopologyReport};
use super::wanted::Options;
use crate::source::client::{Access, Address};
use crate::source::log::pipe::Pipes;

pub(super) struct Job {
    pub assignment: Assignment,
    pub access: Access,
    pub log_file: Option<PathBuf>,
    pub pipes: Arc<Pipes>,
    pub options: Arc<Options>,
    pub discoveries: mpsc::Sender<Discovery>,
}

/// Something learnt about the servers of one seed, by its number.
pub(super) enum Discovery {
    Resolved(usize, Vec<Address>, Box<Access>),
    Reported(usize, Address, TopologyReport),
}
