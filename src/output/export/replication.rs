//! The series of a replica set and of a sharded cluster.

use super::encoder::{Encoder, own_state};
use crate::model::Millis;
use crate::model::replication::{Member, Oplog, PRIMARY, ReplicaSet, Sharding};
use crate::query::Status;

type MemberFamily = (&'static str, &'static str, fn(&Member) -> Option<f64>);

const STATE_HELP: &str = "State in the set: 1 primary, 2 secondary, 7 arbiter, 8 down.";

#[rustfmt::skip]
const NATIVE_MEMBER_FAMILIES: [MemberFamily; 6] = [
    ("mongodb_members_state", STATE_HELP, |member| Some(member.state as f64)),
    ("mongodb_rs_members_state", STATE_HELP, |member| Some(member.state as f64)),
    ("mongodb_rs_members_health", "1 while this server can reach the member.", |member| Some(member.healthy.into())),
    ("mongodb_rs_members_configVersion", "The member's version of the set's configuration.", |member| Some(member.config_version? as f64)),
    ("mongodb_rs_members_optimeDate", "The member's last applied entry, in Unix milliseconds.", |member| Some(member.last_applied? as f64)),
    ("mongodb_rs_members_pingMs", "The round trip to the member.", |member| member.ping_ms),
];

#[rustfmt::skip]
const OLDER_MEMBER_FAMILIES: [MemberFamily; 4] = [
    ("mongodb_mongod_replset_member_replication_lag", "Seconds that the member is behind the primary.", |member| member.lag_seconds.filter(|_| member.state != PRIMARY)),
    ("mongodb_mongod_replset_member_election_date", "When the primary was elected, in Unix seconds.", |member| seconds(member.elected)),
    ("mongodb_mongod_replset_member_last_heartbeat", "The last heartbeat to the member, in Unix seconds.", |member| seconds(member.last_heartbeat)),
    ("mongodb_mongod_replset_member_ping_ms", "The round trip to the member.", |member| member.ping_ms),
];

fn seconds(time: Option<Millis>) -> Option<f64> {
    time.map(|millis| (millis / 1000) as f64)
}

pub(super) fn add(encoder: &mut Encoder, status: &Status) {
    if let Some(set) = &status.state.set {
        let state = own_state(status).map(|state| state as f64);
        encoder.gauge("mongodb_mongod_replset_my_state", STATE_HELP).add(&[("set", set)], state);
        for name in ["mongodb_myState", "mongodb_rs_myState"] {
            encoder.gauge(name, STATE_HELP).with_topology().add(&[], state);
        }
    }
    status.replication.iter().for_each(|set| add_members(encoder, set));
    status.oplog.iter().for_each(|oplog| add_oplog(encoder, oplog));
    status.sharding.iter().for_each(|sharding| add_sharding(encoder, sharding));
}

fn add_members(encoder: &mut Encoder, set: &ReplicaSet) {
    let mut members = encoder.gauge("mongodb_mongod_replset_number_of_members", "Members of the set.");
    members.add(&[("set", &set.set)], set.members.len() as f64);
    let mut term = encoder
        .gauge("mongodb_rs_term", "The election term, which rises with each election.")
        .with_topology();
    term.add(&[], set.term.map(|term| term as f64));
    for (name, help, value) in NATIVE_MEMBER_FAMILIES {
        let mut rows = encoder.gauge(name, help).with_topology();
        for member in &set.members {
            rows.add(&[("member_idx", &member.name), ("member_state", &member.state_name)], value(member));
        }
    }
    for (name, help, value) in OLDER_MEMBER_FAMILIES {
        let mut rows = encoder.gauge(name, help);
        for member in &set.members {
            let is_self = if member.is_self { "1" } else { "0" };
            rows.add(
                &[
                    ("name", &member.name),
                    ("self", is_self),
                    ("set", &set.set),
                    ("state", &member.state_name),
                ],
                value(member),
            );
        }
    }
}

fn add_oplog(encoder: &mut Encoder, oplog: &Oplog) {
    encoder
        .gauge("mongodb_mongod_replset_oplog_head_timestamp", "The newest oplog entry, in Unix seconds.")
        .add(&[], oplog.newest_seconds);
    encoder
        .gauge("mongodb_mongod_replset_oplog_tail_timestamp", "The oldest oplog entry, in Unix seconds.")
        .add(&[], oplog.oldest_seconds);
    let written = encoder
        .counter("mongodb_oplog_stats_wt_cache_bytes_written_from_cache", "Bytes of oplog written to disk.");
    written.with_topology().add(&[], oplog.bytes_written_from_cache);
}

fn add_sharding(encoder: &mut Encoder, sharding: &Sharding) {
    let chunks = sharding
        .chunks_by_shard
        .as_ref()
        .map(|shards| shards.iter().fold(0.0, |sum, (_, count)| sum + count));
    for (name, help, value) in [
        ("shards_total", "Shards.", sharding.shards),
        ("shards_draining_total", "Shards that are being removed.", sharding.draining_shards),
        ("collections_total", "Sharded collections.", sharding.collections),
        ("chunks_total", "Chunks.", chunks),
        ("balancer_enabled", "1 unless the balancer is stopped.", sharding.balancer_enabled.map(f64::from)),
        (
            "chunks_is_balancer_running",
            "1 during a balancer round.",
            sharding.balancer_running.map(f64::from),
        ),
    ] {
        encoder.gauge(&format!("mongodb_mongos_sharding_{name}"), help).add(&[], value);
    }
    let mut databases = encoder.gauge(
        "mongodb_mongos_sharding_databases_total",
        "Databases. Newer servers mark none as partitioned.",
    );
    databases.add(&[("type", "partitioned")], sharding.partitioned_databases);
    databases.add(&[("type", "unpartitioned")], sharding.unpartitioned_databases);
    for (name, help, label, counts) in [
        (
            "mongodb_mongos_sharding_shard_chunks_total",
            "Chunks on each shard.",
            "shard",
            &sharding.chunks_by_shard,
        ),
        (
            "mongodb_mongos_sharding_changelog_10min_total",
            "Sharding events of the last ten minutes.",
            "event",
            &sharding.recent_changes,
        ),
    ] {
        let mut rows = encoder.gauge(name, help);
        counts.iter().flatten().for_each(|(value, count)| rows.add(&[(label, value)], *count));
    }
}
