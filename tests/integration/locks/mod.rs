//! Nobody queues behind leafwatch, and docs/commands.md lists all that it sends.

mod old;
mod real;

use std::collections::BTreeSet;
use std::path::Path;

use bson::rawdoc;
use leafwatch::model::reply::Reply;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// In lower case, as servers before 2.6 take them.
fn documented() -> BTreeSet<String> {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/commands.md")).unwrap();
    let first_cells = page.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_lowercase).collect()
}

fn assert_documented(sent: impl IntoIterator<Item = String>) {
    let sent: BTreeSet<_> = sent.into_iter().map(|name| name.to_lowercase()).collect();
    assert!(sent.contains("serverstatus"), "{sent:?}");
    let missing = &sent - &documented();
    assert!(missing.is_empty(), "docs/commands.md lacks {missing:?}");
}

/// The first key of each document in the code outside tests, unless its value shows that it is no command.
fn first_keys(path: &Path) -> Vec<String> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    } else if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| first_keys(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let code: String = text.split("#[cfg(test)]\nmod tests {").next().unwrap().split_whitespace().collect();
    let fields = code.split("doc!{\"").skip(1).filter_map(|rest| rest.split_once("\":"));
    // The command `count` takes a collection's name, and the field in a projection a 1.
    let is_field =
        |(key, value): &(&str, &str)| value.starts_with('{') || (*key == "count" && value.starts_with('1'));
    fields.filter(|field| !is_field(field)).map(|(key, _)| key.to_owned()).collect()
}

#[tokio::test]
async fn every_command_in_the_code_is_in_the_docs() {
    // Only a router knows this one.
    let mut commands = BTreeSet::from(["balancerStatus".to_owned()]);
    for version in ["4.2", "8.3"] {
        let server = Mongod::start(version, &[]).await;
        let known = server.client().await.admin(rawdoc! { "listCommands": 1 }).await;
        commands.extend(known.section("commands").unwrap().fields().map(|(name, _)| name.to_owned()));
    }
    assert_documented(
        first_keys(&Path::new(ROOT).join("src")).into_iter().filter(|key| commands.contains(key)),
    );
}
