//! Reads the small files that hold settings and secrets.

use std::io::Read;
use std::path::Path;

/// Room for the largest fleet's config at 2 KB a server.
const MAX_BYTES: u64 = 4 << 20;

pub fn read_settings(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let decoded = |file| encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    match std::fs::File::open(path)
        .and_then(|file| decoded(file).take(MAX_BYTES + 1).read_to_string(&mut text))
    {
        Ok(length) if length as u64 > MAX_BYTES => {
            Err(format!("{} is over the limit of 4 MiB", path.display()))
        }
        Ok(_) => Ok(text),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// A secret is one line: the line ending that an editor adds is not part of it.
pub fn read_secret(path: &Path) -> Result<String, String> {
    let secret = read_settings(path)?.trim_end_matches(['\r', '\n']).to_owned();
    if secret.trim().is_empty() { Err(format!("{} is empty", path.display())) } else { Ok(secret) }
}
