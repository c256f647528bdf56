//! Scores leafwatch's index advice beside mdbkit's and indexwright's: `cargo bench --bench advice`.
//!
//! Each tool reads the same log lines, and nothing else. The peers must be on the PATH.

#[path = "../tests/integration/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
#[path = "../tests/integration/diagnosis/trial.rs"]
mod trial;

use std::path::Path;
use std::process::Command;

use bson::Document;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use support::items;
use trial::{Court, Proposal, Query, ask_leafwatch};

/// Gives the proposals for a log. Its flag says whether those that the tool itself doubts are wanted too.
type Adviser = fn(&Path, bool) -> Vec<Proposal>;

const ADVISERS: [(&str, Adviser); 3] =
    [("leafwatch", |log, _| ask_leafwatch(log)), ("mdbkit", ask_mdbkit), ("indexwright", ask_indexwright)];

fn run<T: DeserializeOwned>(program: &str, arguments: &[&str], log: &Path) -> T {
    let output = Command::new(program).args(arguments).arg(log).env_remove("MONGODB_URI").output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}. pip install mdbkit indexwright"));
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{program}: {output:?}"))
}

#[derive(Deserialize)]
struct Candidate {
    ns: String,
    /// Not a `Value`, which would sort the fields.
    #[serde(rename = "candidateIndex")]
    key: Document,
    confidence: String,
}

fn ask_mdbkit(log: &Path, with_doubtful: bool) -> Vec<Proposal> {
    let report: Vec<Candidate> = run("mdbkit", &["advise", "--json", "--min-ms", "0", "--limit", "0"], log);
    let wanted = report.into_iter().filter(|candidate| with_doubtful || candidate.confidence != "low");
    wanted
        .map(|Candidate { ns, key, .. }| Proposal { namespace: ns, key, options: Document::new() })
        .collect()
}

fn ask_indexwright(log: &Path, _: bool) -> Vec<Proposal> {
    let report: Value = run("indexwright", &["analyze", "--format", "json", "--log"], log);
    let advice = items(&report["findings"]).iter().map(|finding| &finding["recommendation"]);
    advice
        .filter(|advice| advice["kind"] == "create_index")
        .map(|advice| Proposal::new(&advice["ns"], &advice["keys"]))
        .collect()
}

#[tokio::main]
async fn main() {
    let (court, queries) = (Court::open("8.0").await, Query::all());
    let mut passed = [[0; 2]; ADVISERS.len()];
    for query in &queries {
        let log = court.hear(query).await;
        for ((name, ask), passed) in ADVISERS.iter().zip(&mut passed) {
            // A peer's doubtful advice counts for it where it works, and never against it.
            let mut proposals = ask(log.path(), query.is_helped());
            let mut seen = std::collections::HashSet::new();
            proposals.retain(|proposal| seen.insert(format!("{proposal:?}")));
            match court.judge(query, &proposals).await {
                Ok(()) => passed[usize::from(query.is_helped())] += 1,
                Err(fault) => println!("{name:12} {}: {fault}", query.name),
            }
        }
    }
    let helped = queries.iter().filter(|query| query.is_helped()).count();
    println!("\n{:12} {:24} silent where no index helps", "", "the advice works");
    for ((name, _), [silent, works]) in ADVISERS.iter().zip(passed) {
        let score = format!("{works} of {helped} ({:.0}%)", 100.0 * f64::from(works) / helped as f64);
        println!("{name:12} {score:24} {silent} of {}", queries.len() - helped);
    }
    let [silent, works] = passed[0].map(|count| count as usize);
    let is_met = works * 100 >= helped * 95 && silent == queries.len() - helped;
    println!("goal 95% and always silent: {}", if is_met { "met" } else { "MISSED" });
}
