//! Gets alerts to their sinks: at least once, in order, and each sink at its own pace.
//!
//! A notice is committed to the outbox before it is sent, and taken out once the sink has accepted it.
//! While the store cannot be written to, delivery goes on from memory.

mod alertmanager;
mod chart;
mod email;
mod failure;
mod lane;
mod pagerduty;
mod post;
mod queue;
mod sink;
mod slack;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

pub use chart::png;
pub use email::Mail;
pub use sink::{Destination, Sink};

use crate::alert::Rules;
use crate::hub::{Hub, now};
use crate::model::alert::{Alert, Delivery, Notice, Receipt, Undelivered};
use crate::store::alerts::{self as tables, Letter, Save, Settled};
use crate::store::{Connection, Store};
use lane::Lane;

const ROUND: Duration = Duration::from_secs(1);
/// Lets the shapes of one burst arrive before any of them is sent.
const GATHER: Duration = Duration::from_millis(250);
/// A disk that hangs must not keep an alert back for longer.
const STORE_PATIENCE: Duration = Duration::from_millis(1500);
/// How old the stored figures of firing alerts may get, and how soon a failed write is tried again.
const SAVE_EVERY: Duration = Duration::from_mins(5);
const SAVE_AGAIN: Duration = Duration::from_secs(5);
/// Each write holds every firing alert. Changes that no sink hears of wait, so that a storm does not keep the disk busy.
const SAVE_PAUSE_PER_ALERT: Duration = Duration::from_millis(15);
const MAX_UNSAVED_ALERTS: usize = 10_000;
const MAX_UNSAVED_CHANGES: usize = 100_000;

/// Everything that the config says about alerts.
#[derive(Default)]
pub struct Settings {
    pub rules: Rules,
    pub sinks: Vec<Sink>,
}

pub struct Courier {
    hub: Arc<Hub>,
    store: Store,
    /// Held from a change in memory until its write, so that the store sees changes in their order.
    desk: Mutex<Desk>,
}

struct Desk {
    lanes: Vec<(Arc<Lane>, AbortOnDropHandle<Infallible>)>,
    last_position: i64,
    saved: Instant,
    unsaved_alerts: Vec<Alert>,
    unsaved: Settled,
    /// Why the last write failed. The next one then replaces the whole outbox.
    store_error: Option<String>,
}

impl Courier {
    /// Takes up where the last run left off. `address` is the page's, with a last `/`.
    pub async fn start(
        hub: Arc<Hub>,
        store: Store,
        settings: Settings,
        address: String,
    ) -> anyhow::Result<Arc<Self>> {
        let (memory, silences, last_position) = match store.read_blocking(tables::load) {
            // A disk too full to hold a new store is no reason to stay silent.
            Err(_) if store.problem() == Some(crate::store::Error::Full) => {
                (Default::default(), Vec::new(), now())
            }
            loaded => {
                loaded.with_context(|| format!("cannot read the alerts in {}", store.path().display()))?
            }
        };
        hub.alerts().restore(memory, silences, address, crate::clock::moment());
        let desk = Desk {
            lanes: Vec::new(),
            last_position,
            saved: Instant::now(),
            unsaved_alerts: Vec::new(),
            unsaved: Settled::default(),
            store_error: None,
        };
        let courier = Arc::new(Self { hub, store, desk: Mutex::new(desk) });
        courier.configure(settings).await;
        Ok(courier)
    }

    /// Replaces the rules and the sinks. A sink that keeps its name keeps its queue.
    pub async fn configure(self: &Arc<Self>, Settings { rules, sinks }: Settings) {
        self.hub.alerts().set_rules(rules);
        let mut desk = self.desk.lock().await;
        self.gather(&mut desk);
        let mut old = std::mem::take(&mut desk.lanes);
        let names: Vec<_> = sinks.iter().map(|sink| sink.name.clone()).collect();
        for sink in sinks {
            let kept = old.extract_if(.., |(lane, _)| lane.name == sink.name).next();
            desk.lanes.push(match kept {
                Some((lane, task)) => {
                    lane.replace(sink);
                    (lane, task)
                }
                None => {
                    let name = sink.name.clone();
                    let letters = self.store.read(move |db| tables::letters(db, &name)).await;
                    let letters = letters.inspect_err(|error| {
                        tracing::warn!("cannot read what {} has not been sent: {error}", sink.name)
                    });
                    let lane = Arc::new(Lane::new(sink, letters.unwrap_or_default()));
                    (lane.clone(), AbortOnDropHandle::new(tokio::spawn(lane.run(self.clone()))))
                }
            });
        }
        let unclaimed = self.store.read(move |db| tables::unclaimed(db, &names, now()));
        // What cannot be read now stays until the next time.
        let unclaimed = timeout(STORE_PATIENCE, unclaimed).await.ok().and_then(Result::ok);
        let mut given_up = Settled::default();
        for (sink, Letter { position, notice, .. }) in unclaimed.unwrap_or_default() {
            let (state, reason) = (notice.alert.state, "the sink is no longer configured".to_owned());
            let trouble = Undelivered { sink: sink.clone(), state, reason, time: now(), dropped: true };
            given_up.gone.push(position);
            given_up.receipts.push(Receipt::new(&notice.alert, &sink, Some(trouble)));
        }
        self.take_in(&mut desk, given_up);
        self.post(&mut desk, Vec::new()).await;
        self.show(&desk);
    }

