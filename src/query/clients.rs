//! Who holds the connections: now, at a past moment, and over a period.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use ts_rs::TS;

use super::context::{Error, Query};
use super::servers::ServerFilter;
use crate::analysis::status::catalog::series_index;
use crate::model::Millis;
use crate::model::clients::{Arrival, Client, ClientKey, Clients, ClientsBy};
use crate::model::server::ServerName;
use crate::store::live::Server;

/// Lines of a chart, beside that of the rest.
const MAX_GROUPS: usize = 6;
/// A period is searched for new applications at this many times.
const PROBES: Millis = 60;
const MAX_ARRIVALS: usize = 10;

#[derive(Debug, Serialize, TS)]
pub struct ClientView {
    pub server: ServerName,
    /// When it was counted.
    pub time: Millis,
    #[serde(flatten)]
    pub client: Client,
    /// Those with the most connections, of `logins`.
    pub user: Option<String>,
    pub driver: Option<String>,
}

#[derive(Debug, Serialize, TS)]
pub struct ClientSeries {
    pub server: ServerName,
    pub by: ClientsBy,
    /// Null if each point is at one sample.
    pub step_ms: Option<Millis>,
    pub t: Vec<Millis>,
    /// Highest peak first, and the rest last.
    pub groups: Vec<ClientGroup>,
}

#[derive(Debug, Serialize, TS)]
pub struct ClientGroup {
    /// Null where it is unknown, and for the rest.
    pub key: Option<String>,
    pub other: bool,
    /// Null where there is no count.
    pub connections: Vec<Option<u64>>,
}

impl Query {
    /// Most connections first. A server whose clients are unknown has no row.
    pub fn clients(&self, filter: &ServerFilter, at: Option<Millis>) -> Result<Vec<ClientView>, Error> {
        let at = at.or(self.recording.map(|recording| recording.to));
        let servers =
            at.map_or_else(|| self.select_present(filter), |at| self.select(filter, Some((at, at))))?;
        let mut views = Vec::new();
        for server in servers {
            let clients = match at.map(|at| at.min(self.now())) {
                None => server.status.read().clients.clone(),
                Some(at) if self.history.sample_at(&server.name, at)?.is_some() => {
                    self.clients_at(&server, at)?
                }
                Some(_) => None,
            };
            let Some(clients) = clients else { continue };
            views.extend(clients.rows.iter().map(|row| ClientView {
                server: server.name.clone(),
                time: clients.time,
                user: row.user().map(str::to_owned),
                driver: row.driver().map(str::to_owned),
                client: row.clone(),
            }));
        }
        views.sort_by_key(|view| Reverse(view.client.connections));
        Ok(views)
    }

    /// It has the times and the gaps of the server's samples. Where those are means, a point is its step's last count.
    pub fn client_series(
        &self,
        name: &ServerName,
        by: ClientsBy,
        range: (Millis, Millis),
        points: usize,
    ) -> Result<ClientSeries, Error> {
        let server = self.live.server(name).ok_or(Error::UnknownServer)?;
        let columns = self.series(name, series_index("connections_current").as_slice(), range, points)?;
        let mut counts = Vec::new();
        for (time, open) in columns.t.iter().zip(columns.values.values().flatten()) {
            let end = (time + columns.step_ms.map_or(0, |step| step - 1)).min(range.1).min(self.now());
            let clients = if open.is_some() { self.clients_at(&server, end)? } else { None };
            counts.push(clients.map(|clients| clients.sums(by)));
        }
        Ok(ClientSeries {
            server: name.clone(),
            by,
            step_ms: columns.step_ms,
            t: columns.t,
            groups: groups(&counts),
        })
    }

