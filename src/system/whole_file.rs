//! Saves a small file so that a crash leaves all of it or none. Only its owner can read it.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Fails if the file exists.
pub fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    synced_draft(path, content)?.persist_noclobber(path)?;
    Ok(())
}

pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    synced_draft(path, content)?.persist(path)?;
    Ok(())
}

fn synced_draft(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}
