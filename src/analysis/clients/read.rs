//! Reads a list of connections. What does not fit the limits is summed, by application where that is known.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bson::RawDocument;

use super::request::{MAX_APPLICATIONS, MAX_LOGINS, MAX_ROWS};
use crate::analysis::shape::user_name;
use crate::model::APP_NAME;
use crate::model::clients::{Client, Login};
use crate::model::reply::Reply;
use crate::model::text::{host_of, shortened};

/// A server allows an application's name no more.
const MAX_NAME_BYTES: usize = 128;

type Name = Option<String>;
/// By user and driver.
type LoginCounts = BTreeMap<(Name, Name), u64>;

#[derive(Default)]
struct Tally {
    /// By application, address and whether it is internal.
    rows: BTreeMap<(Name, Name, bool), LoginCounts>,
    applications: BTreeMap<String, u64>,
    all: u64,
}

/// The reply to [`super::group_command`].
pub fn read_groups(reply: &RawDocument) -> Vec<Client> {
    let count = |group: &RawDocument| u64::from(group.number("connections").unwrap_or(0.0) as u32);
    let mut tally = Tally::default();
    let Some(lists) = reply.documents("cursor/firstBatch").next() else { return Vec::new() };
    for row in lists.documents("rows") {
        let (application, client) = (row.text("_id/appName"), row.text("_id/client"));
        let (mut left, mut is_internal) = (count(row), false);
        for login in row.documents("logins") {
            is_internal = tally.add(application, client, login, count(login));
            left = left.saturating_sub(count(login));
        }
        if left > 0 {
            let logins = tally.rows.entry((name(application), address(client), is_internal)).or_default();
            *logins.entry((None, None)).or_default() += left;
        }
    }
    let named = |group| Some((name(Reply::text(group, "_id"))?, count(group)));
    tally.applications = lists.documents("applications").filter_map(named).collect();
    tally.all = lists.documents("all").map(count).sum();
    tally.finish()
}

/// The `inprog` of a server before 4.0, with idle connections.
pub fn read_connections(reply: &RawDocument) -> Vec<Client> {
    let mut tally = Tally::default();
    for connection in reply.documents("inprog").filter(|entry| entry.at("connectionId").is_some()) {
        let application = connection.text("appName").filter(|_| router(connection).is_none());
        tally.add(application, connection.text("client"), connection, 1);
        if let Some(application) = name(application) {
            *tally.applications.entry(application).or_default() += 1;
        }
        tally.all += 1;
    }
    tally.finish()
}

impl Tally {
    /// Gives whether they are internal.
    fn add(
        &mut self,
        application: Option<&str>,
        client: Option<&str>,
        login: &RawDocument,
        count: u64,
    ) -> bool {
        let user = login.documents("effectiveUsers").next().and_then(|user| user.text("user"));
        let [driver, version] =
            ["clientMetadata/driver/name", "clientMetadata/driver/version"].map(|path| login.text(path));
        let is_member = router(login).is_some() || user == Some("__system") || is_member(application, driver);
        let (user, driver) = match router(login) {
            Some(version) => (None, Some(format!("mongos {version}"))),
            None => (user, driver.map(|driver| format!("{driver} {}", version.unwrap_or_default()))),
        };
        let is_internal = is_member || application == Some(APP_NAME);
        let logins = self.rows.entry((name(application), address(client), is_internal)).or_default();
        *logins.entry((name(user.map(user_name).as_deref()), name(driver.as_deref()))).or_default() += count;
        is_internal
    }

    fn finish(self) -> Vec<Client> {
        let row = |((application, address, internal), logins): (_, LoginCounts)| {
            let connections = logins.values().sum();
            Client {
                application,
                address,
                connections,
                internal,
                other: false,
                logins: heaviest_logins(logins),
            }
        };
        let mut rows = Vec::from_iter(self.rows.into_iter().map(row));
        rows.sort_by_key(|row| Reverse(row.connections));
        rows.truncate(MAX_ROWS);

        let mut applications = Vec::from_iter(self.applications);
        applications.sort_by_key(|(_, connections)| Reverse(*connections));
        for (application, connections) in applications.into_iter().take(MAX_APPLICATIONS) {
            let own = rows.iter().filter(|row| row.application.as_ref() == Some(&application));
            rows.extend(remainder(Some(&application), connections, own));
        }
        rows.extend(remainder(None, self.all, rows.iter()));
        rows.sort_by_key(|row| Reverse(row.connections));
        rows
    }
}

fn remainder<'a>(
    application: Option<&str>,
    all: u64,
    listed: impl Iterator<Item = &'a Client>,
) -> Option<Client> {
    let connections = all.saturating_sub(listed.map(|row| row.connections).sum());
    (connections > 0).then(|| Client {
        application: application.map(str::to_owned),
        address: None,
        connections,
        internal: application == Some(APP_NAME),
        other: true,
        logins: vec![Login { connections, ..Login::default() }],
    })
}

/// The rest count as of no known user or driver.
fn heaviest_logins(mut counts: LoginCounts) -> Vec<Login> {
    let mut unknown = counts.remove(&(None, None)).unwrap_or(0);
    let mut logins = Vec::from_iter(counts.into_iter().map(|((user, driver), connections)| Login {
        user,
        driver,
        connections,
    }));
    logins.sort_by_key(|login| Reverse(login.connections));
    unknown += logins.drain(MAX_LOGINS.min(logins.len())..).map(|login| login.connections).sum::<u64>();
    logins.extend((unknown > 0).then(|| Login { connections: unknown, ..Login::default() }));
    logins.sort_by_key(|login| Reverse(login.connections));
    logins
}

fn router(connection: &RawDocument) -> Option<&str> {
    connection.text("clientMetadata/mongos/version")
}

/// The old shell has a server's driver too, but gives itself a name.
fn is_member(application: Option<&str>, driver: Option<&str>) -> bool {
    let is_own_client = driver == Some("MongoDB Internal Client") && application != Some("MongoDB Shell");
    is_own_client || driver.is_some_and(|driver| driver.starts_with("NetworkInterface"))
}

fn name(text: Option<&str>) -> Name {
    text.map(str::trim)
        .filter(|text| !text.is_empty())
        .map(|text| shortened(text, MAX_NAME_BYTES).into_owned())
}

/// The server has taken the port's digits off where it groups.
fn address(client: Option<&str>) -> Name {
    name(client.map(host_of))
}
