//! The sinks: three flags, and `[[sinks]]` tables. No message here quotes an address or a key.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::Invalid;
use super::keys::TextOrTable;
use super::mistake::Origin;
use super::values::variable;
use super::values::{MAX_NAME_BYTES, is_name, servers};
use crate::model::alert::Severity;
use crate::output::deliver::{Destination, Mail, Sink};
use crate::system::settings_file::read_secret;

const MAX_SINKS: usize = 100;
const SLACK_API: &str = "https://slack.com/api";
const PAGERDUTY_API: &str = "https://events.pagerduty.com/v2/enqueue";
const ALERTMANAGER_PATH: &str = "/api/v2/alerts";
const ROUTING_KEY_CHARACTERS: usize = 32;

#[derive(Args, Clone)]
pub struct SinkFlags {
    /// POST each alert to this address, as JSON
    #[arg(long, env = "LEAFWATCH_WEBHOOK", value_name = "URL", hide_env_values = true)]
    webhook: Option<String>,

    /// Send alerts to this incoming webhook of Slack
    #[arg(long, env = "LEAFWATCH_SLACK", value_name = "URL", hide_env_values = true)]
    slack: Option<String>,

    /// Send alerts to this Alertmanager, such as http://127.0.0.1:9093
    #[arg(long, env = "LEAFWATCH_ALERTMANAGER", value_name = "URL", hide_env_values = true)]
    alertmanager: Option<String>,
}

impl std::fmt::Debug for SinkFlags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SinkFlags").finish_non_exhaustive()
    }
}

/// A string, `{ file = "..." }` or `{ env = "..." }`.
pub(super) type Secret = TextOrTable<SecretOrigin>;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum SecretOrigin {
    File(PathBuf),
    Env(String),
    #[serde(skip)]
    Text(String),
}

