//! Two instances that watch the same server, for redundancy.

use super::configured;
use super::services::Alertmanager;
use crate::support::*;

#[tokio::test]
async fn alertmanager_makes_one_alert_of_a_redundant_pairs_two() {
    let (server, alertmanager) = tokio::join!(Mongod::start("6.0", &[]), Alertmanager::start());
    let client = server.client().await;
    client.prepare("orders").await;
    let mut pair = Vec::new();
    for _ in 0..2 {
        let (mut command, _file) = configured(&[&server.uri(), "--alertmanager", &alertmanager.url], "");
        let monitor = pair.push_mut(Leafwatch::run(&mut command, None).await);
        monitor.watching(&server.name()).await;
    }
    client.slow_find("orders", 400).await;

    for monitor in &pair {
        let sent = async || monitor.metrics().await.sum("leafwatch_sink_messages_total", &[]);
        eventually("its post", sent, |count| *count >= Some(1.0)).await;
    }
    alertmanager.notified("firing", "warning").await;
    let active = alertmanager.active().await;
    let about_the_find = items(&active).iter().filter(|alert| {
        alert["labels"]["mongodb_namespace"] == "shop.orders" && alert.to_string().contains("$where")
    });
    assert_eq!(about_the_find.count(), 1, "{active:#}");
}
