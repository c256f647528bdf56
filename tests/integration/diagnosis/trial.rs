//! Puts advice on trial: runs a query on a real server, builds what an adviser makes of its log, and asks explain.

use std::path::Path;
use std::time::Duration;

use bson::raw::cstr;
use bson::{Bson, Document, RawDocumentBuf, doc, rawdoc};
use leafwatch::model::reply::Reply;
use leafwatch::source::client::first_batch;
use serde::Deserialize;
use serde_json::Value;

use crate::support::{Client, Mongod, eventually, items, leafwatch};

const ORDERS: i32 = 10_000;
/// An index passes if the query then reads at most this many keys or documents for each that it wants, and a few more.
const READS_PER_MATCH: i64 = 2;
const EXTRA_READS: i64 = 20;

/// A line of `queries.jsonl`. Whether an index helps is model-labelled.
#[derive(Deserialize)]
pub struct Query {
    pub name: String,
    command: Document,
    helps: Option<bool>,
    /// Those that `orders` has already.
    #[serde(default)]
    indexes: Vec<Document>,
    /// It runs while another operation holds the server's write lock.
    #[serde(default)]
    blocked: bool,
}

impl Query {
    pub fn all() -> Vec<Self> {
        let lines = include_str!("../../fixtures/advice/queries.jsonl").lines();
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn is_helped(&self) -> bool {
        self.helps != Some(false)
    }
}

#[derive(Debug)]
pub struct Proposal {
    pub namespace: String,
    pub key: Document,
    pub options: Document,
}

impl Proposal {
    /// `key` is a list of pairs.
    pub fn new(namespace: &Value, key: &Value) -> Self {
        let key: Vec<(String, Bson)> = serde_json::from_value(key.clone()).unwrap();
        Self {
            namespace: namespace.as_str().unwrap().to_owned(),
            key: key.into_iter().collect(),
            options: doc! {},
        }
    }
}

pub fn ask_leafwatch(log: &Path) -> Vec<Proposal> {
    let output = leafwatch(&["analyze", "--json", "--threshold", "0"]).arg(log).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_ne!(report["operations"], 0, "the query left no line");
    let proposal = |advice: &Value| Proposal {
        options: serde_json::from_value(advice["options"].clone()).unwrap(),
        ..Proposal::new(&advice["namespace"], &advice["key"])
    };
    items(&report["advice"]).iter().map(proposal).collect()
}

fn order(id: i32) -> Document {
    // Multiplying by a prime shuffles the values, so that no field follows `_id`.
    let shuffled = |prime: i32| id * prime % ORDERS;
    let mut order = doc! {
        "_id": id, "sku": format!("sku-{}", id % 2500), "name": format!("name-{}", shuffled(4409)),
        "status": (["open", "paid", "packed", "sent", "closed"][id as usize % 5]), "paid": id % 3 == 0,
        "state": if id % 250 == 0 { "failed" } else { "done" }, "customer": id % 499, "region": id % 7,
        "total": shuffled(7919), "created": shuffled(6007), "weight": id % 97, "a \"b\\ é": id % 1000,
        "coupon": (id % 300 != 0).then_some("none"), "place": [id % 100, id / 200],
        "address": { "city": format!("city-{}", id % 400), "country": format!("country-{}", id % 11), "zip": shuffled(3571) },
        "tags": [format!("tag-{}", id % 300), format!("tag-{}", 300 + id % 7)], "scores": [shuffled(1009), shuffled(2003)],
        "lines": [{ "item": id % 401, "count": id % 6 }, { "item": id % 397, "count": 1 }],
    };
    if id % 400 == 0 {
        order.insert("flagged", true);
    }
    order
}

pub struct Court {
    server: Mongod,
    client: Client,
}

impl Court {
    pub async fn open(version: &str) -> Self {
        let server = Mongod::start(version, &["--slowms", "0"]).await;
        let court = Self { client: server.client().await, server };
        let regions: Vec<_> = (0..7).map(|code| doc! { "_id": code, "code": code }).collect();
        court.run(doc! { "insert": "orders", "documents": (0..ORDERS).map(order).collect::<Vec<_>>() }).await;
        court.run(doc! { "insert": "regions", "documents": regions }).await;
        court.run(doc! { "create": "open_orders", "viewOn": "orders", "pipeline": [{ "$match": { "status": "open" } }] }).await;
        court
    }

    async fn try_run(&self, command: Document) -> Result<Document, String> {
        let reply = self.client.try_run("shop", RawDocumentBuf::try_from(&command).unwrap()).await;
        reply.map(|reply| reply.try_into().unwrap()).map_err(|error| error.to_string())
    }

