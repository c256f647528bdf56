//! Imports point down the layers of `src/`, and no files import each other in a circle.

mod imports;
mod rules;

use std::collections::BTreeMap;

use imports::imports;
use rules::violations;

#[test]
fn the_source_keeps_to_its_layers() {
    let read =
        |file: &str| std::fs::read_to_string(format!("{}/src/{file}", env!("CARGO_MANIFEST_DIR"))).ok();
    let imports = imports(&read);
    assert!(
        imports
            .iter()
            .any(|import| import.file.starts_with("source/") && import.path.starts_with("crate::ingest::"))
    );
    let violations = violations(&imports);
    assert!(violations.is_empty(), "docs/architecture.md has the layers.\n{}", violations.join("\n"));
}

/// A made-up crate that breaks no rule.
const TREE: [(&str, &str); 19] = [
    (
        "lib.rs",
        "mod commands; mod config; mod source; mod output; mod ingest; mod query; mod store; mod system; \
         mod analysis; mod model;",
    ),
    ("commands.rs", "struct Cli;"),
    ("config.rs", "struct Config;"),
    ("source.rs", "struct Poller;"),
    ("output/mod.rs", "mod deliver; struct Page;"),
    ("output/deliver/mod.rs", ""),
    (
        "ingest/mod.rs",
        "mod apply; mod observation; mod sender; pub use {apply::Ingest, observation::*, sender::Sender};",
    ),
    ("ingest/apply.rs", "struct Ingest;"),
    ("ingest/observation.rs", "enum Observation {}"),
    ("ingest/sender.rs", "struct Sender;"),
    ("query.rs", "struct Query;"),
    ("store/mod.rs", "mod live; mod alerts; pub use live::Live; struct Store; struct History;"),
    ("store/live.rs", "struct Live;"),
    ("store/alerts.rs", "struct Outbox;"),
    ("system.rs", "mod clock { fn now() {} } fn read() {}"),
    ("analysis/mod.rs", "mod a; mod b; pub use a::A; pub use b::{B, b};"),
    ("analysis/a.rs", "struct A;"),
    ("analysis/b.rs", "struct B; fn b() {}"),
    ("model.rs", "struct Plain;"),
];

/// What is wrong with `TREE` once each text is added to its file.
fn with(additions: &[(&str, &str)]) -> Vec<String> {
    let mut files: BTreeMap<&str, String> = BTreeMap::new();
    for (file, text) in TREE.iter().chain(additions) {
        files.entry(file).or_default().push_str(text);
    }
    violations(&imports(&|file| files.get(file).cloned()))
}

#[test]
fn each_rule_can_fail() {
    for (file, path, rule) in [
        ("source.rs", "crate::config::Config", "must point down"),
        ("query.rs", "crate::output::Page", "must point down"),
        ("store/live.rs", "crate::query::Query", "must point down"),
        ("system.rs", "crate::store::Store", "must point down"),
        ("analysis/a.rs", "crate::system::read", "must point down"),
        ("model.rs", "crate::analysis::a::A", "must point down"),
        ("source.rs", "crate::output::Page", "must not know each other"),
        ("output/mod.rs", "crate::source::Poller", "must not know each other"),
        ("ingest/apply.rs", "crate::query::Query", "must not know each other"),
        ("query.rs", "crate::ingest::sender::Sender", "must not know each other"),
        ("source.rs", "crate::store::Store", "only sends"),
        ("source.rs", "crate::query::Query", "only sends"),
        ("source.rs", "crate::ingest::apply::Ingest", "only sends"),
        ("commands.rs", "crate::store::live::Live", "only for ingest and query"),
        ("output/mod.rs", "crate::store::alerts::Outbox", "reads through query"),
        ("output/deliver/mod.rs", "crate::store::History", "reads through query"),
        ("analysis/a.rs", "tokio::sync::Mutex", "no I/O"),
        ("analysis/a.rs", "std::fs", "no I/O"),
        ("model.rs", "std::net::TcpStream", "no I/O"),
        ("model.rs", "std::thread::spawn", "no I/O"),
        ("model.rs", "std::time::SystemTime", "as an argument"),
        ("analysis/a.rs", "std::time::Instant", "as an argument"),
        ("ingest/apply.rs", "tokio::time::Instant", "as an argument"),
        ("ingest/apply.rs", "crate::system::clock", "as an argument"),
    ] {
        let found = with(&[(file, &format!("use {path};"))]);
        let is_it =
            |line: &String| line.starts_with(&format!("{file} imports {path}: ")) && line.ends_with(rule);
        assert!(matches!(&found[..], [line] if is_it(line)), "{file} with {path}: {found:?}");
    }
    let found = with(&[("lib.rs", "mod extra;"), ("extra.rs", "use crate::model::Plain;")]);
    assert_eq!(found, ["extra.rs imports crate::model::Plain: its folder is in no layer"]);
}

