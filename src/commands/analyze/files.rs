//! Reads the files of an analysis one after another, and says what is wrong with any of them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::progress::Progress;
use crate::analysis::slowlog::{Counter, LogSettings};
use crate::model::text::printable;
use crate::output::report::Analysis;
use crate::source::log::{Parallelism, decode, read_log};

const STANDARD_INPUT: &str = "-";

/// Fails unless at least one of the files is a MongoDB log.
pub fn read_files(
    paths: &[PathBuf],
    settings: &LogSettings,
    progress: &Progress,
    analysis: &mut Analysis,
) -> Result<()> {
    let mut counter = Counter::new(settings);
    let mut seen = std::collections::HashSet::new();
    for path in paths {
        let name = name(path);
        if !seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone())) {
            analysis.warnings.push(format!("{name} was given twice, and is counted once"));
            continue;
        }
        let entries_before = analysis.entries;
        let cannot_read = || format!("cannot read {name}");
        let reader = open(path).and_then(|file| decode(progress.watch(file))).with_context(cannot_read)?;
        let outcome =
            read_log(reader, settings, Parallelism::default(), &mut counter, |event| analysis.add(event));
        analysis.lines += outcome.lines;
        let is_log = analysis.entries > entries_before;
        analysis.warnings.extend(match outcome.error {
            Some(error) if error.raw_os_error().is_some() => return Err(error).with_context(cannot_read),
            Some(error) => Some(format!("{name} is incomplete or damaged ({error}), and was read only as far as that")),
            None if is_log => None,
            None if outcome.lines == 0 => Some(format!("{name} is empty, so it is not a MongoDB log")),
            None => Some(format!(
                "{name} is not a MongoDB log: none of its lines is a log entry (an archive other than gzip or zstd must be unpacked first)"
            )),
        });
        analysis.files.extend(is_log.then_some(name));
    }
    if analysis.files.is_empty() {
        bail!("{}", analysis.warnings.join("; "));
    }
    Ok(())
}

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == STANDARD_INPUT
}

pub fn name(path: &Path) -> String {
    if is_standard_input(path) {
        "standard input".to_owned()
    } else {
        printable(&path.to_string_lossy()).into_owned()
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if is_standard_input(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// None if a size is unknown. Looks at every file, so that a wrong name fails before any long reading.
pub fn total_size<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Option<u64>> {
    let mut total = Some(0);
    for path in paths {
        let mut size = None;
        if !is_standard_input(path) {
            let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", name(path)))?;
            if metadata.is_dir() {
                bail!("{0} is a folder; name the logs in it, as in {0}/*.log*", name(path));
            }
            size = metadata.is_file().then_some(metadata.len());
        }
        total = total.zip(size).map(|(total, size)| total + size);
    }
    Ok(total)
}
