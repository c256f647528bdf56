//! The series of the page, the API and `stat`.

use super::fields::*;
use super::types::Formula::{
    self, Active, Cores, Gauge, LockHeld, LockWait, MemoryLimit, OplogWindow, Rate, Ratio, ReplicationLag,
    TimeShare,
};
use super::types::Series;
use super::types::Unit::{self, Bytes, BytesPerSecond, Count, Milliseconds, PerSecond, Percent, Seconds};
use crate::model::running::OperationState;

const MIB: f64 = 1024.0 * 1024.0;
const MICROS_TO_MS: f64 = 0.001;

const fn row(
    id: &'static str,
    title: &'static str,
    unit: Unit,
    formula: Formula,
    help: &'static str,
) -> Series {
    Series { id, title, unit, help, formula }
}

#[rustfmt::skip]
pub static SERIES: &[Series] = &[
    row("memory_resident_bytes", "Resident", Bytes, Gauge("mem/resident", MIB), "Memory that the process holds in RAM."),
    row("memory_virtual_bytes", "Virtual", Bytes, Gauge("mem/virtual", MIB), "Address space of the process."),
    row("memory_mapped_bytes", "Mapped", Bytes, Gauge("mem/mapped", MIB), "Data files mapped into memory by MMAPv1."),

    row("connections_current", "Open", Count, Gauge("connections/current", 1.0), "Open client connections."),
    row("connections_active", "Active", Count, Gauge("connections/active", 1.0), "Connections with an operation in progress."),
    row("connections_available", "Available", Count, Gauge("connections/available", 1.0), "Further connections that the server would accept."),
    row("connections_created_per_second", "New", PerSecond, Rate(&["connections/totalCreated"]), "Connections opened."),

    row("queries_per_second", "Queries", PerSecond, Rate(&["opcounters/query"]), "Queries received."),
    row("inserts_per_second", "Inserts", PerSecond, Rate(&["opcounters/insert"]), "Documents that clients asked to insert."),
    row("updates_per_second", "Updates", PerSecond, Rate(&["opcounters/update"]), "Update statements received."),
    row("deletes_per_second", "Deletes", PerSecond, Rate(&["opcounters/delete"]), "Delete statements received."),
    row("getmores_per_second", "getMores", PerSecond, Rate(&["opcounters/getmore"]), "Further batches fetched from cursors."),
    row("commands_per_second", "Commands", PerSecond, Rate(&["opcounters/command"]), "Other commands received."),
    row("requests_per_second", "Requests", PerSecond, Rate(&["network/numRequests"]), "Messages of any kind received."),
    row("replicated_inserts_per_second", "Inserts", PerSecond, Rate(&["opcountersRepl/insert"]), "Inserts applied from the oplog."),
    row("replicated_updates_per_second", "Updates", PerSecond, Rate(&["opcountersRepl/update"]), "Updates applied from the oplog."),
    row("replicated_deletes_per_second", "Deletes", PerSecond, Rate(&["opcountersRepl/delete"]), "Deletes applied from the oplog."),

    row("lock_percent", "Write lock held", Percent, LockHeld, "Before 3.0: the share of time that a write lock was held. From 2.2, the server-wide lock plus the most-locked database."),
    row("lock_wait_percent", "Waiting for locks", Percent, LockWait, "From 3.0: time spent waiting for locks over elapsed time. It passes 100 when several operations wait."),
    row("queued_operations", "Queued", Count, Gauge("globalLock/currentQueue/total", 1.0), "Operations that wait for a lock or a ticket."),
    row("queued_readers", "Queued readers", Count, Gauge("globalLock/currentQueue/readers", 1.0), "Reads that wait."),
    row("queued_writers", "Queued writers", Count, Gauge("globalLock/currentQueue/writers", 1.0), "Writes that wait."),
    row("active_readers", "Active readers", Count, Gauge("globalLock/activeClients/readers", 1.0), "Reads in progress."),
    row("active_writers", "Active writers", Count, Gauge("globalLock/activeClients/writers", 1.0), "Writes in progress."),

    row("read_latency_ms", "Reads", Milliseconds, Ratio("opLatencies/reads/latency", "opLatencies/reads/ops", MICROS_TO_MS), "Mean time of the reads that ended. Unknown when none did."),
    row("write_latency_ms", "Writes", Milliseconds, Ratio("opLatencies/writes/latency", "opLatencies/writes/ops", MICROS_TO_MS), "Mean time of the writes that ended. Unknown when none did."),
    row("command_latency_ms", "Commands", Milliseconds, Ratio("opLatencies/commands/latency", "opLatencies/commands/ops", MICROS_TO_MS), "Mean time of the other commands that ended."),

    row("keys_scanned_per_second", "Keys scanned", PerSecond, Rate(&[KEYS_SCANNED]), "Index keys read by queries."),
    row("documents_scanned_per_second", "Documents scanned", PerSecond, Rate(&[DOCUMENTS_SCANNED]), "Documents read by queries. Far more than are returned suggests a missing index."),
    row("documents_returned_per_second", "Returned", PerSecond, Rate(&["metrics/document/returned"]), "Documents sent to clients."),
    row("documents_inserted_per_second", "Inserted", PerSecond, Rate(&["metrics/document/inserted"]), "Documents inserted."),
    row("documents_updated_per_second", "Updated", PerSecond, Rate(&["metrics/document/updated"]), "Documents updated."),
    row("documents_deleted_per_second", "Deleted", PerSecond, Rate(&["metrics/document/deleted"]), "Documents deleted."),

    row("cache_used_bytes", "Used", Bytes, Gauge(CACHE_USED, 1.0), "Data in the WiredTiger cache."),
    row("cache_dirty_bytes", "Dirty", Bytes, Gauge(CACHE_DIRTY, 1.0), "Changed data in the cache that is not yet on disk."),
    row("cache_max_bytes", "Limit", Bytes, Gauge(CACHE_MAX, 1.0), "The configured size of the cache."),
    row("cache_read_bytes_per_second", "Read in", BytesPerSecond, Rate(&[CACHE_READ]), "Data read from disk into the cache."),
    row("cache_written_bytes_per_second", "Written out", BytesPerSecond, Rate(&[CACHE_WRITTEN]), "Data written from the cache to disk."),

    row("read_tickets_used", "Read, in use", Count, Gauge(READ_TICKETS_OUT, 1.0), "Reads admitted to the storage engine."),
    row("write_tickets_used", "Write, in use", Count, Gauge(WRITE_TICKETS_OUT, 1.0), "Writes admitted to the storage engine."),
    row("read_tickets_total", "Read, total", Count, Gauge(READ_TICKETS_TOTAL, 1.0), "Reads admitted at most. From 7.0 the server adjusts it."),
    row("write_tickets_total", "Write, total", Count, Gauge(WRITE_TICKETS_TOTAL, 1.0), "Writes admitted at most. From 7.0 the server adjusts it."),
    row("read_tickets_queued", "Read, queued", Count, Gauge(READ_TICKETS_QUEUED, 1.0), "Reads that wait for a ticket."),
    row("write_tickets_queued", "Write, queued", Count, Gauge(WRITE_TICKETS_QUEUED, 1.0), "Writes that wait for a ticket."),

    row("cursors_open", "Open", Count, Gauge(CURSORS_OPEN, 1.0), "Open cursors."),
    row("cursors_timed_out_per_second", "Timed out", PerSecond, Rate(&[CURSORS_TIMED_OUT]), "Cursors that the server closed for being idle."),
    row("page_faults_per_second", "Page faults", PerSecond, Rate(&["extra_info/page_faults"]), "Memory accesses that needed the disk. Windows counts soft faults too."),
    row("network_in_bytes_per_second", "In", BytesPerSecond, Rate(&["network/bytesIn"]), "Data received, before compression."),
    row("network_out_bytes_per_second", "Out", BytesPerSecond, Rate(&["network/bytesOut"]), "Data sent, before compression."),
    row("asserts_per_second", "Server", PerSecond, Rate(&["asserts/regular", "asserts/warning", "asserts/msg"]), "Internal errors and warnings."),
    row("user_asserts_per_second", "User", PerSecond, Rate(&["asserts/user"]), "Errors caused by a client, such as a duplicate key."),

    row("flushes_per_second", "Flushes", PerSecond, Rate(&["backgroundFlushing/flushes"]), "MMAPv1: flushes of the data files to disk."),
    row("flush_duration_ms", "Flush time", Milliseconds, Ratio("backgroundFlushing/total_ms", "backgroundFlushing/flushes", 1.0), "MMAPv1: how long a flush took. Unknown between flushes."),
    row("index_miss_percent", "Index misses", Percent, Ratio(INDEX_MISSES, INDEX_ACCESSES, 100.0), "Before 3.0: the share of index accesses that were not in memory."),

    row("replication_lag_seconds", "Lag", Seconds, ReplicationLag, "How far this member is behind the primary."),
    row("oplog_window_seconds", "Oplog window", Seconds, OplogWindow, "The time between the oldest and the newest oplog entry."),

    row("operations_running", "Running", Count, Active(OperationState::Running), "Applications' operations that are at work."),
    row("operations_waiting_for_lock", "Lock", Count, Active(OperationState::Lock), "Operations that wait for a lock."),
    row("operations_waiting_for_ticket", "Ticket", Count, Active(OperationState::Ticket), "Operations that wait to be admitted to the storage engine. Unknown from 3.0 to 4.0."),
    row("operations_waiting_for_write_concern", "Write concern", Count, Active(OperationState::WriteConcern), "Writes that wait for other members to confirm them."),
    row("operations_waiting_for_flow_control", "Flow control", Count, Active(OperationState::FlowControl), "Writes that the primary holds back because the majority lags."),

    row("cpu_percent", "Server", Percent, TimeShare("extra_info/user_time_us+extra_info/system_time_us"), "CPU that the server's process used. 100 is one core."),
    row("host_cores", "Cores", Count, Cores, "Cores that the server may use: the host's, or its container's limit where the server knows it."),
    row("host_memory_limit_bytes", "Limit", Bytes, MemoryLimit, "Memory that the server may use: the host's, or its container's limit where the server knows it."),
];

/// A series' position in [`SERIES`], and so in every sample.
pub fn series_index(id: &str) -> Option<usize> {
    SERIES.iter().position(|series| series.id == id)
}