impl From<String> for SecretOrigin {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Secret {
    fn reveal(&self, key: &str, folder: &Path) -> Result<String, String> {
        let text = match &self.0 {
            SecretOrigin::Text(text) => text.clone(),
            SecretOrigin::File(path) => read_secret(&folder.join(path))?,
            SecretOrigin::Env(name) => {
                variable(name).ok_or(format!("the variable that `{key}` names is not set"))?
            }
        };
        // Spaces can be part of a password, but around an address or a key they come from pasting.
        Ok(if key == "password" { text } else { text.trim().to_owned() })
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SinkKind {
    Webhook,
    Slack,
    Alertmanager,
    Pagerduty,
    Email,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SinkTable {
    kind: SinkKind,
    name: Option<String>,
    severity: Option<Severity>,
    #[serde(default)]
    servers: Vec<String>,
    url: Option<Secret>,
    token: Option<Secret>,
    channel: Option<String>,
    routing_key: Option<Secret>,
    password: Option<Secret>,
    from: Option<String>,
    to: Option<Vec<String>>,
}

pub(super) type SinkTables = Vec<Spanned<SinkTable>>;

/// `webhook`, `slack` and `alertmanager` are the file's keys of those names, which the flags win over.
pub(super) fn resolve(
    flags: SinkFlags,
    [webhook, slack, alertmanager]: [&Option<Secret>; 3],
    tables: &SinkTables,
    origin: &Origin,
) -> Result<Vec<Sink>, Invalid> {
    let mut sinks = Vec::new();
    for (kind, name, flag, key) in [
        (SinkKind::Webhook, "webhook", flags.webhook, webhook),
        (SinkKind::Slack, "slack", flags.slack, slack),
        (SinkKind::Alertmanager, "alertmanager", flags.alertmanager, alertmanager),
    ] {
        if let Some(url) =
            flag.filter(|text| !text.is_empty()).map(|text| TextOrTable(text.into())).or(key.clone())
        {
            let sink = SinkTable::at(kind, url).sink(origin.folder());
            sinks.push(sink.map_err(|reason| Invalid(format!("cannot use the {name} address: {reason}")))?);
        }
    }
    for table in tables {
        let mistake = |reason| origin.invalid((table.span().start, reason));
        let sink = table.get_ref().sink(origin.folder()).map_err(mistake)?;
        if sinks.iter().any(|other| other.name == sink.name) {
            return Err(mistake(format!(
                "another sink is called {}: give this one its own `name`",
                sink.name
            )));
        }
        if sinks.len() == MAX_SINKS {
            return Err(mistake(format!("the limit is {MAX_SINKS} sinks")));
        }
        sinks.push(sink);
    }
    Ok(sinks)
}

impl SinkTable {
    fn at(kind: SinkKind, url: Secret) -> Self {
        let (name, channel, from, token, routing_key, password) = Default::default();
        Self {
            kind,
            url: Some(url),
            name,
            severity: None,
            servers: Vec::new(),
            token,
            channel,
            routing_key,
            password,
            from,
            to: None,
        }
    }

    fn sink(&self, folder: &Path) -> Result<Sink, String> {
        let destination = self.destination(folder)?;
        let keys = [
            (
                "token",
                self.token.is_some(),
                &[SinkKind::Webhook, SinkKind::Slack, SinkKind::Alertmanager][..],
            ),
            ("channel", self.channel.is_some(), &[SinkKind::Slack]),
            ("routing_key", self.routing_key.is_some(), &[SinkKind::Pagerduty]),
            ("password", self.password.is_some(), &[SinkKind::Email]),
            ("from", self.from.is_some(), &[SinkKind::Email]),
            ("to", self.to.is_some(), &[SinkKind::Email]),
        ];
        if let Some((key, ..)) =
            keys.iter().find(|(_, is_given, kinds)| *is_given && !kinds.contains(&self.kind))
        {
            return Err(format!("`{key}` does not apply to a sink of the kind {}", destination.kind()));
        }
        let name = self.name.as_deref().unwrap_or(destination.kind());
        if !is_name(name) {
            return Err(format!("a sink's name has up to {MAX_NAME_BYTES} letters, digits, `_` and `-`"));
        }
        let least = if self.kind == SinkKind::Pagerduty { Severity::Critical } else { Severity::Warning };
        Ok(Sink::new(name.to_owned(), self.severity.unwrap_or(least), servers(&self.servers), destination))
    }

    fn destination(&self, folder: &Path) -> Result<Destination, String> {
        let reveal = |key, secret: &Option<Secret>| {
            secret.as_ref().map(|secret| secret.reveal(key, folder)).transpose()
        };
        let missing = |key: &str| format!("this sink needs `{key}`");
        let (address, token) = (reveal("url", &self.url)?, reveal("token", &self.token)?);
        if token
            .as_ref()
            .is_some_and(|token| token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err("`token` must be one word of ASCII".to_owned());
        }
        let web = |default: Option<&str>| {
            let url = Url::parse(address.as_deref().or(default).ok_or_else(|| missing("url"))?).ok();
            url.filter(|url| ["http", "https"].contains(&url.scheme()))
                .ok_or("expected an address that starts with https:// or http://".to_owned())
        };
        Ok(match (self.kind, token, &self.channel) {
            (SinkKind::Webhook, token, _) => Destination::Webhook { url: web(None)?, token },
            (SinkKind::Slack, None, None) => Destination::SlackWebhook { url: web(None)? },
            (SinkKind::Slack, Some(token), Some(channel)) => {
                let url = web(Some(SLACK_API))?;
                if url.path().starts_with("/services/") {
                    return Err("give either an incoming webhook's `url`, or a bot's `token` and `channel`"
                        .to_owned());
                }
                Destination::SlackBot { url, token, channel: channel.clone() }
            }
            (SinkKind::Slack, ..) => return Err("a Slack bot needs both `token` and `channel`".to_owned()),
            (SinkKind::Alertmanager, token, _) => {
                let mut url = web(None)?;
                let base = url.path().trim_end_matches('/').trim_end_matches(ALERTMANAGER_PATH).to_owned();
                url.set_path(&(base + ALERTMANAGER_PATH));
                Destination::Alertmanager { url, token }
            }
            (SinkKind::Pagerduty, ..) => {
                let routing_key =
                    reveal("routing_key", &self.routing_key)?.ok_or_else(|| missing("routing_key"))?;
                if routing_key.len() != ROUTING_KEY_CHARACTERS {
                    return Err(format!(
                        "`routing_key` must be an integration key of {ROUTING_KEY_CHARACTERS} characters"
                    ));
                }
                Destination::PagerDuty { url: web(Some(PAGERDUTY_API))?, routing_key }
            }
            (SinkKind::Email, ..) => {
                let url = Url::parse(address.as_deref().ok_or_else(|| missing("url"))?);
                let url = url.map_err(|_| "`url` must be like smtp://user@host:587")?;
                let (from, to) = (
                    self.from.as_ref().ok_or_else(|| missing("from"))?,
                    self.to.as_deref().unwrap_or_default(),
                );
                Destination::Email(Box::new(Mail::new(&url, reveal("password", &self.password)?, from, to)?))
            }
        })
    }
}
