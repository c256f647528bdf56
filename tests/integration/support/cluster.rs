//! A real replica set.

use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};
use leafwatch::model::reply::Reply;

use super::{Mongod, eventually};

pub struct ReplicaSet {
    pub name: String,
    /// The first is the primary at the start.
    pub members: Vec<Mongod>,
}

impl ReplicaSet {
    /// One member for each of `options`, which are added to its entry in the set's configuration.
    pub async fn start(version: &str, name: &str, options: &[RawDocumentBuf], arguments: &[&str]) -> Self {
        let set = Self::spawn(version, name, options.len(), arguments);
        set.initiate(options).await;
        set
    }

    pub fn spawn(version: &str, name: &str, size: usize, arguments: &[&str]) -> Self {
        let arguments = [&["--replSet", name, "--oplogSize", "64"], arguments].concat();
        Self {
            name: name.to_owned(),
            members: (0..size).map(|_| Mongod::spawn(version, "mongod", &arguments)).collect(),
        }
    }

    pub fn configuration(&self, version: i32, options: &[RawDocumentBuf]) -> RawDocumentBuf {
        let entry = |(id, (member, options)): (usize, (&Mongod, &RawDocumentBuf))| {
            let mut entry = options.clone();
            entry.append(bson::raw::cstr!("_id"), id as i32);
            entry.append(bson::raw::cstr!("host"), member.name());
            entry
        };
        let members: RawArrayBuf = self.members.iter().zip(options).enumerate().map(entry).collect();
        let settings = rawdoc! { "heartbeatIntervalMillis": 500, "electionTimeoutMillis": 5000 };
        rawdoc! { "_id": self.name.as_str(), "version": version, "protocolVersion": 1, "members": members, "settings": settings }
    }

    pub async fn initiate(&self, options: &[RawDocumentBuf]) {
        for member in &self.members {
            member.client().await;
        }
        let first = self.members[0].client().await;
        // The others cannot stand before their first sync, which needs a primary.
        first.admin(rawdoc! { "replSetInitiate": self.configuration(1, options) }).await;
        eventually(
            "a primary",
            async || first.admin(rawdoc! { "isMaster": 1 }).await.flag("ismaster"),
            |is| *is,
        )
        .await;
    }

    /// As a router names it: `set/host,host`.
    pub fn address(&self) -> String {
        format!("{}/{}", self.name, self.members.iter().map(Mongod::name).collect::<Vec<_>>().join(","))
    }
}
