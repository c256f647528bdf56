//! Decides which servers to watch, from the user's URIs and from what the servers say of each other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::analysis::status::Process;
use crate::model::server::ServerName;
use crate::source::client::Address;

pub const MAX_SERVERS: usize = 2000;

/// This instance's part of a fleet that several instances share: `2/3` is the second of three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    part: u64,
    parts: u64,
}

impl FromStr for Split {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(part, parts)| part.parse().ok().zip(parts.parse().ok()));
        let valid =
            numbers.filter(|(part, parts)| (1..=*parts).contains(part) && *parts <= MAX_SERVERS as u64);
        valid
            .map(|(part, parts)| Self { part, parts })
            .ok_or_else(|| "expected a part such as 1/2 or 2/2".to_owned())
    }
}

impl Split {
    /// The part that scores a name highest owns it, so one more instance moves only the servers that it takes.
    fn owns(self, name: &str) -> bool {
        (1..=self.parts).max_by_key(|part| xxh3_64_with_seed(name.as_bytes(), *part)) == Some(self.part)
    }
}

/// What a server has said about itself or its cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    Identity(Identity),
    Set(SetView),
    Cluster(ClusterView),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub process: Process,
    /// The name under which others know it.
    pub advertised: Option<ServerName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SetView {
    pub set: String,
    pub version: i64,
    pub from_primary: bool,
    /// Only replSetGetStatus lists hidden members.
    pub has_hidden: bool,
    pub members: Vec<Address>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterView {
    /// The config servers and each shard: its set, if it is one, and its hosts.
    pub parts: Vec<(Option<String>, Vec<Address>)>,
    pub routers: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assignment {
    pub address: Address,
    pub seed: usize,
    pub discovered: bool,
    /// False for a second name of a watched server, and for another instance's server.
    /// Those are only asked now and then who they are and whom they know.
    pub watched: bool,
}

/// Everything that one URI leads to.
#[derive(Default)]
struct Reach {
    hosts: Vec<Address>,
    sets: BTreeMap<String, SetView>,
    /// The sets of `hosts`, remembered while those are down.
    own_sets: Vec<String>,
    cluster: ClusterView,
}

impl Reach {
    fn discovered(&self) -> impl Iterator<Item = &Address> {
        let members = |set: &String| self.sets.get(set).map(|view| &view.members);
        let parts = self
            .cluster
            .parts
            .iter()
            .flat_map(move |(set, hosts)| set.as_ref().and_then(members).unwrap_or(hosts));
        self.own_sets.iter().filter_map(members).flatten().chain(parts).chain(&self.cluster.routers)
    }
}

#[derive(Default)]
pub struct Roster {
    /// By seed, in the order in which the seeds were given.
    reaches: BTreeMap<usize, Reach>,
    identities: HashMap<ServerName, Identity>,
}

impl Roster {
    pub fn set_hosts(&mut self, seed: usize, mut hosts: Vec<Address>) {
        // DNS answers come in any order, and all instances must rank names alike.
        hosts.sort_by_key(Address::name);
        self.reaches.entry(seed).or_default().hosts = hosts;
    }

    pub fn forget(&mut self, seed: usize) {
        self.reaches.remove(&seed);
    }

    pub fn note(&mut self, seed: usize, from: &Address, sighting: Sighting) {
        let reach = self.reaches.entry(seed).or_default();
        match sighting {
            Sighting::Identity(identity) => _ = self.identities.insert(from.name(), identity),
            Sighting::Cluster(cluster) => reach.cluster = cluster,
            Sighting::Set(view) => {
                if reach.hosts.contains(from) && !reach.own_sets.contains(&view.set) {
                    reach.own_sets.push(view.set.clone());
                }
                let is_better = |known: &SetView| {
                    view.has_hidden >= known.has_hidden
                        && (view.from_primary || view.version >= known.version)
                };
                if reach.sets.get(&view.set).is_none_or(is_better) {
                    reach.sets.insert(view.set.clone(), view);
                }
            }
        }
    }

    /// Names that the user gave come first, and win over advertised ones. Also gives how many did not fit.
    pub fn plan(&mut self, split: Option<Split>) -> (Vec<Assignment>, usize) {
        let reaches = || self.reaches.iter().map(|(seed, reach)| (*seed, reach));
        let given =
            reaches().flat_map(|(seed, reach)| reach.hosts.iter().map(move |host| (host, seed, false)));
        let found =
            reaches().flat_map(|(seed, reach)| reach.discovered().map(move |host| (host, seed, true)));
        let mut names = HashSet::new();
        let mut processes: HashMap<_, Vec<&Process>> = HashMap::new();
        let mut plan = Vec::new();
        for (address, seed, discovered) in given.chain(found) {
            let name = address.name();
            if !names.insert(name.clone()) {
                continue;
            }
            let mut watched = split.is_none_or(|split| split.owns(&name));
            if let Some(Identity { process, advertised }) = self.identities.get(&name) {
                // Its advertised name may not work from here, so that name is never tried.
                names.extend(advertised.clone());
                let lookalikes = processes.entry((&process.host, process.pid)).or_default();
                watched &= !lookalikes.iter().any(|other| other.is_same(process));
                lookalikes.push(process);
            }
            plan.push(Assignment { address: address.clone(), seed, discovered, watched });
        }
        let left_out = plan.len().saturating_sub(MAX_SERVERS);
        plan.truncate(MAX_SERVERS);
        self.identities.retain(|name, _| names.contains(name));
        (plan, left_out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(names: &[&str]) -> Vec<Address> {
        names.iter().map(|name| Address::advertised(name).unwrap()).collect()
    }

    fn view(version: i64, has_hidden: bool, members: &[&str]) -> Sighting {
        Sighting::Set(SetView {
            set: "rs".into(),
            version,
            from_primary: false,
            has_hidden,
            members: addresses(members),
        })
    }

    fn identity(advertised: Option<&str>) -> Sighting {
        let process = Process { host: Some("box".into()), pid: Some(7), started: Some(1000) };
        Sighting::Identity(Identity { process, advertised: advertised.map(Into::into) })
    }

    fn watched(roster: &mut Roster) -> Vec<String> {
        roster
            .plan(None)
            .0
            .iter()
            .filter(|entry| entry.watched)
            .map(|entry| entry.address.name().to_string())
            .collect()
    }

    fn seeded(names: &[&str]) -> (Roster, Vec<Address>) {
        let mut roster = Roster::default();
        roster.set_hosts(0, addresses(names));
        (roster, addresses(names))
    }

    #[test]
    fn a_tunnelled_member_keeps_the_name_that_works() {
        let (mut roster, hosts) = seeded(&["localhost:1"]);
        roster.note(0, &hosts[0], identity(Some("db1:27017")));
        roster.note(0, &hosts[0], view(1, true, &["db1:27017", "db2:27017"]));
        assert_eq!(watched(&mut roster), ["localhost:1", "db2:27017"]);
    }

    #[test]
    fn one_process_under_two_names_counts_once() {
        let (mut roster, hosts) = seeded(&["a:1", "b:1"]);
        hosts.iter().for_each(|host| roster.note(0, host, identity(None)));
        assert_eq!(watched(&mut roster), ["a:1"]);
    }

    #[test]
    fn neither_a_stale_view_nor_one_without_hidden_members_undoes_a_better_one() {
        let (mut roster, hosts) = seeded(&["a:1"]);
        roster.note(0, &hosts[0], view(2, true, &["a:1", "hidden:1"]));
        roster.note(0, &hosts[0], view(1, true, &["a:1", "removed:1"]));
        roster.note(0, &hosts[0], view(2, false, &["a:1"]));
        assert_eq!(watched(&mut roster), ["a:1", "hidden:1"]);
        roster.note(0, &hosts[0], view(3, true, &["a:1"]));
        assert_eq!(watched(&mut roster), ["a:1"]);
    }

    #[test]
    fn each_server_has_one_owner_and_a_new_instance_only_takes() {
        let owner = |name: &str, parts| {
            let owners: Vec<_> = (1..=parts).filter(|part| Split { part: *part, parts }.owns(name)).collect();
            assert_eq!(owners.len(), 1);
            owners[0]
        };
        let names: Vec<_> = (0..300).map(|number| format!("db{number}:27017")).collect();
        assert!(names.iter().all(|name| [3, owner(name, 2)].contains(&owner(name, 3))));
        assert!((70..130).contains(&names.iter().filter(|name| owner(name, 3) == 3).count()));
        assert!("3/2".parse::<Split>().is_err() && "0/2".parse::<Split>().is_err());
    }
}
