//! Writes that wait for an fsync-locked secondary.

use bson::raw::cstr;
use bson::rawdoc;
use serde_json::json;

use super::{Scene, from, update_by_id, without_numbers};
use crate::support::*;

async fn stalled_majority(version: &'static str) {
    let scene = Scene::start(version, 2).await;
    scene.monitor.server_until(&scene.set.members[1].name(), |member| member["role"] == "secondary").await;
    let secondary = Client::connect(&scene.set.members[1].uri_as("root:root@"), "backup").await;
    secondary.admin(rawdoc! { "fsync": 1, "lock": true }).await;
    let writes = [update_by_id(1), rawdoc! { "insert": "orders", "documents": [{}] }].map(|mut write| {
        write.append(cstr!("writeConcern"), rawdoc! { "w": 2 });
        write
    });
    let checkout = scene.launch_together("checkout", writes.into()).await;

    let both_waited = |sample: &serde_json::Value| {
        from(sample, "checkout").iter().filter(|write| write["waiting_ms"].as_u64() > Some(1000)).count() == 2
    };
    let sample = scene.until(both_waited).await;
    let blockage = &sample["blockages"][0];
    assert_eq!(
        (&blockage["kind"], &blockage["waiting"], &blockage["root"]),
        (&json!("write_concern"), &json!(2), &json!(null))
    );
    assert_eq!(
        without_numbers(&blockage["headline"]),
        "writes to shop.orders waiting for replication for N s. Not an index problem."
    );
    assert!(from(&sample, "checkout").iter().all(|write| write["running_ms"].as_u64() > Some(1000)));

    let locked =
        scene.member_until(1, |sample| sample["blockages"][0]["blocked_ms"].as_u64() >= Some(1000)).await;
    assert_eq!(locked["blockages"][0]["kind"], "fsync_lock");
    assert_eq!(without_numbers(&locked["blockages"][0]["headline"]), "fsync-locked for at least N s.");
    assert_eq!(locked["blockages"][0]["root"]["operation"]["kill_command"], "db.fsyncUnlock()");

    // The lag that flow control needs takes many seconds to build, so the server is told to act on it now.
    let throttle = |mode: &str| rawdoc! { "configureFailPoint": "flowControlTicketOverride", "mode": mode, "data": { "numTickets": 1 } };
    scene.root.admin(throttle("alwaysOn")).await;
    let insert = rawdoc! { "insert": "orders", "documents": [{}], "writeConcern": { "w": 1 } };
    let import = async || {
        let inserts = scene.launch_together("import", vec![insert.clone(); 6]).await;
        let sample =
            scene.until(|sample| inserts.is_finished() || items(&sample["blockages"]).len() == 2).await;
        sample["blockages"][1]["kind"].clone()
    };
    eventually("flow control", import, |kind| kind == "flow_control").await;
    scene.root.admin(throttle("off")).await;

    secondary.admin(rawdoc! { "fsyncUnlock": 1 }).await;
    checkout.await.unwrap();
    for member in [0, 1] {
        scene.member_until(member, |sample| sample["blockages"] == json!([])).await;
    }
}

#[tokio::test]
async fn on_4_2() {
    stalled_majority("4.2").await;
}

#[tokio::test]
async fn on_8_0() {
    stalled_majority("8.0").await;
}
