//! The `mongodb` crate, for servers from 4.4.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use bson::RawDocumentBuf;
use mongodb::Client;
use mongodb::error::ErrorKind;
use mongodb::event::EventHandler;
use mongodb::event::cmap::CmapEvent;
use mongodb::options::{ClientOptions, ServerMonitoringMode, Tls};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::Error;
use super::channel::{CONNECT_TIMEOUT, Channel};
use super::target::{Access, Address};

/// Our own polls show whether the server is up, so the driver's monitor has little to add.
const HEARTBEAT: Duration = Duration::from_secs(60);

/// How long a command waits for the connection that is in use, before it takes another.
const SHARING_PATIENCE: Duration = Duration::from_millis(50);

/// Up to three pooled connections, one for each channel, and the monitor's.
pub(super) struct Driver {
    client: Client,
    turns: [Mutex<()>; 3],
    /// Quick commands that follow each other use one connection, and wake no second thread of the server.
    shared: Mutex<()>,
    /// After a failed connection the driver waits for its monitor before it says anything, so we do not ask it.
    broken: AtomicBool,
    /// When one new connection is refused the driver closes all the others, and a full server lets none back in.
    pub is_nearly_full: AtomicBool,
    pooled: Arc<AtomicI32>,
}

impl Driver {
    pub(super) fn new(address: &Address, access: &Access) -> Result<Self, Error> {
        let mut options = ClientOptions::default();
        options.hosts = vec![address.0.clone()];
        options.direct_connection = Some(!access.load_balanced);
        options.load_balanced = Some(access.load_balanced);
        options.credential = access.credential.clone();
        options.tls = access.tls.clone().map(Tls::Enabled);
        options.compressors = access.compressors.clone();
        options.app_name = Some(access.application().to_owned());
        options.max_pool_size = Some(3);
        options.server_monitoring_mode = Some(ServerMonitoringMode::Poll);
        options.heartbeat_freq = Some(HEARTBEAT);
        options.connect_timeout = Some(CONNECT_TIMEOUT);
        options.server_selection_timeout = Some(CONNECT_TIMEOUT);
        options.retry_reads = Some(false);
        options.retry_writes = Some(false);
        let pooled = Arc::new(AtomicI32::new(0));
        let count = pooled.clone();
        options.cmap_event_handler = Some(EventHandler::callback(move |event| match event {
            CmapEvent::ConnectionCreated(_) => _ = count.fetch_add(1, Ordering::Relaxed),
            CmapEvent::ConnectionClosed(_) => _ = count.fetch_sub(1, Ordering::Relaxed),
            _ => {}
        }));
        Ok(Self {
            client: Client::with_options(options)?,
            turns: Default::default(),
            shared: Mutex::default(),
            broken: AtomicBool::default(),
            is_nearly_full: AtomicBool::default(),
            pooled,
        })
    }

    /// Whether there are fewer connections than this, and no more are to be had.
    fn must_make_do(&self, wanted: i32) -> bool {
        self.is_nearly_full.load(Ordering::Relaxed) && self.pooled.load(Ordering::Relaxed) < wanted
    }

    pub(super) async fn run(
        &self,
        channel: Channel,
        database: &str,
        command: RawDocumentBuf,
    ) -> Result<RawDocumentBuf, Error> {
        let _turn = self.turns[channel as usize].lock().await;
        let shared =
            timeout(SHARING_PATIENCE, self.shared.lock()).await.ok().filter(|_| channel != Channel::Blocking);
        let _shared = match channel {
            Channel::Blocking if self.must_make_do(2) => return Err(Error::Deferred),
            Channel::Blocking => None,
            _ if shared.is_none() && self.must_make_do(3) => Some(self.shared.lock().await),
            _ => shared,
        };
        if self.broken.load(Ordering::Relaxed) {
            return Err(Error::Network("the connection was lost".to_owned()));
        }
        let outcome = self.client.database(database).run_raw_command(command).as_raw().await;
        let is_lost = |error: &mongodb::error::Error| {
            matches!(*error.kind, ErrorKind::Io(_) | ErrorKind::ConnectionPoolCleared { .. })
        };
        self.broken.fetch_or(outcome.as_ref().is_err_and(is_lost), Ordering::Relaxed);
        Ok(outcome?)
    }
}