    async fn run(&self, command: Document) -> Document {
        self.try_run(command.clone()).await.unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    async fn reset_indexes(&self, query: &Query) {
        for collection in ["orders", "regions"] {
            self.run(doc! { "dropIndexes": collection, "index": "*" }).await;
        }
        for key in &query.indexes {
            self.run(
                doc! { "createIndexes": "orders", "indexes": [{ "key": key, "name": key.to_string() }] },
            )
            .await;
        }
    }

    /// Runs the query three times, and gives a file with what the server logged meanwhile.
    pub async fn hear(&self, query: &Query) -> tempfile::NamedTempFile {
        self.reset_indexes(query).await;
        let log = || std::fs::read(self.server.log_path()).unwrap();
        let start = log().len();
        for _ in 0..3 {
            if query.blocked {
                self.run_behind_a_lock(query).await;
            } else {
                self.returned(query).await;
            }
        }
        let file = tempfile::Builder::new().suffix(".log").tempfile().unwrap();
        std::fs::write(&file, &log()[start..]).unwrap();
        file
    }

    /// The lock is taken before the query starts, and kept until the query has waited for it a while.
    async fn run_behind_a_lock(&self, query: &Query) {
        let (holder, watcher) = (self.server.client().await, self.server.client().await);
        let opid_of = async |mut filter: RawDocumentBuf| {
            filter.append(cstr!("appName"), "shop");
            let pipeline = bson::rawbson!([{ "$currentOp": {} }, { "$match": filter }]);
            let command = rawdoc! { "aggregate": 1, "pipeline": pipeline, "cursor": {} };
            let look = async || first_batch(&watcher.admin(command.clone()).await).next()?.integer("opid");
            eventually("the lock", look, Option::is_some).await.unwrap()
        };
        let run = async {
            let opid = opid_of(rawdoc! { "locks.Global": "W", "waitingForLock": false }).await;
            let release = async {
                opid_of(rawdoc! { "waitingForLock": true }).await;
                tokio::time::sleep(Duration::from_millis(200)).await;
                watcher.admin(rawdoc! { "killOp": 1, "op": opid }).await;
            };
            tokio::join!(self.returned(query), release);
        };
        _ = tokio::join!(holder.try_run("admin", rawdoc! { "sleep": 1, "secs": 60, "lock": "w" }), run);
    }

    /// Runs the query to its end. For a cursor, gives the number of documents.
    async fn returned(&self, query: &Query) -> Option<i64> {
        let (mut reply, mut count) = (self.run(query.command.clone()).await, 0);
        loop {
            let cursor = reply.get_document("cursor").ok()?;
            count += cursor.get_array("firstBatch").or(cursor.get_array("nextBatch")).unwrap().len() as i64;
            match cursor.get_i64("id").unwrap() {
                0 => return Some(count),
                id => {
                    reply =
                        self.run(doc! { "getMore": id, "collection": query.command.values().next() }).await
                }
            }
        }
    }

    /// How many documents the query is after: those that it returns, or else those that its filter matches.
    async fn wanted(&self, query: &Query) -> i64 {
        let command = serde_json::to_value(&query.command).unwrap();
        let groups = command.pointer("/pipeline/1/$group").and(command.pointer("/pipeline/0/$match"));
        let filter = ["/query", "/updates/0/q", "/deletes/0/q"]
            .iter()
            .find_map(|path| command.pointer(path))
            .or(groups);
        match filter {
            _ if command.get("findAndModify").is_some() => 1,
            Some(filter) => {
                let filter: Document = serde_json::from_value(filter.clone()).unwrap();
                self.run(doc! { "count": "orders", "query": filter }).await.get_i32("n").unwrap().into()
            }
            None => self.returned(query).await.unwrap(),
        }
    }

    /// Says what is wrong with the proposals, if anything is.
    pub async fn judge(&self, query: &Query, proposals: &[Proposal]) -> Result<(), String> {
        match (query.is_helped(), proposals) {
            (false, []) => return Ok(()),
            (false, _) => return Err(format!("needless advice: {}", proposals[0].key)),
            (true, []) => return Err("no advice".to_owned()),
            (true, _) => self.reset_indexes(query).await,
        }
        for (number, Proposal { namespace, key, options }) in proposals.iter().enumerate() {
            let mut index = options.clone();
            index.extend(doc! { "key": key, "name": format!("advised_{number}_") });
            self.try_run(doc! { "createIndexes": namespace.split_once('.').unwrap().1, "indexes": [index] })
                .await?;
        }
        let explained = self.run(doc! { "explain": &query.command, "verbosity": "executionStats" }).await;
        let mut plan = Plan::default();
        plan.read("", &explained.into());
        let keys =
            proposals.iter().map(|proposal| proposal.key.to_string()).collect::<Vec<_>>().join(" and ");
        let wanted = self.wanted(query).await;
        let fault = if !(0..proposals.len()).all(|number| plan.words.contains(&format!("advised_{number}_")))
        {
            "is not used".to_owned()
        } else if plan.words.iter().any(|word| word == "COLLSCAN") {
            "still scans".to_owned()
        } else if plan.sorts && !query.name.contains("after $group") {
            "still sorts".to_owned()
        } else if plan.reads > READS_PER_MATCH * wanted + EXTRA_READS {
            format!("reads {} for {wanted}", plan.reads)
        } else {
            return Ok(());
        };
        Err(format!("{keys} {fault}"))
    }
}

/// What an explain says of the winning plan, wherever its version and its command put it.
#[derive(Default)]
struct Plan {
    /// The names of stages and indexes.
    words: Vec<String>,
    sorts: bool,
    reads: i64,
}

impl Plan {
    fn read(&mut self, key: &str, value: &Bson) {
        match (key, value) {
            ("rejectedPlans" | "allPlansExecution" | "command", _) => {}
            ("$sort", _) => self.sorts = true,
            (_, Bson::Document(fields)) => fields.iter().for_each(|(key, value)| self.read(key, value)),
            (_, Bson::Array(items)) => items.iter().for_each(|item| self.read(key, item)),
            ("stage" | "indexName" | "indexesUsed", Bson::String(word)) => {
                self.sorts |= word == "SORT";
                self.words.push(word.clone());
            }
            ("totalKeysExamined" | "totalDocsExamined", count) => {
                self.reads = self.reads.max(count.as_i64().or(count.as_i32().map(i64::from)).unwrap());
            }
            _ => {}
        }
    }
}
