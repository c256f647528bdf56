//! The `mongodb_*` series that come from serverStatus.

use super::sheet::Sheet;
use crate::hub::Status;
use crate::model::server::{Role, ServerState};
use crate::status::catalog::FAMILIES;
use crate::status::{FieldValues, family_slots};

pub(super) fn add(sheet: &mut Sheet, status: &Status) {
    let state = &status.state;
    let is_router = state.role == Some(Role::Router);
    let role = if is_router { "mongos" } else { "mongod" };
    sheet
        .gauge("mongodb_up", "1 while the server answers and accepts our login.")
        .add(&[("cluster_role", role)], f64::from(state.up));
    if state.up {
        add_build(sheet, state);
    }
    if let Some(fields) = &status.fields {
        add_catalog(sheet, fields, is_router);
    }
    for (name, value) in status.all_fields.iter().flat_map(|fields| fields.iter()) {
        if !FAMILIES.iter().any(|family| family.name == name) {
            sheet.gauge(name, "A serverStatus field.").with_topology().add(&[], *value);
        }
    }
}

fn add_build(sheet: &mut Sheet, state: &ServerState) {
    let build = &state.build;
    if let Some(version) = &state.version {
        let edition =
            build.enterprise.map_or("", |enterprise| if enterprise { "Enterprise" } else { "Community" });
        let vendor = if build.percona { "Percona" } else { "MongoDB" };
        let labels = [("edition", edition), ("mongodb", version), ("vendor", vendor)];
        sheet.gauge("mongodb_version_info", "The server's version.").add(&labels, 1.0);
    }
    if let Some(version) = &build.feature_compatibility {
        let mut rows =
            sheet.gauge("mongodb_fcv_feature_compatibility_version", "The feature compatibility version.");
        rows.add(&[("version", version)], version.parse().ok());
    }
}

fn add_catalog(sheet: &mut Sheet, fields: &FieldValues, is_router: bool) {
    for (family, slots) in FAMILIES.iter().zip(family_slots()) {
        let own_name = Some(family.name).filter(|name| !is_router || !name.starts_with("mongodb_mongod_"));
        let router_name = Some(family.name).filter(|name| is_router && !name.starts_with("mongodb_ss_"));
        let router_name =
            router_name.map(|name| name.replace("_mongod_", "_").replace("mongodb_", "mongodb_mongos_"));
        for name in own_name.into_iter().chain(router_name.as_deref()) {
            let rows = sheet.family(name, family.kind, family.help);
            let mut rows = if family.topology_labels { rows.with_topology() } else { rows };
            for (value, slot) in slots {
                rows.add(family.label().map(|label| (label, *value)).as_slice(), fields.get(*slot));
            }
        }
    }
}
