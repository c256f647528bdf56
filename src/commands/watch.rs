//! The main job: collect, serve, and print alerts.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use tokio::sync::broadcast::{self, error::RecvError};

use super::console;
use super::reload::{Fixed, Reload};
use super::running::with_fleet;
use crate::config::{self, TokenSource, Tokens, WatchFlags};
use crate::hub::now;
use crate::model::alert::Alert;
use crate::model::text::printable;
use crate::output::deliver::Dispatcher;
use crate::output::http::{self, App};
use crate::store::Store;

const ACCEPT_QUEUE: i32 = 4096;

pub(super) fn run(flags: WatchFlags) -> anyhow::Result<ExitCode> {
    console::log("leafwatch", tracing::Level::INFO);
    let config = config::Watch::resolve(flags.clone())?;
    if flags.check {
        return Ok(ExitCode::SUCCESS);
    }
    let listener = std::net::TcpListener::bind(config.listen)
        .with_context(|| format!("cannot listen on {} (--listen chooses another address)", config.listen))?;
    listener.set_nonblocking(true)?;
    // The standard library's queue of 128 overflows when every viewer reconnects at once.
    socket2::SockRef::from(&listener).listen(ACCEPT_QUEUE)?;
    let store = Store::open(&config.data_dir)?;
    let tokens = config::tokens(&config)?;
    let gate = config::gate(&config, tokens.as_ref());
    let local = config::local_address(listener.local_addr()?, gate.tls.is_some());
    let address = gate.public_url.as_ref().map_or(local.as_str(), |url| url.as_str()).to_owned();
    greet(&local, &address, tokens.as_ref());

    let fixed = Fixed::of(&config);
    with_fleet(config.fleet, Some((store.clone(), config.retention)), async |hub, wanted| {
        let alerts = hub.alert_changes();
        std::thread::spawn(move || print_alerts(alerts));
        let dispatcher = Dispatcher::start(hub.clone(), store.clone(), config.alerts, address).await?;
        let app = Arc::new(App::new(hub.clone(), dispatcher.clone(), gate, config.export));
        let reloading =
            Reload { flags, fixed, hub, wanted, app: app.clone(), dispatcher: dispatcher.clone() }
                .on_hangup()?;
        let rounds = tokio::spawn(async move { dispatcher.run().await });
        tokio::select! {
            never = http::serve(tokio::net::TcpListener::from_std(listener)?, app) => match never {},
            never = reloading => match never {},
            never = rounds => match never? {},
        }
    })
}

fn greet(local: &str, address: &str, tokens: Option<&Tokens>) {
    console::say(&format!("leafwatch is at {local}"));
    let Some(Tokens { full, scrape }) = tokens else { return };
    let how = match &full.source {
        // Only once: after that the token would be in the service's log at every start.
        TokenSource::NewFile(path) => {
            format!("?token={}\nThe token is kept in {}", full.value, path.display())
        }
        TokenSource::File(path) => format!(" with the token in {}", path.display()),
        TokenSource::Variable => " with LEAFWATCH_TOKEN".to_owned(),
    };
    console::say_with_secret(&format!("Log in at {address}login{how}"));
    if let TokenSource::NewFile(path) | TokenSource::File(path) = &scrape.source {
        let path = path.display();
        console::say(&format!("Prometheus can use the token in {path}, which is good for scraping only"));
    }
}

/// On its own thread, since standard output can block.
fn print_alerts(mut alerts: broadcast::Receiver<Arc<Alert>>) -> std::io::Result<()> {
    loop {
        match alerts.blocking_recv() {
            Ok(alert) => {
                let time = jiff::Timestamp::from_millisecond(now()).unwrap_or_default();
                let fix = alert.fix.as_ref().map(|fix| format!(" Fix: {fix}")).unwrap_or_default();
                let text = alert.summary.clone() + &fix;
                writeln!(std::io::stdout(), "{time:.0} {} {}", alert.label(), printable(&text))?;
            }
            Err(RecvError::Lagged(count)) => {
                tracing::warn!("standard output fell behind, and {count} alert lines were left out")
            }
            Err(RecvError::Closed) => return Ok(()),
        }
    }
}
