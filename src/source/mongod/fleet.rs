//! Keeps one watcher running for each server on the roster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::roster::{Assignment, MAX_SERVERS, Roster, Sighting};
use super::watcher::{self, Job};
use super::{Options, Seed, Wanted};
use crate::hub::{Hub, Settings};
use crate::model::problem::Problem;
use crate::model::server::Health;
use crate::source::client::{Access, Address, Target};

const SRV_REFRESH: Duration = Duration::from_secs(60);
const SRV_RETRY: Duration = Duration::from_secs(5);
const SCOUT_INTERVAL: Duration = Duration::from_secs(15);
const NEWS_QUEUE: usize = 256;

/// Something learnt about the servers of one seed, by its number.
pub(super) enum News {
    Resolved(usize, Vec<Address>, Box<Access>),
    Sighted(usize, Address, Sighting),
}

/// Watches until `stop`, and returns once every watcher has put back what it changed.
pub async fn run(hub: Arc<Hub>, mut wanted: watch::Receiver<Wanted>, stop: CancellationToken) {
    let (news, mut inbox) = mpsc::channel(NEWS_QUEUE);
    let mut fleet = Fleet {
        scouts: None,
        roster: Roster::default(),
        seeds: HashMap::new(),
        seeds_so_far: 0,
        running: HashMap::new(),
        finished: HashMap::new(),
        left_out: 0,
        tasks: TaskTracker::new(),
        options: Arc::default(),
        hub,
        news,
    };
    wanted.mark_changed();
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            _ = inbox.recv_many(&mut batch, NEWS_QUEUE) => batch.drain(..).for_each(|news| fleet.note(news)),
            Ok(()) = wanted.changed() => fleet.want(wanted.borrow_and_update().clone()),
            () = stop.cancelled() => break,
        }
        fleet.reconcile();
    }
    let tasks = fleet.tasks.clone();
    drop(fleet);
    tasks.close();
    tasks.wait().await;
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

struct Planted {
    seed: Seed,
    access: Access,
    _resolving: DropGuard,
}

struct Fleet {
    hub: Arc<Hub>,
    /// Holds the servers that are polled only for discovery. No output reads it.
    scouts: Option<Arc<Hub>>,
    seeds: HashMap<usize, Planted>,
    seeds_so_far: usize,
    options: Arc<Options>,
    roster: Roster,
    running: HashMap<Assignment, DropGuard>,
    /// For each address, what its latest watcher cancels when it has cleaned up.
    finished: HashMap<Address, CancellationToken>,
    left_out: usize,
    tasks: TaskTracker,
    news: mpsc::Sender<News>,
}

impl Fleet {
    /// The servers of a seed that stays are not disturbed, unless the options of all have changed.
    fn want(&mut self, Wanted { seeds, options }: Wanted) {
        if *self.options != options {
            self.options = Arc::new(options);
            self.running.clear();
        }
        for (number, _) in self.seeds.extract_if(|_, planted| !seeds.contains(&planted.seed)) {
            self.roster.forget(number);
        }
        for seed in seeds {
            if self.seeds.values().any(|planted| planted.seed == seed) {
                continue;
            }
            self.seeds_so_far += 1;
            let stop = CancellationToken::new();
            let resolving =
                resolve(self.seeds_so_far, seed.target.clone(), self.hub.clone(), self.news.clone());
            self.tasks.spawn(stop.clone().run_until_cancelled_owned(resolving));
            self.seeds.insert(
                self.seeds_so_far,
                Planted { seed, access: Access::default(), _resolving: stop.drop_guard() },
            );
        }
    }

    fn note(&mut self, news: News) {
        let (News::Resolved(seed, ..) | News::Sighted(seed, ..)) = news;
        let Some(planted) = self.seeds.get_mut(&seed) else { return };
        match news {
            News::Resolved(_, hosts, access) => {
                planted.access = *access;
                self.roster.set_hosts(seed, hosts);
            }
            News::Sighted(_, from, sighting) => {
                if planted.seed.target.discovers() || matches!(sighting, Sighting::Identity(_)) {
                    self.roster.note(seed, &from, sighting);
                }
            }
        }
    }

    fn scouts(&mut self) -> Arc<Hub> {
        let new = || Hub::new(Settings::new(self.hub.settings.threshold_ms(), SCOUT_INTERVAL));
        self.scouts.get_or_insert_with(new).clone()
    }

    fn reconcile(&mut self) {
        let (plan, left_out) = self.roster.plan(self.options.split);
        if std::mem::replace(&mut self.left_out, left_out) < left_out {
            tracing::error!(
                "{left_out} servers are not watched: the limit is {MAX_SERVERS}. Give each instance fewer URIs"
            );
        }
        self.finished.retain(|_, finished| !finished.is_cancelled());
        // What is left in here afterwards is no longer wanted, and stops as it is dropped.
        let mut was_running = std::mem::take(&mut self.running);
        for assignment in plan {
            let guard = was_running.remove(&assignment).unwrap_or_else(|| self.start(assignment.clone()));
            self.running.insert(assignment, guard);
        }
    }

    fn start(&mut self, assignment: Assignment) -> DropGuard {
        let (stop, finished) = (CancellationToken::new(), CancellationToken::new());
        let predecessor = self.finished.insert(assignment.address.clone(), finished.clone());
        let watched = assignment.watched;
        let hub = if watched { self.hub.clone() } else { self.scouts() };
        let planted = &self.seeds[&assignment.seed];
        let job = Job {
            hub,
            access: planted.access.clone(),
            log_file: planted.seed.log_file.clone().filter(|_| watched && !assignment.discovered),
            options: self.options.clone(),
            news: self.news.clone(),
            assignment,
        };
        let watching = watcher::watch(job, stop.clone());
        let in_turn = async move {
            let _finished = finished.drop_guard();
            // It may still be putting slowms back.
            if let Some(predecessor) = predecessor {
                predecessor.cancelled().await;
            }
            watching.await;
        };
        if watched {
            self.tasks.spawn(in_turn);
        } else {
            self.tasks.spawn(in_turn.with_subscriber(NoSubscriber::new()));
        }
        stop.drop_guard()
    }
}