    /// Applies the rules each second, and queues what they decide.
    pub async fn run(&self) -> Infallible {
        loop {
            if timeout(ROUND, self.hub.alert_round_due()).await.is_ok() {
                sleep(GATHER).await;
            }
            let mut desk = self.desk.lock().await;
            let (round, alerts) = self.hub.alert_round();
            desk.unsaved_alerts.extend(alerts);
            self.gather(&mut desk);
            let patience = match (&desk.store_error, &desk.unsaved_alerts[..]) {
                (Some(_), _) => SAVE_AGAIN,
                _ if !desk.unsaved.receipts.is_empty() => Duration::ZERO,
                (None, []) => SAVE_EVERY,
                (None, _) => SAVE_PAUSE_PER_ALERT * self.hub.alerts().open().count() as u32,
            };
            if round.has_learnt || !round.notices.is_empty() || desk.saved.elapsed() >= patience {
                self.post(&mut desk, round.notices).await;
            }
            self.show(&desk);
        }
    }

    /// Stores the silences and the state of the alerts now.
    pub async fn save(&self) {
        self.post(&mut *self.desk.lock().await, Vec::new()).await;
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    async fn post(&self, desk: &mut Desk, notices: Vec<Notice>) {
        self.gather(desk);
        let mut fresh = Vec::new();
        for notice in notices.into_iter().map(Arc::new) {
            for (lane, _) in desk.lanes.iter().filter(|(lane, _)| lane.sink().takes(&notice.alert)) {
                desk.last_position += 1;
                fresh.push((lane.clone(), Letter::new(desk.last_position, now(), notice.clone())));
            }
        }
        let mut save = {
            let alerts = self.hub.alerts();
            Save { memory: alerts.memory(), silences: alerts.silences().to_vec(), ..Save::default() }
        };
        desk.unsaved_alerts.drain(..desk.unsaved_alerts.len().saturating_sub(MAX_UNSAVED_ALERTS));
        save.alerts.clone_from(&desk.unsaved_alerts);
        save.settled.clone_from(&desk.unsaved);
        for (lane, _) in desk.lanes.iter().filter(|_| desk.store_error.is_some()) {
            save.emptied.push(lane.name.clone());
            save.letters.extend(lane.letters().into_iter().map(|letter| (lane.name.clone(), letter)));
        }
        save.letters.extend(fresh.iter().map(|(lane, letter)| (lane.name.clone(), letter.clone())));
        (desk.saved, desk.store_error) = (Instant::now(), None);
        if self.write(desk, move |db| tables::save(db, &save, now())).await {
            desk.unsaved_alerts.clear();
            desk.unsaved = Settled::default();
        }
        // Together, so that one round makes one message.
        for (lane, _) in &desk.lanes {
            lane.push(fresh.extract_if(.., |(own, _)| Arc::ptr_eq(own, lane)).map(|(_, letter)| letter));
        }
    }

    /// Stores what an attempt to send has settled.
    async fn settle(&self) {
        let mut desk = self.desk.lock().await;
        self.gather(&mut desk);
        if !desk.unsaved.receipts.is_empty() {
            // A receipt changes its alert, which is stored in more than one place.
            self.post(&mut desk, Vec::new()).await;
        } else if !desk.unsaved.gone.is_empty() || !desk.unsaved.changed.is_empty() {
            let settled = desk.unsaved.clone();
            if self.write(&mut desk, move |db| tables::settle(db, &settled)).await {
                desk.unsaved = Settled::default();
            }
        }
        self.show(&desk);
    }

    fn gather(&self, desk: &mut Desk) {
        let all: Vec<_> = desk.lanes.iter().map(|(lane, _)| lane.take_settled()).collect();
        all.into_iter().for_each(|settled| self.take_in(desk, settled));
    }

    fn take_in(&self, desk: &mut Desk, settled: Settled) {
        fn add<T>(unsaved: &mut Vec<T>, more: Vec<T>) {
            unsaved.extend(more);
            unsaved.drain(..unsaved.len().saturating_sub(MAX_UNSAVED_CHANGES));
        }
        settled.receipts.iter().for_each(|receipt| self.hub.alerts().note(receipt));
        add(&mut desk.unsaved.gone, settled.gone);
        add(&mut desk.unsaved.changed, settled.changed);
        add(&mut desk.unsaved.receipts, settled.receipts);
    }

    async fn write(
        &self,
        desk: &mut Desk,
        work: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> bool {
        desk.store_error = Some(match timeout(STORE_PATIENCE, self.store.write(work)).await {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the disk is slow to answer".to_owned(),
        });
        false
    }

    fn show(&self, desk: &Desk) {
        let sinks = desk.lanes.iter().map(|(lane, _)| lane.status()).collect();
        self.hub.set_delivery(Delivery { sinks, store_error: desk.store_error.clone() });
    }
}
