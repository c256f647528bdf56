//! Talks to one server of any version: a command in, raw BSON out.
//!
//! The `mongodb` crate refuses servers before 4.4, and its handshake makes the oldest log a backtrace.
//! So every connection starts with an OP_QUERY probe, which all versions answer, and then takes either
//! the driver or the small client in [`legacy`].

mod driver;
mod error;
mod legacy;
mod meter;
mod target;
mod tls;
mod transport;

use std::time::Duration;

use bson::raw::cstr;
use bson::{RawDocument, RawDocumentBuf, rawdoc};

pub use error::Error;
pub use target::{Access, Address, Password, Target};

use crate::model::APP_NAME;
use crate::model::reply::Reply;
use crate::model::traffic::Traffic;
use driver::Driver;
use legacy::{Legacy, Socket};
use meter::Meter;

/// `maxWireVersion` of the releases where something that leafwatch uses changed.
pub mod wire_version {
    pub const V2_6: i64 = 2;
    pub const V3_0: i64 = 3;
    pub const V3_2: i64 = 4;
    pub const V3_4: i64 = 5;
    pub const V3_6: i64 = 6;
    pub const V4_0: i64 = 7;
    pub const V4_2: i64 = 8;
    pub const V4_4: i64 = 9;
    pub const V5_0: i64 = 13;
    pub const V6_0: i64 = 17;
    pub const V8_0: i64 = 25;
}

/// For the probe and for a login.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// What a slow-channel command may take on the server, lock waits included.
const BLOCKING_MAX_TIME_MS: i32 = 5000;

/// Commands on one channel run one at a time, and wait for no other channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// serverStatus alone, which on 2.2 and 4.2 can wait behind a lock.
    Status,
    /// Commands that answer while the server is jammed.
    NonBlocking,
    /// Commands that can wait for a lock.
    Blocking,
}

impl Channel {
    /// Giving up closes the connection and leaves the server's thread waiting, so channels that can block are patient.
    fn timeout(self) -> Duration {
        Duration::from_secs(if self == Self::NonBlocking { 4 } else { 60 })
    }
}

enum Client {
    Driver(Driver),
    Legacy(Box<Legacy>),
}

pub struct Connection {
    client: Client,
    /// The answer to the probe.
    pub hello: RawDocumentBuf,
    pub wire_version: i64,
    /// Whether the server runs on this machine.
    pub is_local: bool,
    meter: Meter,
}

/// A query that reads one batch.
#[derive(Clone, Debug, Default)]
pub struct Find<'a> {
    pub database: &'a str,
    pub collection: &'a str,
    pub filter: RawDocumentBuf,
    pub sort: RawDocumentBuf,
    pub projection: RawDocumentBuf,
    pub limit: i32,
}

impl Connection {
    /// The login happens with the first command.
    pub async fn open(address: &Address, access: &Access) -> Result<Self, Error> {
        let access = &access.with_current_password();
        let (socket, hello) = within(CONNECT_TIMEOUT, Socket::open(address, access)).await?;
        let wire_version = hello.integer("maxWireVersion").unwrap_or(0);
        let is_local = socket.is_local;
        // An arbiter holds no users, so no login can succeed on it.
        let access = if hello.flag("arbiterOnly") { access.without_login() } else { access.clone() };
        let client = if wire_version >= wire_version::V4_4 {
            Client::Driver(Driver::new(address, &access)?)
        } else {
            Client::Legacy(Box::new(Legacy::new(address.clone(), access, socket, hello.clone())))
        };
        Ok(Self { client, hello, wire_version, is_local, meter: Meter::new(wire_version) })
    }

    pub async fn run(
        &self,
        channel: Channel,
        database: &str,
        mut command: RawDocumentBuf,
    ) -> Result<RawDocumentBuf, Error> {
        if channel == Channel::Blocking
            && self.wire_version >= wire_version::V2_6
            && command.at("maxTimeMS").is_none()
        {
            command.append(cstr!("maxTimeMS"), BLOCKING_MAX_TIME_MS);
        }
        // These servers log no application name, so this is how our own commands are known in their log.
        if self.wire_version < wire_version::V3_4 {
            command.append(cstr!("$comment"), APP_NAME);
        }
        self.meter.command(&command);
        let reply = match &self.client {
            Client::Driver(driver) => within(channel.timeout(), driver.run(channel, database, command)).await,
            Client::Legacy(legacy) => {
                within(channel.timeout(), legacy.run(channel, database, &command)).await
            }
        };
        reply.inspect(|reply| self.meter.reply(reply))
    }

    pub fn traffic(&self) -> Traffic {
        self.meter.read()
    }

    /// The running operations of a server before 3.2, which has no command for them.
    pub async fn in_progress(&self) -> Result<RawDocumentBuf, Error> {
        match &self.client {
            Client::Legacy(legacy) => within(Channel::NonBlocking.timeout(), legacy.in_progress()).await,
            Client::Driver(_) => self.run(Channel::NonBlocking, "admin", rawdoc! { "currentOp": 1 }).await,
        }
    }

    pub async fn find(&self, channel: Channel, find: Find<'_>) -> Result<Vec<RawDocumentBuf>, Error> {
        if let Client::Legacy(legacy) = &self.client {
            self.meter.plain_query();
            return within(channel.timeout(), legacy.find(channel, &find))
                .await
                .inspect(|found| self.meter.found(found));
        }
        let command = rawdoc! {
            "find": find.collection, "filter": find.filter, "sort": find.sort, "projection": find.projection,
            "limit": find.limit, "batchSize": find.limit, "singleBatch": true,
        };
        Ok(first_batch(&self.run(channel, find.database, command).await?)
            .map(RawDocument::to_owned)
            .collect())
    }
}

/// The documents in a command's reply that opened a cursor.
pub fn first_batch(reply: &RawDocument) -> impl Iterator<Item = &RawDocument> {
    reply.documents("cursor/firstBatch")
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| Err(Error::Timeout(limit.as_secs())))
}