#[test]
fn what_the_layers_allow_passes() {
    let found = with(&[
        ("commands.rs", "use crate::{config::Config, ingest::Ingest, query::Query, store::Store};"),
        ("source.rs", "use crate::ingest::{Observation, Sender}; use crate::system::clock::now;"),
        ("query.rs", "pub use crate::store::{Live, Store}; use crate::system::clock;"),
        ("output/mod.rs", "use crate::query::Store;"),
        ("output/deliver/mod.rs", "use crate::store::alerts::Outbox;"),
        ("ingest/apply.rs", "use crate::store::live::Live; use tokio::sync::Notify;"),
        ("model.rs", "use memchr::memchr; use std::time::Duration; fn f(now: i64) { g(now, tokio) }"),
        ("model.rs", "#[cfg(test)] mod tests; #[cfg(test)] use std::fs;"),
        ("model.rs", "impl Plain { #[cfg(test)] fn f() { crate::system::read() } }"),
    ]);
    assert_eq!(found, [""; 0]);
}

#[test]
fn an_import_is_found_however_it_is_written() {
    for (file, text, path) in [
        ("model.rs", "fn f() { std::fs::read(1); }", "std::fs::read"),
        ("model.rs", "fn f() { use std::{io, fs as files}; }", "std::fs"),
        ("model.rs", "use std::fs::*;", "std::fs"),
        ("model.rs", "fn f() { format!(\"{}\", [super::system::read()]); }", "crate::system::read"),
        ("model.rs", "mod inner { type T = Vec<super::super::query::Query>; }", "crate::query::Query"),
        ("model.rs", "#[tokio::main] fn f() {}", "tokio::main"),
        ("ingest/apply.rs", "use jiff::Timestamp as T; fn f() { T::now(); }", "jiff::Timestamp::now"),
        ("source.rs", "use crate::ingest::Ingest;", "crate::ingest::apply::Ingest"),
        ("commands.rs", "use crate::store; fn f(_: store::Live) {}", "crate::store::live::Live"),
    ] {
        let found = with(&[(file, text)]);
        assert!(matches!(&found[..], [line] if line.contains(&format!(" {path}: "))), "{text}: {found:?}");
    }
}

#[test]
fn a_circle_is_named_by_its_files() {
    let forth = ("analysis/a.rs", "use super::b;");
    assert_eq!(with(&[forth]), [""; 0], "a mod.rs that only re-exports is on no circle");
    for back in ["use super::A;", "use super::*; fn f(_: A) {}", "fn f() { crate::analysis::A::new(); }"] {
        let found = with(&[forth, ("analysis/b.rs", back)]);
        assert_eq!(found, ["a circle: analysis/a.rs -> analysis/b.rs -> analysis/a.rs"], "{back}");
    }
    let found = with(&[("analysis/mod.rs", "struct Shared;"), ("analysis/a.rs", "use super::Shared;")]);
    assert_eq!(found, ["a circle: analysis/a.rs -> analysis/mod.rs -> analysis/a.rs"]);
    let found = with(&[
        ("store/mod.rs", "use alerts::Outbox;"),
        ("store/alerts.rs", "use super::live::Live;"),
        ("store/live.rs", "use crate::analysis::A; mod inner { use crate::store::Store; }"),
    ]);
    assert_eq!(
        found,
        [
            "a circle: store/alerts.rs -> store/live.rs -> store/mod.rs -> store/alerts.rs",
            "a circle: store/live.rs -> store/mod.rs -> store/live.rs"
        ]
    );
}
