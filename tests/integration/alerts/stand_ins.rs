//! Slack and PagerDuty as their documentation describes them. What breaks a rule gets the service's refusal.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::*;

pub const SLACK_HOOK: &str = "/services/T0/B0/SECRET";
pub const SLACK_TOKEN: &str = "xoxb-SECRET";
pub const ROUTING_KEY: &str = "SECRET78901234567890123456789012";

fn fits(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

/// `&`, `<` and `>` are control characters, and here only a link may use them.
fn is_escaped(text: &Value) -> bool {
    let text = text.as_str().unwrap_or_default();
    let link = text.strip_prefix("<http").and_then(|rest| rest.strip_suffix('>'));
    !["&amp;", "&lt;", "&gt;"]
        .iter()
        .fold(link.unwrap_or(text).to_owned(), |text, entity| text.replace(entity, ""))
        .contains(['&', '<', '>'])
}

fn is_slack_message(message: &Value) -> bool {
    let is_text = |object: &Value| {
        ["plain_text", "mrkdwn"].iter().any(|kind| object["type"] == *kind)
            && fits(&object["text"], 3000)
            && is_escaped(&object["text"])
    };
    let is_block = |block: &Value| match block["type"].as_str() {
        Some("section") => is_text(&block["text"]),
        Some("context") => {
            (1..=10).contains(&items(&block["elements"]).len())
                && items(&block["elements"]).iter().all(is_text)
        }
        _ => false,
    };
    let blocks = items(&message["blocks"]);
    fits(&message["text"], 4000)
        && is_escaped(&message["text"])
        && blocks.len() <= 50
        && blocks.iter().all(is_block)
}

fn slack_answer(request: &Received, earlier: &[Received]) -> Response {
    let is_post = |request: &&Received| request.json["blocks"].is_array();
    let is_recent = |last: &Received| request.time - last.time < Duration::from_secs(1);
    if is_post(&request) && earlier.iter().rfind(is_post).is_some_and(is_recent) {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], "rate_limited").into_response();
    }
    let Received { path, headers, json, body, .. } = request;
    // Slack itself gives these a 200. A status lets the test see that something was refused.
    let refuse =
        |error: &str| (StatusCode::BAD_REQUEST, Json(json!({ "ok": false, "error": error }))).into_response();
    let form: Vec<_> = url::form_urlencoded::parse(body).collect();
    let field = |name: &str| form.iter().find(|(key, _)| key == name).map(|(_, value)| value.to_string());
    match path.as_str() {
        SLACK_HOOK if is_slack_message(json) => "ok".into_response(),
        SLACK_HOOK => (StatusCode::BAD_REQUEST, "invalid_payload").into_response(),
        upload if upload == format!("/upload/{}", body.len()) => "OK".into_response(),
        other if !other.starts_with("/api/") => (StatusCode::NOT_FOUND, "no_service").into_response(),
        _ if headers.get("authorization").is_none_or(|given| *given != format!("Bearer {SLACK_TOKEN}")) => {
            Json(json!({ "ok": false, "error": "invalid_auth" })).into_response()
        }
        "/api/chat.postMessage" if json["channel"] == "#databases" && is_slack_message(json) => {
            Json(json!({ "ok": true, "channel": "C01", "ts": "17.01" })).into_response()
        }
        "/api/files.getUploadURLExternal" if field("filename").and(field("length")).is_some() => {
            let url =
                format!("http://{}/upload/{}", headers["host"].to_str().unwrap(), field("length").unwrap());
            Json(json!({ "ok": true, "upload_url": url, "file_id": "F01" })).into_response()
        }
        "/api/files.completeUploadExternal"
            if json["files"][0]["id"] == "F01" && json["channel_id"] == "C01" =>
        {
            Json(json!({ "ok": true })).into_response()
        }
        _ => refuse("invalid_arguments"),
    }
}

pub async fn slack() -> Receiver {
    Receiver::answering(slack_answer).await
}

pub async fn pagerduty() -> Receiver {
    Receiver::answering(|Received { path, json, body, time, .. }, earlier| {
        if earlier.iter().filter(|request| *time - request.time < Duration::from_mins(1)).count() >= 120 {
            return StatusCode::TOO_MANY_REQUESTS.into_response();
        }
        let payload = &json["payload"];
        let is_trigger = || {
            json["event_action"] == "trigger"
                && fits(&payload["summary"], 1024)
                && fits(&payload["source"], usize::MAX)
                && ["critical", "error", "warning", "info"].iter().any(|name| payload["severity"] == *name)
                && payload["timestamp"].as_str().is_none_or(|time| time.parse::<jiff::Timestamp>().is_ok())
                && items(&json["links"]).iter().all(|link| fits(&link["href"], usize::MAX))
        };
        let is_valid = path == "/v2/enqueue"
            && body.len() <= 512_000
            && json["routing_key"] == ROUTING_KEY
            && fits(&json["dedup_key"], 255)
            && (json["event_action"] == "resolve" || is_trigger());
        if is_valid { StatusCode::ACCEPTED } else { StatusCode::BAD_REQUEST }.into_response()
    })
    .await
}

pub fn slack_bot_table(slack: &Receiver) -> String {
    format!(
        "[[sinks]]\nkind = 'slack'\nname = 'bot'\nurl = '{}/api'\ntoken = '{SLACK_TOKEN}'\nchannel = '#databases'\n",
        slack.url
    )
}

pub fn pagerduty_table(pagerduty: &Receiver) -> String {
    format!(
        "[[sinks]]\nkind = 'pagerduty'\nurl = '{}/v2/enqueue'\nrouting_key = '{ROUTING_KEY}'\n",
        pagerduty.url
    )
}

#[track_caller]
pub fn assert_refused_nothing(service: &Receiver) {
    let refused: Vec<_> = service.all().into_iter().filter(|request| request.status >= 300).collect();
    assert!(refused.is_empty(), "{refused:#?}");
}
