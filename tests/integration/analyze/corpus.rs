//! Every log of a corpus that is not part of the project.

use std::io::Read;
use std::path::{Path, PathBuf};

use leafwatch::analysis::slowlog::LogEvent;

use super::inputs::assert_split_is_harmless;
use super::*;

fn logs_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_log = |path: &PathBuf| {
        path.to_str().is_some_and(|name| name.ends_with(".log") || name.ends_with(".log.gz"))
    };
    paths.flat_map(|path| if path.is_dir() { logs_under(&path) } else { vec![path] }).filter(is_log).collect()
}

fn corpus(folder: &str) -> Vec<PathBuf> {
    let logs = logs_under(
        &Path::new(&std::env::var("LEAFWATCH_TEST_CORPUS").expect("LEAFWATCH_TEST_CORPUS")).join(folder),
    );
    assert!(!logs.is_empty(), "no logs in {folder}");
    logs
}

#[test]
#[ignore = "needs LEAFWATCH_TEST_CORPUS"]
fn every_case_has_its_expected_operations() {
    for log in corpus("log-cases") {
        let stem = log.file_name().unwrap().to_str().unwrap().split('.').next().unwrap();
        let expected = std::fs::read_to_string(log.with_file_name(format!("{stem}.expected.txt"))).unwrap();
        let operations = expected.lines().filter_map(|line| line.strip_prefix("op: "));
        let durations: Vec<u64> =
            operations.map(|line| line.split(' ').nth(1).unwrap().parse().unwrap()).collect();
        let report = report(&[log.to_str().unwrap()]);
        let totals = (&report["operations"], &report["total_ms"]);
        assert_eq!(totals, (&json!(durations.len()), &json!(durations.iter().sum::<u64>())), "{stem}");
    }
}

#[test]
#[ignore = "needs LEAFWATCH_TEST_CORPUS"]
fn every_real_log_is_read_in_full() {
    for path in [corpus("captures"), corpus("public")].concat() {
        let mut log = Vec::new();
        leafwatch::source::log::decode(File::open(&path).unwrap()).unwrap().read_to_end(&mut log).unwrap();
        let events = assert_split_is_harmless(&log, &[9000]);
        assert!(!events.is_empty() && !events.contains(&LogEvent::Unreadable), "{path:?}");

        // Only writes, index builds and cursors can share or give up their line, so finds must match a plain count.
        let is_find = |line: &&str| {
            (line.contains(r#""id":51803,"#) && line.contains(r#""command":{"find":"#))
                || line.contains(" command: find {")
                || line.contains("] query ")
                || line.contains(" ... query ")
        };
        let finds = events
            .iter()
            .filter(|event| matches!(event, LogEvent::Operation(found) if found.shape.operation == "find"));
        assert_eq!(finds.count(), String::from_utf8_lossy(&log).lines().filter(is_find).count(), "{path:?}");
    }
}
