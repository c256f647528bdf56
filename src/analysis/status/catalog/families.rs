//! The server's own counters, under the names that existing dashboards query.
//!
//! A router exports `mongodb_mongod_*` as `mongodb_mongos_*`, and the other older names under both forms.

use super::fields::*;
use super::types::Family;
use super::types::Members::{self, Keys, Named, One};
use super::types::MetricKind::{self, Counter, Gauge};

/// In a name, it stands for each of the host's disks.
pub const DISK_IN_NAME: &str = "DISK";

const OPERATIONS: &[&str] = &["command", "delete", "getmore", "insert", "query", "update"];
const ASSERTS: &[&str] = &["msg", "regular", "rollovers", "tripwire", "user", "warning"];
#[rustfmt::skip]
const CONNECTIONS: &[&str] = &[
    "active", "available", "awaitingTopologyChanges", "current", "exhaustHello", "exhaustIsMaster", "loadBalanced",
    "queuedForEstablishment", "rejected", "threaded", "totalCreated",
];
#[rustfmt::skip]
const CURSORS: &[(&str, &str)] = &[
    ("multiTarget", "metrics/cursor/open/multiTarget"), ("noTimeout", "metrics/cursor/open/noTimeout|cursors/totalNoTimeout"),
    ("pinned", "metrics/cursor/open/pinned"), ("queuedData", "metrics/cursor/open/queuedData"),
    ("singleTarget", "metrics/cursor/open/singleTarget"), ("total", CURSORS_OPEN),
];

/// The four `opLatencies` sections under the given label values.
macro_rules! latencies {
    ($key:literal: $commands:literal, $reads:literal, $writes:literal) => {
        &[
            ($commands, concat!("opLatencies/commands/", $key)),
            ($reads, concat!("opLatencies/reads/", $key)),
            ("transactions", concat!("opLatencies/transactions/", $key)),
            ($writes, concat!("opLatencies/writes/", $key)),
        ]
    };
}

const fn topology(name: &'static str, kind: MetricKind, members: Members, help: &'static str) -> Family {
    Family { name, kind, topology_labels: true, members, help }
}

const fn plain(name: &'static str, kind: MetricKind, members: Members, help: &'static str) -> Family {
    Family { name, kind, topology_labels: false, members, help }
}

