//! `leafwatch open`: the page and the API over a data folder, with no server.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use tempfile::TempDir;

use super::running::{on_runtime, stop_signal};
use super::{console, serving};
use crate::config::{DEFAULT_EXPORTED_COLLECTIONS, DEFAULT_LISTEN, Invalid, Listener, parse_listen};
use crate::output::export;
use crate::output::http::{self, App, PublicUrl};
use crate::query::Query;
use crate::store::{self, FILE_NAME, OpenError, Store};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A data folder, or the leafwatch.db in one. It is not changed, and may be in use
    #[arg(value_name = "DATA-FOLDER")]
    path: PathBuf,

    /// Where to serve the page and the API. Off loopback, every request needs the token [default: 127.0.0.1:9216]
    #[arg(long, env = "LEAFWATCH_LISTEN", value_name = "ADDR", value_parser = parse_listen)]
    listen: Option<SocketAddr>,

    /// Where users reach leafwatch, such as through a proxy. Every request then needs the token
    #[arg(long, env = "LEAFWATCH_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    console::log("leafwatch", tracing::Level::INFO);
    let original = if args.path.is_dir() { args.path.join(FILE_NAME) } else { args.path.clone() };
    if !original.try_exists().with_context(|| format!("cannot read {}", original.display()))? {
        let reason =
            format!("{} does not exist: give a folder that was leafwatch's --data-dir", original.display());
        return Err(Invalid(reason).into());
    }
    let config =
        Listener { address: args.listen.unwrap_or(DEFAULT_LISTEN), public_url: args.public_url, tls: None };
    let listener = serving::bind(&config)?;
    on_runtime(async {
        // From here on a signal ends the run in order, which deletes the copy.
        let asked_to_stop = stop_signal()?;
        let scratch = private_folder()?;
        let query = read(&original, scratch.path())?;
        let (gate, _) = serving::announce(&config, &listener, scratch.path())?;
        let app = App::new(query, None, gate, export::Options { collections: DEFAULT_EXPORTED_COLLECTIONS });
        tokio::select! {
            never = http::serve(tokio::net::TcpListener::from_std(listener)?, Arc::new(app)) => match never {},
            () = asked_to_stop => Ok(ExitCode::SUCCESS),
        }
    })
}

fn private_folder() -> anyhow::Result<TempDir> {
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    folder.prefix("leafwatch-").tempdir().context("cannot make a temporary folder (TMPDIR chooses where)")
}

/// From a copy, which an older format lets us migrate.
fn read(original: &Path, scratch: &Path) -> anyhow::Result<Arc<Query>> {
    let shown = original.display();
    store::copy(original, scratch)?;
    let store = match Store::open(scratch) {
        Ok(store) => store,
        Err(OpenError::Newer { found, .. }) => {
            bail!("{shown} was written by a newer leafwatch (format {found})")
        }
        Err(OpenError::Damaged { reason, .. }) => {
            bail!("{shown} is damaged, or is no store of leafwatch: {reason}")
        }
        Err(OpenError::Foreign(_)) => bail!("{shown} is another program's database"),
        Err(error) => return Err(error.into()),
    };
    let query = Query::stored(store).with_context(|| format!("cannot read {shown}"))?;
    query.with_context(|| format!("{shown} holds no samples"))
}
