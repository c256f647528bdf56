//! A real Prometheus, and a reader for the text that it scrapes.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, eventually, free_port};

pub struct Prometheus {
    port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    /// `config` is the file's content, as JSON, which is YAML too. It scrapes every second.
    pub fn start(mut config: Value) -> Self {
        config["global"] = serde_json::json!({ "scrape_interval": "1s", "evaluation_interval": "1s" });
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        std::fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let arguments = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address=127.0.0.1:{port}"),
        ];
        Self {
            port,
            _process: Process::spawn(Command::new("prometheus").args(arguments).current_dir(&folder)),
            _folder: folder,
        }
    }

    /// Waits until the query's result is accepted.
    pub async fn query_until(&self, query: &str, accept: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let url = url::Url::parse_with_params(
            &format!("http://127.0.0.1:{}/api/v1/query", self.port),
            [("query", query)],
        )
        .unwrap();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let ask = async || {
            let answer: Value = http.get(url.as_str()).send().await.ok()?.json().await.ok()?;
            assert_ne!(answer["errorType"], "bad_data", "{query}: {answer}");
            answer["data"]["result"].as_array().cloned()
        };
        eventually(query, ask, |result| result.as_deref().is_some_and(&accept)).await.unwrap()
    }
}

pub type Labels = BTreeMap<String, String>;

#[derive(Debug)]
pub struct Scrape(pub BTreeMap<(String, Labels), f64>);

impl Scrape {
    /// Fails on a series that is there twice.
    pub fn parse(text: &str) -> Self {
        let mut series = BTreeMap::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let (head, value) = line.rsplit_once(' ').unwrap();
            let (name, mut rest) = head.split_once('{').unwrap_or((head, "}"));
            let mut labels = Labels::new();
            while let Some((label, quoted)) = rest.trim_start_matches(',').split_once('=') {
                // The value ends at the first quote that is not escaped.
                let end = (1..quoted.len()).find(|end| {
                    quoted.as_bytes()[*end] == b'"'
                        && quoted.as_bytes()[..*end].iter().rev().take_while(|byte| **byte == b'\\').count()
                            % 2
                            == 0
                });
                labels.insert(label.to_owned(), quoted[1..end.unwrap()].to_owned());
                rest = &quoted[end.unwrap() + 1..];
            }
            assert!(
                series.insert((name.to_owned(), labels), value.parse().unwrap()).is_none(),
                "twice: {line}"
            );
        }
        Self(series)
    }

    /// The sum of a family's series that have these labels, if there are any.
    pub fn sum(&self, name: &str, wanted: &[(&str, &str)]) -> Option<f64> {
        let fits = |labels: &Labels| {
            wanted.iter().all(|(label, value)| labels.get(*label).is_some_and(|own| own == value))
        };
        let values = self.0.iter().filter(|((own, labels), _)| own == name && fits(labels));
        values.map(|(_, value)| *value).reduce(|sum, value| sum + value)
    }

    /// Each family as `name label,label`, without `server`.
    pub fn families(&self) -> BTreeSet<String> {
        let names = |labels: &Labels| {
            labels.keys().filter(|label| *label != "server").cloned().collect::<Vec<_>>().join(",")
        };
        self.0
            .keys()
            .map(|(name, labels)| format!("{name} {}", names(labels)).trim_end().to_owned())
            .collect()
    }
}
