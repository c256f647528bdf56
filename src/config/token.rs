//! The token that guards a listener which others can reach.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use super::{Watch, read_secret, variable};

pub enum TokenSource {
    Variable,
    File(PathBuf),
    /// Made just now, and saved here.
    NewFile(PathBuf),
}

/// None where none is needed: on loopback, with no public address, and with none given.
pub fn token(config: &Watch) -> anyhow::Result<Option<(String, TokenSource)>> {
    if let Some(given) = variable("LEAFWATCH_TOKEN").filter(|token| !token.trim().is_empty()) {
        return Ok(Some((given.trim().to_owned(), TokenSource::Variable)));
    }
    if config.listen.ip().is_loopback() && config.public_url.is_none() {
        return Ok(None);
    }
    let folder = config
        .data_dir
        .as_ref()
        .context("a token is needed: set LEAFWATCH_TOKEN, or give --data-dir to keep one in")?;
    let path = folder.join("token");
    if path.exists() {
        return Ok(Some((read_secret(&path)?.trim().to_owned(), TokenSource::File(path))));
    }
    let mut random = [0; 24];
    getrandom::fill(&mut random)?;
    let token = hex::encode(random);
    let save = || {
        std::fs::create_dir_all(folder)?;
        // A temporary file is readable by its owner only.
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{token}")?;
        draft.as_file().sync_all()?;
        std::io::Result::Ok(draft.persist_noclobber(&path)?)
    };
    save().with_context(|| format!("cannot save the token as {}", path.display()))?;
    Ok(Some((token, TokenSource::NewFile(path))))
}
