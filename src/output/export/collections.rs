//! The series of databases and collections: the largest and the busiest, up to a limit.

use super::encoder::Encoder;
use crate::analysis::status::usage::{COUNTERS, Top};
use crate::model::Millis;
use crate::model::collections::{DatabaseStats, Sizes};
use crate::query::LargestSizes;

type Family<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

#[rustfmt::skip]
const DATABASE_FAMILIES: [Family<DatabaseStats>; 8] = [
    ("mongodb_dbstats_avgObjSize", "Mean bytes of a document.", |database| database.sizes.average_document_bytes),
    ("mongodb_dbstats_collections", "Collections.", |database| database.collections),
    ("mongodb_dbstats_dataSize", "Bytes of documents, uncompressed.", |database| database.sizes.data_bytes),
    ("mongodb_dbstats_fsTotalSize", "Bytes of the file system that holds the database.", |database| database.filesystem_total_bytes),
    ("mongodb_dbstats_fsUsedSize", "Bytes in use on that file system.", |database| database.filesystem_used_bytes),
    ("mongodb_dbstats_indexSize", "Bytes of indexes.", |database| database.sizes.index_bytes),
    ("mongodb_dbstats_indexes", "Indexes.", |database| database.indexes),
    ("mongodb_mongod_db_collections_total", "Collections.", |database| database.collections),
];

#[rustfmt::skip]
const SHARD_FAMILIES: [Family<DatabaseStats>; 4] = [
    ("mongodb_mongos_db_collections_total", "A database's collections on one shard.", |shard| shard.collections),
    ("mongodb_mongos_db_data_size_bytes", "A database's documents on one shard, uncompressed.", |shard| shard.sizes.data_bytes),
    ("mongodb_mongos_db_index_size_bytes", "A database's index bytes on one shard.", |shard| shard.sizes.index_bytes),
    ("mongodb_mongos_db_indexes_total", "A database's indexes on one shard.", |shard| shard.indexes),
];

#[rustfmt::skip]
const COLLECTION_FAMILIES: [Family<Sizes>; 3] = [
    ("mongodb_collstats_storageStats_count", "Documents.", |sizes| sizes.documents),
    ("mongodb_collstats_storageStats_storageSize", "Bytes on disk, without indexes.", |sizes| sizes.storage_bytes),
    ("mongodb_collstats_storageStats_totalSize", "Bytes on disk, with indexes.", |sizes| Some(sizes.storage_bytes? + sizes.index_bytes?)),
];

pub(super) fn add(encoder: &mut Encoder, sizes: &LargestSizes, limit: usize, now: Millis) {
    let LargestSizes { databases, collections, top } = sizes;
    for (name, help, value) in DATABASE_FAMILIES {
        let mut rows = encoder.gauge(name, help).with_topology();
        for database in databases.iter().filter(|database| database.shards.is_empty()) {
            rows.add(&[("database", &database.name)], value(database));
        }
    }
    for (name, help, value) in SHARD_FAMILIES {
        let mut rows = encoder.gauge(name, help);
        for database in databases {
            database
                .shards
                .iter()
                .for_each(|shard| rows.add(&[("db", &database.name), ("shard", &shard.name)], value(shard)));
        }
    }
    for (name, help, value) in COLLECTION_FAMILIES {
        let mut rows = encoder.gauge(name, help).with_topology();
        for collection in collections {
            let [name, database] = namespace_labels(&collection.namespace);
            // Only a router's view of a collection has a shard.
            rows.add(&[name, database, ("shard", "")], value(&collection.sizes));
        }
    }
    top.iter().for_each(|top| add_top(encoder, top, limit));
    let oldest = databases
        .iter()
        .map(|database| database.measured)
        .chain(collections.iter().map(|collection| collection.measured))
        .min();
    let mut age = encoder.gauge(
        "leafwatch_sizes_age_seconds",
        "The age of the oldest database or collection size in this scrape.",
    );
    age.add(&[], oldest.map(|measured| (now - measured) as f64 / 1000.0));
}

fn add_top(encoder: &mut Encoder, top: &Top, limit: usize) {
    let busiest = top.ranked();
    let is_exported = |(_, path): &(usize, &&str)| !path.starts_with("total") && !path.contains("Lock");
    for (index, path) in COUNTERS.iter().enumerate().filter(is_exported) {
        let help = if path.ends_with("time") {
            "Microseconds spent in a collection."
        } else {
            "Operations on a collection."
        };
        let mut rows =
            encoder.counter(&format!("mongodb_top_{}", path.replace('/', "_")), help).with_topology();
        for (namespace, counters) in busiest.iter().take(limit) {
            rows.add(&namespace_labels(namespace), counters[index]);
        }
    }
}

fn namespace_labels(namespace: &str) -> [(&str, &str); 2] {
    let (database, collection) = namespace.split_once('.').unwrap_or((namespace, ""));
    [("collection", collection), ("database", database)]
}