    /// The largest first. If nothing is known of the period's start, its first count stands for that.
    pub fn arrivals(&self, name: &ServerName, (from, to): (Millis, Millis)) -> Result<Vec<Arrival>, Error> {
        let server = self.live.server(name).ok_or(Error::UnknownServer)?;
        let Some(extent) = self.history.extent(name)? else { return Ok(Vec::new()) };
        let (from, to) = (from.max(*extent.start()), to.min(self.now()));
        let applications = |at| {
            Ok::<_, Error>(self.clients_at(&server, at)?.map(|clients| clients.sums(ClientsBy::Application)))
        };
        // For each, the last time without it, the first with it, and its most connections.
        let mut found = BTreeMap::<String, (Millis, Millis, u64)>::new();
        let (mut first, mut earlier) = (None, from);
        for time in (0..=PROBES).map(|probe| from + (to - from) * probe / PROBES).filter(|_| from < to) {
            let Some(sums) = applications(time)? else { continue };
            let first = first.get_or_insert_with(|| BTreeMap::from_iter(sums.clone()));
            // One that is no larger than the remainder may have been in it.
            let unlisted = first.get(&ClientKey::Other).copied().unwrap_or(0);
            for (key, count) in
                sums.into_iter().filter(|(key, count)| !first.contains_key(key) && *count > unlisted)
            {
                let ClientKey::Named(application) = key else { continue };
                let (_, _, most) = found.entry(application).or_insert((earlier, time, 0));
                *most = count.max(*most);
            }
            earlier = time;
        }
        let mut found = Vec::from_iter(found);
        found.retain(|(application, _)| application != crate::model::APP_NAME);
        found.sort_by_key(|(_, (.., most))| Reverse(*most));
        let mut arrivals = Vec::new();
        for (application, (mut without, mut with, connections)) in found.into_iter().take(MAX_ARRIVALS) {
            while with - without > 1 {
                let middle = without.midpoint(with);
                let has_it = |clients: &Arc<Clients>| {
                    clients.rows.iter().any(|row| row.application.as_ref() == Some(&application))
                };
                match self.clients_at(&server, middle)?.filter(has_it) {
                    Some(clients) => with = clients.time.clamp(without + 1, middle),
                    None => without = middle,
                }
            }
            arrivals.push(Arrival { application, time: with, connections });
        }
        Ok(arrivals)
    }

    /// The latest count may not be stored.
    fn clients_at(&self, server: &Server, at: Millis) -> Result<Option<Arc<Clients>>, Error> {
        let latest = server.status.read().clients.clone().filter(|latest| latest.time <= at);
        if latest.is_some() {
            return Ok(latest);
        }
        Ok(self.history.clients_at(&server.name, at)?.map(Arc::new))
    }
}

fn groups(counts: &[Option<Vec<(ClientKey, u64)>>]) -> Vec<ClientGroup> {
    let mut peaks = BTreeMap::<&ClientKey, u64>::new();
    for (key, count) in counts.iter().flatten().flatten() {
        peaks.entry(key).and_modify(|peak| *peak = *count.max(peak)).or_insert(*count);
    }
    let mut keys = Vec::from_iter(peaks.keys().copied().filter(|key| **key != ClientKey::Other));
    keys.sort_by_key(|key| Reverse(peaks[key]));
    keys.truncate(MAX_GROUPS);
    let column = |is_counted: &dyn Fn(&ClientKey) -> bool| {
        let sum = |sums: &Vec<(ClientKey, u64)>| {
            sums.iter().filter(|(key, _)| is_counted(key)).map(|(_, count)| count).sum()
        };
        Vec::from_iter(counts.iter().map(|sums| sums.as_ref().map(sum)))
    };
    let mut groups = Vec::from_iter(keys.iter().map(|own| ClientGroup {
        key: if let ClientKey::Named(name) = own { Some(name.clone()) } else { None },
        other: false,
        connections: column(&|key| key == *own),
    }));
    if peaks.len() > keys.len() {
        let shown = BTreeSet::from_iter(keys);
        groups.push(ClientGroup { key: None, other: true, connections: column(&|key| !shown.contains(key)) });
    }
    groups
}