#[rustfmt::skip]
pub static FAMILIES: &[Family] = &[
    topology("mongodb_instance_uptime_seconds", Gauge, One("uptime"), "Seconds since the server started."),
    topology("mongodb_ss_uptime", Gauge, One("uptime"), "Seconds since the server started."),
    plain("mongodb_memory", Gauge, Keys("type", "mem", &["mapped", "resident", "virtual"]), "Memory of the process in MiB."),
    topology("mongodb_extra_info_page_faults_total", Counter, One("extra_info/page_faults"), "Page faults."),
    topology("mongodb_asserts_total", Counter, Keys("type", "asserts", ASSERTS), "Assertions raised."),
    topology("mongodb_connections", Gauge, Keys("state", "connections", CONNECTIONS), "Client connections."),
    topology("mongodb_ss_connections", Gauge, Keys("conn_type", "connections", CONNECTIONS), "Client connections."),
    topology("mongodb_ss_network_bytesIn", Counter, One("network/bytesIn"), "Bytes received."),
    topology("mongodb_ss_network_bytesOut", Counter, One("network/bytesOut"), "Bytes sent."),
    topology("mongodb_ss_network_numRequests", Counter, One("network/numRequests"), "Messages received."),

    topology("mongodb_op_counters_total", Counter, Keys("type", "opcounters", OPERATIONS), "Operations received."),
    topology("mongodb_ss_opcounters", Counter, Keys("legacy_op_type", "opcounters", OPERATIONS), "Operations received."),
    topology("mongodb_mongod_op_counters_repl_total", Counter, Keys("type", "opcountersRepl", OPERATIONS), "Operations applied from the oplog."),
    topology("mongodb_ss_opcountersRepl", Counter, Keys("legacy_op_type", "opcountersRepl", OPERATIONS), "Operations applied from the oplog."),
    plain("mongodb_mongod_op_latencies_latency_total", Counter, Named("type", latencies!("latency": "command", "read", "write")), "Microseconds spent in operations."),
    plain("mongodb_mongod_op_latencies_ops_total", Counter, Named("type", latencies!("ops": "command", "read", "write")), "Operations that were timed."),
    plain("mongodb_ss_opLatencies_latency", Counter, Named("op_type", latencies!("latency": "commands", "reads", "writes")), "Microseconds spent in operations."),
    plain("mongodb_ss_opLatencies_ops", Counter, Named("op_type", latencies!("ops": "commands", "reads", "writes")), "Operations that were timed."),

    topology("mongodb_mongod_global_lock_current_queue", Gauge, Named("type", &[
        ("reader", "globalLock/currentQueue/readers"), ("total", "globalLock/currentQueue/total"), ("writer", "globalLock/currentQueue/writers"),
    ]), "Operations that wait for a lock."),
    topology("mongodb_ss_globalLock_currentQueue", Gauge, Keys("count_type", "globalLock/currentQueue", &["readers", "total", "writers"]), "Operations that wait for a lock."),
    topology("mongodb_ss_globalLock_activeClients_readers", Gauge, One("globalLock/activeClients/readers"), "Reads in progress."),
    topology("mongodb_ss_globalLock_activeClients_writers", Gauge, One("globalLock/activeClients/writers"), "Writes in progress."),
    topology("mongodb_ss_flowControl_isLaggedCount", Counter, One("flowControl/isLaggedCount"), "Times that flow control engaged."),
    topology("mongodb_ss_flowControl_isLaggedTimeMicros", Counter, One("flowControl/isLaggedTimeMicros"), "Microseconds that flow control was engaged."),

    topology("mongodb_mongod_metrics_document_total", Counter, Keys("state", "metrics/document", &["deleted", "inserted", "returned", "updated"]), "Documents read and written."),
    plain("mongodb_mongod_metrics_query_executor_total", Counter, Named("state", &[("scanned", KEYS_SCANNED), ("scanned_objects", DOCUMENTS_SCANNED)]), "Index keys and documents read by queries."),
    topology("mongodb_mongod_metrics_cursor_open", Gauge, Named("state", CURSORS), "Open cursors."),
    topology("mongodb_ss_metrics_cursor_open", Gauge, Named("csr_type", CURSORS), "Open cursors."),
    plain("mongodb_mongod_cursors", Gauge, Named("state", &[("timed_out", CURSORS_TIMED_OUT), ("total_open", CURSORS_OPEN)]), "Cursors, under the oldest dashboards' name."),
    topology("mongodb_mongod_metrics_cursor_timed_out_total", Counter, One(CURSORS_TIMED_OUT), "Cursors closed for being idle."),
    topology("mongodb_ss_metrics_cursor_timedOut", Counter, One(CURSORS_TIMED_OUT), "Cursors closed for being idle."),
    topology("mongodb_mongod_metrics_ttl_deleted_documents_total", Counter, One("metrics/ttl/deletedDocuments"), "Documents deleted by TTL indexes."),
    topology("mongodb_ss_metrics_ttl_deletedDocuments", Counter, One("metrics/ttl/deletedDocuments"), "Documents deleted by TTL indexes."),
    topology("mongodb_mongod_metrics_get_last_error_wtime_num_total", Counter, One("metrics/getLastError/wtime/num"), "Writes that waited for other members."),
    topology("mongodb_mongod_metrics_get_last_error_wtime_total_milliseconds", Counter, One("metrics/getLastError/wtime/totalMillis"), "Milliseconds that writes waited for other members."),
    topology("mongodb_mongod_metrics_get_last_error_wtimeouts_total", Counter, One("metrics/getLastError/wtimeouts"), "Write concerns that timed out."),

    topology("mongodb_ss_repl_isWritablePrimary", Gauge, One("repl/isWritablePrimary|repl/ismaster"), "1 on a primary that accepts writes."),
    topology("mongodb_mongod_metrics_repl_apply_batches_total_milliseconds", Counter, One("metrics/repl/apply/batches/totalMillis"), "Milliseconds spent applying oplog batches."),
    topology("mongodb_mongod_metrics_repl_apply_ops_total", Counter, One("metrics/repl/apply/ops"), "Oplog entries applied."),
    topology("mongodb_mongod_metrics_repl_network_getmores_total_milliseconds", Counter, One("metrics/repl/network/getmores/totalMillis"), "Milliseconds spent fetching the oplog."),
    topology("mongodb_ss_metrics_repl_buffer_apply_count", Gauge, One("metrics/repl/buffer/apply/count|metrics/repl/buffer/count"), "Oplog entries that wait to be applied."),
    topology("mongodb_ss_metrics_repl_buffer_apply_sizeBytes", Gauge, One("metrics/repl/buffer/apply/sizeBytes|metrics/repl/buffer/sizeBytes"), "Bytes of oplog that wait to be applied."),
    topology("mongodb_ss_metrics_repl_buffer_apply_maxSizeBytes", Gauge, One("metrics/repl/buffer/apply/maxSizeBytes|metrics/repl/buffer/maxSizeBytes"), "Size of the buffer for oplog entries."),

    plain("mongodb_mongod_wiredtiger_cache_bytes", Gauge, Named("type", &[("dirty", CACHE_DIRTY), ("total", CACHE_USED)]), "Bytes in the cache."),
    plain("mongodb_mongod_wiredtiger_cache_bytes_total", Counter, Named("type", &[("read", CACHE_READ), ("written", CACHE_WRITTEN)]), "Bytes read into and written from the cache."),
    topology("mongodb_mongod_wiredtiger_cache_max_bytes", Gauge, One(CACHE_MAX), "The configured size of the cache."),
    plain("mongodb_mongod_wiredtiger_cache_pages", Gauge, Named("type", &[
        ("dirty", "wiredTiger/cache/tracked dirty pages in the cache"), ("total", "wiredTiger/cache/pages currently held in the cache"),
    ]), "Pages in the cache."),
    plain("mongodb_mongod_wiredtiger_cache_evicted_total", Counter, One("wiredTiger/cache/modified pages evicted+wiredTiger/cache/unmodified pages evicted"), "Pages evicted from the cache."),
    plain("mongodb_mongod_wiredtiger_blockmanager_bytes_total", Counter, Named("type", &[
        ("read", "wiredTiger/block-manager/bytes read"), ("read_mapped", "wiredTiger/block-manager/mapped bytes read"),
        ("written", "wiredTiger/block-manager/bytes written"),
    ]), "Bytes read from and written to data files."),
    plain("mongodb_mongod_wiredtiger_concurrent_transactions_out_tickets", Gauge, Named("txn_rw", &[("read", READ_TICKETS_OUT), ("write", WRITE_TICKETS_OUT)]), "Tickets in use."),
    plain("mongodb_mongod_wiredtiger_concurrent_transactions_total_tickets", Gauge, Named("txn_rw", &[("read", READ_TICKETS_TOTAL), ("write", WRITE_TICKETS_TOTAL)]), "Tickets in all."),
    plain("mongodb_ss_wt_concurrentTransactions_available", Gauge, Named("txn_rw", &[("read", READ_TICKETS_FREE), ("write", WRITE_TICKETS_FREE)]), "Tickets not in use."),
    plain("mongodb_ss_wt_concurrentTransactions_queueLength", Gauge, Named("txn_rw", &[("read", READ_TICKETS_QUEUED), ("write", WRITE_TICKETS_QUEUED)]), "Operations that wait for a ticket."),
    plain("mongodb_mongod_wiredtiger_log_bytes_total", Counter, Named("type", &[
        // Dashboards know the bytes written under this odd label value.
        ("payload", "wiredTiger/log/log bytes of payload data"), ("unwritten", "wiredTiger/log/log bytes written"),
    ]), "Bytes given to the journal (payload) and written to it (unwritten)."),
    plain("mongodb_mongod_wiredtiger_log_operations_total", Counter, Named("type", &[
        ("flush", "wiredTiger/log/log flush operations"), ("scan", "wiredTiger/log/log scan operations"),
        ("scan_double", "wiredTiger/log/log scan records requiring two reads"), ("sync", "wiredTiger/log/log sync operations"),
        ("sync_dir", "wiredTiger/log/log sync_dir operations"), ("write", "wiredTiger/log/log write operations"),
    ]), "Journal operations."),
    plain("mongodb_mongod_wiredtiger_log_records_total", Counter, Named("type", &[
        ("compressed", "wiredTiger/log/log records compressed"), ("uncompressed", "wiredTiger/log/log records not compressed"),
    ]), "Journal records."),
    topology("mongodb_mongod_wiredtiger_session_open_sessions_total", Gauge, One("wiredTiger/session/open session count"), "Open storage engine sessions."),
    plain("mongodb_mongod_wiredtiger_transactions_checkpoint_milliseconds", Gauge, Named("type", &[("max", CHECKPOINT_MAX), ("min", CHECKPOINT_MIN)]), "The longest and the shortest checkpoint."),
    topology("mongodb_mongod_wiredtiger_transactions_checkpoint_milliseconds_total", Counter, One(CHECKPOINT_TOTAL), "Milliseconds spent in checkpoints."),
    plain("mongodb_mongod_wiredtiger_transactions_total", Counter, Named("type", &[
        ("committed", "wiredTiger/transaction/transactions committed"), ("rolled_back", "wiredTiger/transaction/transactions rolled back"),
    ]), "Storage engine transactions."),

    topology("mongodb_ss_extra_info_user_time_us", Counter, One("extra_info/user_time_us"), "Microseconds of CPU in the server's own code."),
    topology("mongodb_ss_extra_info_system_time_us", Counter, One("extra_info/system_time_us"), "Microseconds of CPU in the kernel for the server."),
    topology("mongodb_sys_cpu_user_ms", Counter, One("systemMetrics/cpu/user_ms"), "Milliseconds of the host's CPU in programs."),
    topology("mongodb_sys_cpu_nice_ms", Counter, One("systemMetrics/cpu/nice_ms"), "Milliseconds of the host's CPU in programs of low priority."),
    topology("mongodb_sys_cpu_system_ms", Counter, One("systemMetrics/cpu/system_ms"), "Milliseconds of the host's CPU in the kernel."),
    topology("mongodb_sys_cpu_idle_ms", Counter, One("systemMetrics/cpu/idle_ms"), "Milliseconds of the host's CPU idle."),
    topology("mongodb_sys_cpu_iowait_ms", Counter, One("systemMetrics/cpu/iowait_ms"), "Milliseconds of the host's CPU idle while a disk was waited for."),
    topology("mongodb_sys_cpu_irq_ms", Counter, One("systemMetrics/cpu/irq_ms"), "Milliseconds of the host's CPU in interrupts."),
    topology("mongodb_sys_cpu_softirq_ms", Counter, One("systemMetrics/cpu/softirq_ms"), "Milliseconds of the host's CPU in soft interrupts."),
    topology("mongodb_sys_cpu_steal_ms", Counter, One("systemMetrics/cpu/steal_ms"), "Milliseconds of the host's CPU taken by the hypervisor."),
    topology("mongodb_sys_cpu_num_cpus", Gauge, One("systemMetrics/cpu/num_cpus"), "Cores, on older servers."),
    topology("mongodb_sys_cpu_num_logical_cores", Gauge, One("systemMetrics/cpu/num_logical_cores"), "The host's cores."),
    topology("mongodb_sys_cpu_num_cores_available_to_process", Gauge, One("systemMetrics/cpu/num_cores_available_to_process"), "Cores that the server may run on."),
    topology("mongodb_sys_cpu_ctxt", Counter, One("systemMetrics/cpu/ctxt"), "Context switches."),
    topology("mongodb_sys_cpu_procs_running", Gauge, One("systemMetrics/cpu/procs_running"), "Threads that run or wait for a core."),
    topology("mongodb_sys_cpu_procs_blocked", Gauge, One("systemMetrics/cpu/procs_blocked"), "Threads that wait for a disk."),
    topology("mongodb_sys_memory_MemTotal_kb", Gauge, One("systemMetrics/memory/MemTotal_kb"), "KiB of memory."),
    topology("mongodb_sys_memory_MemFree_kb", Gauge, One("systemMetrics/memory/MemFree_kb"), "KiB of memory that holds nothing."),
    topology("mongodb_sys_memory_MemAvailable_kb", Gauge, One("systemMetrics/memory/MemAvailable_kb"), "KiB of memory that can be given out without swapping."),
    topology("mongodb_sys_memory_Buffers_kb", Gauge, One("systemMetrics/memory/Buffers_kb"), "KiB of block device buffers."),
    topology("mongodb_sys_memory_Cached_kb", Gauge, One("systemMetrics/memory/Cached_kb"), "KiB of cached files."),
    topology("mongodb_sys_memory_Dirty_kb", Gauge, One("systemMetrics/memory/Dirty_kb"), "KiB of cached files that are not yet on disk."),
    topology("mongodb_sys_memory_SwapTotal_kb", Gauge, One("systemMetrics/memory/SwapTotal_kb"), "KiB of swap space."),
    topology("mongodb_sys_memory_SwapFree_kb", Gauge, One("systemMetrics/memory/SwapFree_kb"), "KiB of free swap space."),
    topology("mongodb_sys_vmstat_pgmajfault", Counter, One("systemMetrics/vmstat/pgmajfault"), "Page faults that needed a disk."),
    topology("mongodb_sys_vmstat_pswpin", Counter, One("systemMetrics/vmstat/pswpin"), "Pages read from swap."),
    topology("mongodb_sys_vmstat_pswpout", Counter, One("systemMetrics/vmstat/pswpout"), "Pages written to swap."),
    topology("mongodb_sys_pressure_cpu_some_totalMicros", Counter, One("systemMetrics/pressure/cpu/some/totalMicros"), "Microseconds that some task waited for a core."),
    topology("mongodb_sys_pressure_memory_some_totalMicros", Counter, One("systemMetrics/pressure/memory/some/totalMicros"), "Microseconds that some task waited for memory."),
    topology("mongodb_sys_pressure_io_some_totalMicros", Counter, One("systemMetrics/pressure/io/some/totalMicros"), "Microseconds that some task waited for a disk."),
    topology("mongodb_sys_disks_DISK_reads", Counter, One("disk/reads"), "Reads that ended."),
    topology("mongodb_sys_disks_DISK_writes", Counter, One("disk/writes"), "Writes that ended."),
    topology("mongodb_sys_disks_DISK_read_sectors", Counter, One("disk/read_sectors"), "Sectors of 512 bytes read."),
    topology("mongodb_sys_disks_DISK_write_sectors", Counter, One("disk/write_sectors"), "Sectors of 512 bytes written."),
    topology("mongodb_sys_disks_DISK_read_time_ms", Counter, One("disk/read_time_ms"), "Milliseconds that reads took."),
    topology("mongodb_sys_disks_DISK_write_time_ms", Counter, One("disk/write_time_ms"), "Milliseconds that writes took."),
    topology("mongodb_sys_disks_DISK_io_time_ms", Counter, One("disk/io_time_ms"), "Milliseconds that the disk had a request."),
    topology("mongodb_sys_disks_DISK_io_queued_ms", Counter, One("disk/io_queued_ms"), "Milliseconds that requests were queued or served, added up."),
];
