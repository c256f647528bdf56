//! Names every numeric serverStatus field after its path, as Percona's exporter does.

use std::collections::BTreeMap;

use bson::RawDocument;

use crate::model::reply::{Reply, as_number};

/// 8.3 has about 4,000. A 2.x server lists a few for each database.
const MAX_FIELDS: usize = 50_000;
const MAX_DEPTH: usize = 16;
const SHORT_NAMES: [(&str, &str); 3] = [
    ("mongodb_ss_wiredTiger", "mongodb_ss_wt"),
    ("mongodb_ss_wt_transaction", "mongodb_ss_wt_txn"),
    ("mongodb_ss_queues_execution", "mongodb_ss_wt_concurrentTransactions"),
];

/// Arrays are left out. Where two paths give one name, the later gets `_2`, `_3` and so on.
pub fn flatten(status: &RawDocument) -> BTreeMap<String, f64> {
    let mut fields = BTreeMap::new();
    add_section(status, "mongodb_ss", 0, &mut fields);
    fields
}

fn add_section(section: &RawDocument, prefix: &str, depth: usize, fields: &mut BTreeMap<String, f64>) {
    let prefix = SHORT_NAMES.iter().find(|(long, _)| *long == prefix).map_or(prefix, |(_, short)| short);
    for (key, value) in section.fields() {
        if fields.len() >= MAX_FIELDS {
            return;
        }
        let words = key.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.fold(prefix.to_owned(), |name, word| name + "_" + word);
        if let Some(inner) = value.as_document().filter(|_| depth < MAX_DEPTH) {
            add_section(inner, &name, depth + 1, fields);
        } else if let Some(number) = as_number(value) {
            let numbered = (2..10).map(|count| format!("{name}_{count}"));
            if let Some(free) =
                std::iter::once(name.clone()).chain(numbered).find(|name| !fields.contains_key(name))
            {
                fields.insert(free, number);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use bson::rawdoc;

    use super::*;

    #[test]
    fn names_follow_the_path_and_never_collide() {
        let status = rawdoc! {
            "wiredTiger": { "transaction": { "time (msecs)": 1, "time - msecs": 2 } },
            "queues": { "execution": { "read": { "out": 3 } } },
            "metrics": { "apiVersions": { "": ["default"] }, "aggStageCounters": { "$match": true } },
        };
        let expected = [
            ("mongodb_ss_metrics_aggStageCounters_match", 1.0),
            ("mongodb_ss_wt_concurrentTransactions_read_out", 3.0),
            ("mongodb_ss_wt_txn_time_msecs", 1.0),
            ("mongodb_ss_wt_txn_time_msecs_2", 2.0),
        ];
        assert_eq!(flatten(&status), expected.map(|(name, value)| (name.to_owned(), value)).into());
    }
}
