//! Slack: the message, which an incoming webhook takes as it is, and the Web API, which can add the chart.

use serde_json::{Value, json};
use url::Url;

use super::failure::Failure;
use super::post::{self, Client};
use crate::model::alert::Alert;
use crate::model::text::printable;

/// Further alerts of one message get a headline and a link. A message has 50 blocks at most.
const IN_FULL: usize = 5;
const SECTION_CHARACTERS: usize = 3000;
const HEADLINE_CHARACTERS: usize = 300;
/// Slack documents no limit for all blocks together, but refuses them from about 13,000 characters.
const MESSAGE_BYTES: usize = 12_000;
/// Errors that are about the message itself.
const REFUSALS: [&str; 5] =
    ["invalid_arguments", "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"];

/// Escapes what could mention a channel or make a link, and cuts between escapes.
fn escaped(text: &str, limit: usize) -> String {
    let (mut result, mut room) = (String::new(), limit - 1);
    for character in text.chars() {
        let mut buffer = [0; 4];
        let piece = match character {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            other => other.encode_utf8(&mut buffer),
        };
        match room.checked_sub(piece.encode_utf16().count()) {
            Some(left) => room = left,
            None => return result + "…",
        }
        result += piece;
    }
    result
}

fn title(alert: &Alert) -> String {
    escaped(&format!("{}  {}", alert.label(), printable(&alert.headline)), HEADLINE_CHARACTERS)
}

fn plain(text: String) -> Value {
    json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } })
}

fn marked(text: String) -> Value {
    json!({ "type": "mrkdwn", "text": text, "verbatim": true })
}

/// A command that was cut must not be pasted, so one that is too long stays on the page.
fn fix(command: &str) -> Value {
    // A backtick can only be inside a quoted name, where this escape means the same.
    let command = escaped(&printable(command).replace('`', "\\u0060"), SECTION_CHARACTERS - 6);
    if command.ends_with('…') {
        return plain("The command that fixes it is too long for Slack. It is on the page.".to_owned());
    }
    json!({ "type": "section", "text": marked(format!("```{command}```")) })
}

/// A short one is for one alert: its headline and its link, with no blocks.
pub(super) fn message(alerts: &[&Alert], is_short: bool) -> Value {
    if is_short {
        let text = format!("{}\n{}", title(alerts[0]), escaped(&alerts[0].link, SECTION_CHARACTERS));
        return json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false });
    }
    let mut fuller = (1..=IN_FULL).rev().map(|in_full| with_blocks(alerts, in_full));
    fuller
        .find(|message| message.to_string().len() <= MESSAGE_BYTES)
        .unwrap_or_else(|| with_blocks(alerts, 1))
}

fn with_blocks(alerts: &[&Alert], in_full: usize) -> Value {
    let mut blocks = Vec::new();
    for (index, alert) in alerts.iter().enumerate() {
        let mut text = title(alert);
        if index < in_full {
            let lines: Vec<_> = alert.lines.iter().map(|line| printable(line)).collect();
            text.extend(["\n", &escaped(&lines.join("\n"), SECTION_CHARACTERS - HEADLINE_CHARACTERS - 1)]);
        }
        blocks.push(plain(text));
        blocks.extend(alert.fix.as_deref().filter(|_| index < in_full).map(fix));
        let links = [(&alert.link, "Open this moment"), (&alert.chart_url, "Chart")];
        let links = links
            .iter()
            .filter(|(url, _)| !url.is_empty())
            .map(|(url, label)| marked(format!("<{}|{label}>", escaped(url, SECTION_CHARACTERS - 50))));
        blocks.push(json!({ "type": "context", "elements": links.collect::<Vec<_>>() }));
    }
    let more = if alerts.len() > 1 { format!(" (and {} more)", alerts.len() - 1) } else { String::new() };
    // `text` is what a notification shows.
    json!({ "text": title(alerts[0]) + &more, "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false })
}

pub(super) struct Bot<'a> {
    pub client: &'a Client,
    pub url: &'a Url,
    pub token: &'a str,
}

impl Bot<'_> {
    /// The chart follows in the message's thread. Without it, the message has still arrived.
    pub async fn send(
        &self,
        channel: &str,
        mut message: Value,
        chart: impl Future<Output = anyhow::Result<Vec<u8>>>,
    ) -> Result<(), Failure> {
        message["channel"] = channel.into();
        let posted = answer(self.call("chat.postMessage").json(&message)).await?;
        let uploaded = match chart.await {
            Ok(png) => self.upload(png, &posted).await.map_err(|failure| failure.reason),
            Err(error) => Err(error.to_string()),
        };
        if let Err(reason) = uploaded {
            tracing::warn!("an alert reached Slack without its chart: {reason}");
        }
        Ok(())
    }

    async fn upload(&self, png: Vec<u8>, posted: &Value) -> Result<(), Failure> {
        let file = [("filename", "chart.png".to_owned()), ("length", png.len().to_string())];
        let place = answer(self.call("files.getUploadURLExternal").form(&file)).await?;
        post::send(self.client.post(place["upload_url"].as_str().unwrap_or_default()).body(png)).await?;
        // The answer has the channel's id, which an upload needs even where the config gives its name.
        let files = json!([{ "id": place["file_id"], "title": "The minutes around the alert" }]);
        let share = json!({ "files": files, "channel_id": posted["channel"], "thread_ts": posted["ts"] });
        answer(self.call("files.completeUploadExternal").json(&share)).await.map(drop)
    }

    fn call(&self, method: &str) -> reqwest::RequestBuilder {
        self.client
            .post(format!("{}/{method}", self.url.as_str().trim_end_matches('/')))
            .bearer_auth(self.token)
    }
}

/// The Web API says no with a 200 and `"ok": false`.
async fn answer(request: reqwest::RequestBuilder) -> Result<Value, Failure> {
    let answer: Value = serde_json::from_slice(&post::send(request).await?).unwrap_or_default();
    if answer["ok"] == true {
        return Ok(answer);
    }
    let code =
        answer["error"].as_str().filter(|code| post::is_code(code)).unwrap_or("in a way that Slack does not");
    let reason = format!("it answered {code}");
    Err(if REFUSALS.contains(&code) { Failure::refused(reason) } else { Failure::passing(reason) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_alerts_share_a_message_that_slack_takes() {
        let alert = Alert { lines: vec!["x".repeat(2500)], fix: Some("y".repeat(2000)), ..Alert::default() };
        let sent = message(&[&alert; 5], false).to_string();
        assert_eq!((sent.matches("PENDING").count(), sent.matches("```").count()), (6, 4));
        assert!(sent.len() <= MESSAGE_BYTES);
    }
}
