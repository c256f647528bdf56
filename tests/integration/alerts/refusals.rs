//! Messages and recipients that a sink refuses.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::delivery::{Scene, sink};
use super::stand_ins::*;
use super::*;

/// The sink of each message that an alert says was not delivered, and whether it was dropped.
fn undelivered(alert: &Value) -> BTreeSet<(&str, bool)> {
    items(&alert["undelivered"]).iter().map(|note| (text(&note["sink"]), note["dropped"] == true)).collect()
}

async fn alert_until(monitor: &Leafwatch, namespace: &str, expected: &[(&str, bool)]) -> Value {
    let pick = |all: &Value| items(all).iter().find(|alert| alert["namespace"] == namespace).cloned();
    let fits = |alert: Value| undelivered(&alert).iter().eq(expected);
    pick(&monitor.api_until("alerts", |all| pick(all).is_some_and(fits)).await).unwrap()
}

#[tokio::test]
async fn a_refused_message_is_shortened_or_kept_and_a_drop_shows_on_its_alert() {
    let (scene, is_fixed) = (Scene::new().await, Arc::new(AtomicBool::new(false)));
    let is_poison = |request: &Received| request.json.to_string().contains("poison");
    let slack = Receiver::answering(|request, _| match request.json["blocks"].is_array() {
        true => Json(json!({ "ok": false, "error": "msg_blocks_too_long" })).into_response(),
        false => Json(json!({ "ok": true })).into_response(),
    })
    .await;
    let fixed = is_fixed.clone();
    let paging = Receiver::answering(move |request, _| {
        let is_taken = fixed.load(Ordering::SeqCst) || !is_poison(request);
        if is_taken { StatusCode::ACCEPTED } else { StatusCode::BAD_REQUEST }.into_response()
    })
    .await;
    let webhook = Receiver::answering(move |request, _| {
        if is_poison(request) { StatusCode::BAD_REQUEST } else { StatusCode::OK }.into_response()
    })
    .await;
    let config = format!(
        "webhook = '{}'\n{}{}severity = 'warning'\n",
        webhook.url,
        slack_bot_table(&slack),
        pagerduty_table(&paging)
    );
    let mut monitor = scene.watch(&config).await;
    scene.scan("shop.poison", 50, 1);
    scene.scan("shop.fine", 50, 1);
    for namespace in ["shop.poison", "shop.fine"] {
        let is_short =
            |json: &Value| json["blocks"].is_null() && json["text"].to_string().contains(namespace);
        slack.until("a short message", |request| is_short(&request.json)).await;
    }
    paging.until("the other alert", |request| request.json["payload"]["component"] == "shop.fine").await;
    webhook.until("the other alert", |request| request.json["alerts"][0]["namespace"] == "shop.fine").await;
    let both = [("pagerduty", false), ("webhook", true)];
    let alert = alert_until(&monitor, "shop.poison", &both).await;
    alert_until(&monitor, "shop.fine", &[]).await;

    monitor.process.terminate().await;
    let mut monitor = scene.watch(&config).await;
    alert_until(&monitor, "shop.poison", &both).await;
    is_fixed.store(true, Ordering::SeqCst);
    paging.until("the kept alert", is_poison).await;
    alert_until(&monitor, "shop.poison", &[("webhook", true)]).await;

    // The resolution is dropped too, and after a restart the alert is only in the store.
    monitor.process.terminate().await;
    let mut monitor = scene.watch(&(config.clone() + "[rules.slow_query]\nclear_after = '1s'")).await;
    monitor.api_until("delivery", |now| sink(now, "webhook")["dropped"] == 1).await;
    monitor.process.terminate().await;
    let past = scene.watch(&config).await.api(&format!("alerts/{}", text(&alert["id"]))).await;
    let notes: Vec<_> =
        items(&past["undelivered"]).iter().map(|note| json!([note["state"], note["reason"]])).collect();
    let reason = "it answered 400 Bad Request";
    assert_eq!(notes, [json!(["firing", reason]), json!(["resolved", reason])]);
}

/// For a real SMTP server: `gone` is unknown, and `full` is put off until a file exists.
const HANDLER: &str = r#"
import os
class Choosy:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 5.1.1 no such user"
        if address.startswith("full") and not os.path.exists("fixed"):
            return "452 4.2.2 mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"
    async def handle_DATA(self, server, session, envelope):
        with open("delivered", "a") as file:
            file.writelines(address + "\n" for address in envelope.rcpt_tos)
        return "250 OK"
"#;

#[tokio::test]
async fn a_recipient_who_is_refused_keeps_no_other_from_their_mail() {
    let (scene, folder, port) = (Scene::new().await, tempfile::tempdir().unwrap(), free_port());
    std::fs::write(folder.path().join("choosy.py"), HANDLER).unwrap();
    let mut command = Command::new("aiosmtpd");
    command.args(["--nosetuid", "--listen", &format!("127.0.0.1:{port}"), "--class", "choosy.Choosy"]);
    let _server = Process::spawn(command.current_dir(&folder).env("PYTHONPATH", folder.path()));
    let config = format!(
        "[[sinks]]\nkind = 'email'\nurl = 'smtp://127.0.0.1:{port}'\nfrom = 'lw@example.com'\n\
         to = ['gone@example.com', 'full@example.com', 'dba@example.com']\n"
    );
    let delivered = || {
        let all = std::fs::read_to_string(folder.path().join("delivered")).unwrap_or_default();
        ["dba", "full"].map(|name| all.matches(name).count())
    };
    let mut monitor = scene.watch(&config).await;
    for namespace in ["shop.first", "shop.second"] {
        scene.scan(namespace, 50, 1);
        let alert = alert_until(&monitor, namespace, &[("email", false), ("email", true)]).await;
        assert_says(&alert["undelivered"].to_string(), &["for gone@example.com", "for full@example.com"]);
    }
    assert_eq!(delivered(), [2, 0]);

    monitor.process.terminate().await;
    std::fs::write(folder.path().join("fixed"), "").unwrap();
    let monitor = scene.watch(&config).await;
    for namespace in ["shop.first", "shop.second"] {
        alert_until(&monitor, namespace, &[("email", true)]).await;
    }
    let [dba, full] = delivered();
    assert!(dba == 2 && full > 0, "{dba} and {full} messages");
}
