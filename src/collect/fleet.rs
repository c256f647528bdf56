//! Keeps one watcher running for each server on the roster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::roster::{Assignment, MAX_SERVERS, Roster, Sighting};
use super::watcher::{self, Job};
use super::{Options, Seed};
use crate::hub::{Hub, Settings};
use crate::model::server::{Health, Problem};
use crate::mongo::{Access, Address, Target};

const SRV_REFRESH: Duration = Duration::from_secs(60);
const SRV_RETRY: Duration = Duration::from_secs(5);
const SCOUT_INTERVAL: Duration = Duration::from_secs(15);
const NEWS_QUEUE: usize = 256;

/// Something learnt about the servers of one seed, by its position.
pub(super) enum News {
    Resolved(usize, Vec<Address>, Box<Access>),
    Sighted(usize, Address, Sighting),
}

/// Watches until `stop`, and returns once every watcher has put back what it changed.
pub async fn run(hub: Arc<Hub>, seeds: Vec<Seed>, options: Options, stop: CancellationToken) {
    let (news, mut inbox) = mpsc::channel(NEWS_QUEUE);
    let mut fleet = Fleet {
        scouts: Hub::new(Settings { interval: SCOUT_INTERVAL, ..hub.settings }),
        roster: Roster::new(seeds.len(), options.split),
        access: vec![Access::default(); seeds.len()],
        running: HashMap::new(),
        left_out: 0,
        tasks: TaskTracker::new(),
        options: Arc::new(options),
        hub,
        seeds,
        news,
    };
    for (index, seed) in fleet.seeds.iter().enumerate() {
        let resolving = resolve(index, seed.target.clone(), fleet.hub.clone(), fleet.news.clone());
        fleet.tasks.spawn(stop.clone().run_until_cancelled_owned(resolving));
    }
    let mut batch = Vec::new();
    while stop.run_until_cancelled(inbox.recv_many(&mut batch, NEWS_QUEUE)).await.is_some() {
        batch.drain(..).for_each(|news| fleet.note(news));
        fleet.reconcile();
    }
    fleet.running.clear();
    fleet.tasks.close();
    fleet.tasks.wait().await;
}

/// While SRV records cannot be had, their name stands on the page as a server that is down.
async fn resolve(seed: usize, target: Target, hub: Arc<Hub>, news: mpsc::Sender<News>) {
    let mut placeholder = None;
    let mut resolved_before = false;
    loop {
        match target.resolve().await {
            Ok((hosts, access)) => {
                (placeholder, resolved_before) = (None, true);
                _ = news.send(News::Resolved(seed, hosts, Box::new(access))).await;
                if !target.is_srv() {
                    return;
                }
            }
            Err(error) if resolved_before => {
                tracing::warn!("{}: keeping the last known hosts: {error}", target.name())
            }
            Err(error) => {
                let listed = placeholder.get_or_insert_with(|| hub.add(target.name()));
                listed
                    .server
                    .set_health(Health::Down, Some(Problem::new(format!("Cannot find its hosts: {error}"))));
            }
        }
        tokio::time::sleep(if resolved_before { SRV_REFRESH } else { SRV_RETRY }).await;
    }
}

struct Fleet {
    hub: Arc<Hub>,
    /// Holds the servers that are polled only for discovery. No output reads it.
    scouts: Arc<Hub>,
    seeds: Vec<Seed>,
    access: Vec<Access>,
    options: Arc<Options>,
    roster: Roster,
    running: HashMap<(Address, bool), DropGuard>,
    left_out: usize,
    tasks: TaskTracker,
    news: mpsc::Sender<News>,
}

impl Fleet {
    fn note(&mut self, news: News) {
        match news {
            News::Resolved(seed, hosts, access) => {
                self.access[seed] = *access;
                self.roster.set_hosts(seed, hosts);
            }
            News::Sighted(seed, from, sighting) => {
                if self.seeds[seed].target.discovers() || matches!(sighting, Sighting::Identity(_)) {
                    self.roster.note(seed, &from, sighting);
                }
            }
        }
    }

    fn reconcile(&mut self) {
        let (plan, left_out) = self.roster.plan();
        if std::mem::replace(&mut self.left_out, left_out) < left_out {
            tracing::error!(
                "{left_out} servers are not watched: the limit is {MAX_SERVERS}. Give each instance fewer URIs"
            );
        }
        // What is left in here afterwards is no longer wanted, and stops as it is dropped.
        let mut was_running = std::mem::take(&mut self.running);
        for assignment in plan {
            let key = (assignment.address.clone(), assignment.watched);
            let guard = was_running.remove(&key).unwrap_or_else(|| self.start(assignment));
            self.running.insert(key, guard);
        }
    }

    fn start(&self, assignment: Assignment) -> DropGuard {
        let stop = CancellationToken::new();
        let watched = assignment.watched;
        let job = Job {
            hub: if watched { &self.hub } else { &self.scouts }.clone(),
            access: self.access[assignment.seed].clone(),
            log_file: self.seeds[assignment.seed]
                .log_file
                .clone()
                .filter(|_| watched && !assignment.discovered),
            options: self.options.clone(),
            news: self.news.clone(),
            assignment,
        };
        let watching = watcher::watch(job, stop.clone());
        if watched {
            self.tasks.spawn(watching);
        } else {
            self.tasks.spawn(watching.with_subscriber(NoSubscriber::new()));
        }
        stop.drop_guard()
    }
}
