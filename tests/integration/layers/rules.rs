//! Which imports are allowed, as docs/architecture.md describes them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::imports::Import;

/// From the top.
const LAYERS: [&[&str]; 7] = [
    &["commands", "config"],
    &["source", "output"],
    &["ingest", "query"],
    &["store"],
    &["system"],
    &["analysis"],
    &["model"],
];

/// The files of `ingest` that a source may use.
const FOR_SOURCES: [&str; 2] = ["crate::ingest::observation", "crate::ingest::sender"];
/// The tables of the outbox, and the handle that writes them.
const OUTBOX: [&str; 4] =
    ["crate::store::alerts", "crate::store::Store", "crate::store::Connection", "crate::store::error"];

const INPUT_AND_OUTPUT: [&str; 16] = [
    "std::fs",
    "std::net",
    "std::os",
    "std::process",
    "std::thread",
    "axum",
    "futures_util",
    "hyper",
    "lettre",
    "mongodb",
    "notify",
    "reqwest",
    "rusqlite",
    "tempfile",
    "tokio",
    "tokio_util",
];

/// A line for each import that breaks a rule, and for each circle.
pub fn violations(imports: &BTreeSet<Import>) -> Vec<String> {
    let line = |import: &Import| {
        broken_rule(import).map(|rule| format!("{} imports {}: {rule}", import.file, import.path))
    };
    let circles = circles(imports).into_iter().map(|files| format!("a circle: {}", files.join(" -> ")));
    imports.iter().filter_map(line).chain(circles).collect()
}

fn broken_rule(Import { file, path, .. }: &Import) -> Option<&'static str> {
    let is_in = |prefix: &str| path == prefix || path.starts_with(&format!("{prefix}::"));
    let from = file.split(['/', '.']).next()?;
    let to = path.strip_prefix("crate::").and_then(|path| path.split("::").next());
    let is_clock = match to {
        Some(_) => is_in("crate::system::clock"),
        None => {
            is_in("tokio::time")
                || path.split("::").any(|part| matches!(part, "Instant" | "SystemTime" | "now"))
        }
    };
    let depth = |folder| LAYERS.iter().position(|layer| layer.contains(&folder));
    Some(match (from, to) {
        _ if depth(from).is_none() => "its folder is in no layer",
        ("analysis" | "model" | "ingest", _) if is_clock => "time must come as an argument",
        ("analysis" | "model", None) if INPUT_AND_OUTPUT.into_iter().any(is_in) => "this layer does no I/O",
        (_, None) => return None,
        (_, Some(to)) if to == from => return None,
        (_, Some(to)) if depth(to) < depth(from) => "imports must point down",
        ("source", Some("output")) | ("output", Some("source")) => {
            "sources and outputs must not know each other"
        }
        ("ingest", Some("query")) | ("query", Some("ingest")) => "ingest and query must not know each other",
        ("source", Some("store" | "query")) => "a source only sends",
        ("source", Some("ingest")) if !FOR_SOURCES.into_iter().any(is_in) => "a source only sends",
        ("output", Some("store"))
            if !(file.starts_with("output/deliver/") && OUTBOX.into_iter().any(is_in)) =>
        {
            "an output reads through query"
        }
        _ if is_in("crate::store::live") && !matches!(from, "ingest" | "query") => {
            "the live state is only for ingest and query"
        }
        _ => return None,
    })
}

/// The shortest circle through each file that is on one, from its first file in the alphabet and back to it.
fn circles(imports: &BTreeSet<Import>) -> BTreeSet<Vec<&str>> {
    let mut edges: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for Import { file, defined_in, .. } in imports {
        edges.entry(file).or_default().extend(defined_in.as_deref().filter(|target| target != file));
    }
    let shortest = |start| {
        let (mut seen, mut routes) = (BTreeSet::new(), VecDeque::from([vec![start]]));
        while let Some(mut route) = routes.pop_front() {
            for &next in edges.get(route.last()?).into_iter().flatten() {
                if next == start {
                    let first = (0..route.len()).min_by_key(|&position| route[position])?;
                    route.rotate_left(first);
                    route.push(route[0]);
                    return Some(route);
                } else if seen.insert(next) {
                    routes.push_back([&route[..], &[next]].concat());
                }
            }
        }
        None
    };
    edges.keys().copied().filter_map(shortest).collect()
}
