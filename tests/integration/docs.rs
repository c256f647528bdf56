//! The docs' examples work, and their generated tables are current.

use std::fmt::Write;

use leafwatch::analysis::status::catalog::{FAMILIES, SERIES};

use crate::support::*;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");

fn metrics_page() -> String {
    let mut page = String::from(
        "# Metrics\n\nGenerated from `src/analysis/status/catalog` by `LEAFWATCH_UPDATE=1 cargo test docs`.\n\n## Series\n\n\
         These are the values of the page, the API, `stat --json` and alert rules. One that a server lacks is `null`.\n\n\
         | Series | Meaning |\n|---|---|\n",
    );
    for series in SERIES {
        writeln!(page, "| `{}` | {} |", series.id, series.help).unwrap();
    }
    page += "\n## Prometheus names from serverStatus and the host\n\n\
             A star marks those that also carry `cl_id`, `cl_role`, `rs_nm` and `rs_state`. A router exports `mongodb_mongod_*` as\n\
             `mongodb_mongos_*`. `DISK` stands for the name of each disk, such as `sda`.\n\
             The other names are under [Prometheus](prometheus.md#names).\n\n| Name | Label | Meaning |\n|---|---|---|\n";
    for family in FAMILIES {
        let values = family.fields().iter().map(|(value, _)| *value).collect::<Vec<_>>().join(", ");
        let label = family.label().map(|label| format!("`{label}`: {values}")).unwrap_or_default();
        let star = if family.topology_labels { " \\*" } else { "" };
        writeln!(page, "| `{}`{star} | {label} | {} |", family.name, family.help).unwrap();
    }
    page
}

#[test]
fn the_metrics_page_is_the_catalog() {
    let path = format!("{DOCS}/metrics.md");
    if std::env::var_os("LEAFWATCH_UPDATE").is_some() {
        std::fs::write(&path, metrics_page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == metrics_page(), "run with LEAFWATCH_UPDATE=1");
}

/// Each fenced block of one language, with the page that it is on.
fn examples(language: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for page in std::fs::read_dir(DOCS)
        .unwrap()
        .flatten()
        .filter(|page| page.path().extension().is_some_and(|kind| kind == "md"))
    {
        let text = std::fs::read_to_string(page.path()).unwrap();
        let blocks = text
            .split(&format!("```{language}\n"))
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap().to_owned())
            .collect::<Vec<_>>();
        found.extend(blocks.into_iter().map(|block| (page.file_name().into_string().unwrap(), block)));
    }
    assert!(!found.is_empty());
    found
}

#[tokio::test]
async fn every_config_example_is_accepted() {
    for (page, example) in examples("toml") {
        let folder = tempfile::tempdir().unwrap();
        let mut command = leafwatch(&["--check", "--config", "leafwatch.toml"]);
        // The secrets that an example refers to: an address, and as long as a key of PagerDuty.
        let secret = "http://127.0.0.1:1/secret-secret";
        let named =
            |suffix: &'static str| example.split(suffix).skip(1).map(|rest| rest.split('"').next().unwrap());
        command.current_dir(&folder).envs(named("env = \"").map(|name| (name, secret)));
        let mut text = example.clone();
        for path in named("file = \"") {
            text = text.replace(&format!("\"{path}\""), "\"secret\"");
        }
        std::fs::write(folder.path().join("secret"), secret).unwrap();
        std::fs::write(folder.path().join("leafwatch.toml"), text).unwrap();
        let mut check = Process::spawn(&mut command);
        assert!(check.exit().await.success(), "{page}: {}", check.stderr());
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let pages = std::fs::read_dir(DOCS)
        .unwrap()
        .flatten()
        .map(|page| page.path())
        .chain([format!("{DOCS}/../README.md").into()]);
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.parent().unwrap().join(target).exists(), "{page:?} links to {target}");
        }
    }
}
