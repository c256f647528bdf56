//! What leafwatch knew of a deployment survives its own restart.

use bson::rawdoc;

use super::*;

async fn is_paged(monitor: &Leafwatch, server: &str) {
    let is_down = |alert: &Value| {
        alert["rule"] == "server_down" && alert["server"] == server && alert["state"] == "firing"
    };
    monitor.api_until("alerts", |alerts| items(alerts).iter().any(is_down)).await;
}

#[tokio::test]
async fn a_set_is_watched_although_the_one_host_of_its_uri_is_down() {
    let options = [rawdoc! {}, rawdoc! { "priority": 0, "votes": 0 }, rawdoc! { "priority": 0, "votes": 0 }];
    let (mut set, data) =
        (ReplicaSet::start("8.0", "rs0", &options, &[]).await, tempfile::tempdir().unwrap());
    let (names, uri) = (Vec::from_iter(set.members.iter().map(Mongod::name)), set.members[1].uri());
    let start = async || Leafwatch::run(&mut leafwatch(&[&uri]), Some(data.path())).await;
    let mut monitor = start().await;
    for name in &names {
        monitor.server_until(name, |state| state["role"] == "primary" || state["role"] == "secondary").await;
    }
    let (primary, leaving) = (set.members[0].client().await, set.members[2].client().await);
    primary.prepare("orders").await;
    let count = async || leaving.run("shop", rawdoc! { "count": "orders" }).await.get_i32("n").ok();
    eventually("the document to replicate", count, |count| *count == Some(1)).await;
    leaving.slow_find("orders", 110).await;
    let has_find = |shapes: &Value| !on(shapes, "shop.orders", "find").is_empty();
    monitor.api_until("shapes", has_find).await;
    let whole = now();
    primary.admin(rawdoc! { "replSetReconfig": set.configuration(99, &options[..2]), "force": true }).await;
    monitor.api_until("servers", |servers| items(servers).len() == 2).await;
    monitor.process.terminate().await;

    set.members[1].process.kill();
    let monitor = start().await;
    assert_eq!(monitor.watching(&names[0]).await["role"], "primary");
    assert!(has_find(&monitor.api("shapes?set=rs0").await), "the removed member's");
    let then = monitor.api(&format!("servers?at={whole}")).await;
    let removed = items(&then).iter().find(|server| server["name"] == names[2]).unwrap();
    assert_eq!([&removed["role"], &removed["health"]], ["secondary", "up"]);
    assert_eq!(items(&removed["replication"]["members"]).len(), 3);

    set.members[0].process.kill();
    is_paged(&monitor, &names[0]).await;
}

#[tokio::test]
async fn a_shard_that_died_while_leafwatch_was_stopped_is_down() {
    let (one, data) = ([rawdoc! {}], tempfile::tempdir().unwrap());
    let (config, mut shard) = tokio::join!(
        ReplicaSet::start("6.0", "cfg", &one, &["--configsvr"]),
        ReplicaSet::start("6.0", "sh1", &one, &["--shardsvr"])
    );
    let router = Mongod::spawn("6.0", "mongos", &["--configdb", &config.address()]);
    router.client().await.admin(rawdoc! { "addShard": shard.address() }).await;
    let start = async || Leafwatch::run(&mut leafwatch(&[&router.uri()]), Some(data.path())).await;
    let (mut monitor, name) = (start().await, shard.members[0].name());
    let is_one_deployment = |servers: &Value| {
        let ids = Vec::from_iter(items(servers).iter().map(|server| server["deployment"].as_str()));
        ids.len() == 3 && ids.iter().all(|id| id.is_some() && *id == ids[0])
    };
    monitor.api_until("servers", is_one_deployment).await;
    monitor.process.terminate().await;

    shard.members[0].process.kill();
    let monitor = start().await;
    is_paged(&monitor, &name).await;
    let state = monitor.server_until(&name, |_| true).await;
    assert_eq!([&state["health"], &state["set"], &state["cluster_role"]], ["down", "sh1", "shard"]);
}
