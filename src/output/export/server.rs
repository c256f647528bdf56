//! The `mongodb_*` series that come from serverStatus, and the host's.

use super::encoder::Encoder;
use crate::analysis::status::catalog::{DISK_IN_NAME, FAMILIES};
use crate::analysis::status::{FieldValues, family_slots};
use crate::model::server::{Role, ServerState};
use crate::query::Status;

const HOST_PREFIX: &str = "mongodb_sys_";

pub(super) fn add(encoder: &mut Encoder, status: &Status) {
    let state = &status.state;
    let is_router = state.role == Some(Role::Router);
    let role = if is_router { "mongos" } else { "mongod" };
    encoder
        .gauge("mongodb_up", "1 while the server answers and accepts our login.")
        .add(&[("cluster_role", role)], f64::from(state.up));
    if state.up {
        add_build(encoder, state);
    }
    if let Some(fields) = &status.fields {
        add_catalog(encoder, fields, is_router);
    }
    if let Some(usage) = status.host.usage().filter(|_| state.up) {
        add_host(encoder, &usage.fields, "");
        usage.disks.iter().for_each(|(disk, fields)| add_host(encoder, fields, disk));
    }
    for (name, value) in status.all_fields.iter().flat_map(|fields| fields.iter()) {
        if !FAMILIES.iter().any(|family| family.name == name) {
            encoder.gauge(name, "A serverStatus field.").with_topology().add(&[], *value);
        }
    }
}

fn add_build(encoder: &mut Encoder, state: &ServerState) {
    let build = &state.build;
    if let Some(version) = &state.version {
        let edition =
            build.enterprise.map_or("", |enterprise| if enterprise { "Enterprise" } else { "Community" });
        let vendor = if build.percona { "Percona" } else { "MongoDB" };
        let labels = [("edition", edition), ("mongodb", version), ("vendor", vendor)];
        encoder.gauge("mongodb_version_info", "The server's version.").add(&labels, 1.0);
    }
    if let Some(version) = &build.feature_compatibility {
        let mut rows =
            encoder.gauge("mongodb_fcv_feature_compatibility_version", "The feature compatibility version.");
        rows.add(&[("version", version)], version.parse().ok());
    }
}

fn add_catalog(encoder: &mut Encoder, fields: &FieldValues, is_router: bool) {
    for (family, slots) in
        FAMILIES.iter().zip(family_slots()).filter(|(family, _)| !family.name.starts_with(HOST_PREFIX))
    {
        let own_name = Some(family.name).filter(|name| !is_router || !name.starts_with("mongodb_mongod_"));
        let router_name = Some(family.name).filter(|name| is_router && !name.starts_with("mongodb_ss_"));
        let router_name =
            router_name.map(|name| name.replace("_mongod_", "_").replace("mongodb_", "mongodb_mongos_"));
        for name in own_name.into_iter().chain(router_name.as_deref()) {
            let rows = encoder.family(name, family.kind, family.help);
            let mut rows = if family.topology_labels { rows.with_topology() } else { rows };
            for (value, slot) in slots {
                rows.add(family.label().map(|label| (label, *value)).as_slice(), fields.get(*slot));
            }
        }
    }
}

/// Dashboards expect a disk in the name, not in a label.
fn add_host(encoder: &mut Encoder, fields: &FieldValues, disk: &str) {
    let families = FAMILIES.iter().zip(family_slots());
    for (family, slots) in families.filter(|(family, _)| family.name.starts_with(HOST_PREFIX)) {
        if let Some(value) = fields.get(slots[0].1) {
            let name = family.name.replace(DISK_IN_NAME, disk);
            encoder.family(&name, family.kind, family.help).with_topology().add(&[], value);
        }
    }
}
