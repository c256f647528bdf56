//! The main job: collect, serve, and print alerts.

use std::io::Write;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Context;
use tokio::sync::broadcast::{self, error::RecvError};

use super::running::{log_to_stderr, with_fleet};
use crate::config::{self, TokenSource, WatchFlags};
use crate::http::{self, App, Gate, PublicUrl, Token};
use crate::model::alert::{Alert, AlertState};
use crate::model::text::printable;
use crate::store::Store;

pub(super) fn run(flags: WatchFlags) -> anyhow::Result<ExitCode> {
    let config = config::Watch::resolve(flags)?;
    let token = config::token(&config)?;
    let listener = std::net::TcpListener::bind(config.listen)
        .with_context(|| format!("cannot listen on {} (--listen chooses another address)", config.listen))?;
    listener.set_nonblocking(true)?;
    log_to_stderr(tracing::Level::INFO);
    let store = Store::open(
        config.data_dir.as_deref().context("this platform names no data folder: give --data-dir")?,
    )?;
    greet(listener.local_addr()?, config.public_url.as_ref(), token.as_ref());

    let gate = Gate {
        token: token.map(|(secret, _)| Token::new(&secret)),
        public_url: config.public_url,
        on_loopback: config.listen.ip().is_loopback(),
    };
    with_fleet(config.fleet, Some(store.clone()), async |hub| {
        let alerts = hub.alert_changes();
        std::thread::spawn(move || print_alerts(alerts));
        http::serve(tokio::net::TcpListener::from_std(listener)?, App::new(hub, gate, config.export)).await?;
        Ok(ExitCode::SUCCESS)
    })
}

fn greet(mut bound: SocketAddr, public_url: Option<&PublicUrl>, token: Option<&(String, TokenSource)>) {
    if bound.ip().is_unspecified() {
        bound.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    let local = format!("http://{bound}/");
    eprintln!("leafwatch is at {local}");
    let address = public_url.map_or(local.as_str(), PublicUrl::as_str);
    match token {
        // Only once: after that the token would be in the service's log at every start.
        Some((secret, TokenSource::NewFile(path))) => {
            eprintln!("Log in at {address}login?token={secret}\nThe token is kept in {}", path.display());
        }
        Some((_, TokenSource::File(path))) => {
            eprintln!("Log in at {address}login with the token in {}", path.display())
        }
        Some((_, TokenSource::Variable)) => eprintln!("Log in at {address}login with LEAFWATCH_TOKEN"),
        None => {}
    }
}

/// On its own thread, since standard output can block.
fn print_alerts(mut alerts: broadcast::Receiver<Alert>) -> std::io::Result<()> {
    loop {
        match alerts.blocking_recv() {
            Ok(alert) => {
                let label = if alert.state == AlertState::Resolved { "RESOLVED" } else { "WARNING" };
                let time = jiff::Timestamp::from_millisecond(alert.resolved.unwrap_or(alert.started))
                    .unwrap_or_default();
                writeln!(
                    std::io::stdout(),
                    "{time:.0} {label} {} {}",
                    printable(&alert.server),
                    printable(&alert.summary)
                )?;
            }
            Err(RecvError::Lagged(count)) => {
                tracing::warn!("standard output fell behind, and {count} alert lines were left out")
            }
            Err(RecvError::Closed) => return Ok(()),
        }
    }
}
