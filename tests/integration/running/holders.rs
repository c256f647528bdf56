//! With several transactions open, the printed command ends the blockage and no innocent work.

use bson::rawdoc;
use serde_json::{Value, json};

use super::waits::as_command;
use super::{Scene, update_by_id};
use crate::support::*;

async fn begin(scene: &Scene, application: &str, collection: &str, id: i32) -> Transaction {
    Transaction::begin(&scene.set.members[0].uri_as("root:root@"), application, collection, id).await
}

/// An index build waits for whoever has written to the orders, and an update waits behind it. Runs the remedy.
async fn block_and_fix(scene: &Scene, field: &str) -> Value {
    let key = bson::RawDocumentBuf::try_from(&bson::doc! { field: 1 }).unwrap();
    let index = rawdoc! { "createIndexes": "orders", "indexes": [{ "key": key, "name": field }] };
    let build = scene.launch("builder", index).await;
    scene.until(|sample| sample["counts"]["lock"] == 1).await;
    let update = scene.launch("till", update_by_id(1)).await;
    let sample = scene.until(|sample| sample["blockages"][0]["waiting"] == 2).await;
    assert!(!sample.to_string().contains("CANARY"));
    let blockage = sample["blockages"][0].clone();
    assert!(!blockage.to_string().contains("bystander"), "{blockage:#}");
    let remedy = &blockage["remedy"];
    match remedy["waiter"] {
        Value::Null => _ = scene.root.admin(as_command(remedy["command"].as_str().unwrap())).await,
        _ => scene.kill(&json!({ "kill_command": remedy["command"] })).await,
    }
    update.await.unwrap();
    build.await.unwrap();
    scene.until(|sample| sample["blockages"] == json!([])).await;
    blockage
}

pub async fn bystanders_survive(scene: &Scene) {
    scene.root.prepare("users").await;
    let bystander = begin(scene, "bystander", "users", 1).await;

    let culprit = begin(scene, "culprit", "orders", 801).await;
    let root = block_and_fix(scene, "a").await["root"].take();
    assert_eq!((&root["operation"]["application"], &root["likely"]), (&json!("culprit"), &json!(false)));
    assert!(culprit.commit().await.is_err());

    // Ending one of two holders would fix nothing.
    let (first, second) =
        (begin(scene, "first", "orders", 802).await, begin(scene, "second", "orders", 803).await);
    let blockage = block_and_fix(scene, "b").await;
    assert!(blockage["remedy"]["waiter"].as_str().unwrap().contains("from builder"), "{blockage:#}");
    assert!(blockage["root"]["rivals"][0].as_str().unwrap().contains("from second"), "{blockage:#}");

    // Either could have written the document.
    let insert = scene.launch("till", rawdoc! { "insert": "orders", "documents": [{ "_id": 803 }] }).await;
    let blockage =
        scene.until(|sample| sample["blockages"][0]["root"].is_object()).await["blockages"][0].take();
    assert_eq!((&blockage["root"]["likely"], &blockage["remedy"]), (&json!(true), &Value::Null));
    assert_eq!(items(&blockage["root"]["rivals"]).len(), 1, "{blockage:#}");
    first.commit().await.unwrap();
    let sample = scene.until(|sample| sample["blockages"][0]["remedy"].is_object()).await;
    scene.root.admin(as_command(sample["blockages"][0]["remedy"]["command"].as_str().unwrap())).await;
    insert.await.unwrap();
    assert!(second.commit().await.is_err());

    bystander.commit().await.unwrap();
}
