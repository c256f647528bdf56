//! Fields that moved between versions, or that both tables read.

use super::types::Field;

pub const CURSORS_OPEN: Field = "metrics/cursor/open/total|cursors/totalOpen";
pub const CURSORS_TIMED_OUT: Field = "metrics/cursor/timedOut|cursors/timedOut";
pub const INDEX_ACCESSES: Field = "indexCounters/accesses|indexCounters/btree/accesses";
pub const INDEX_MISSES: Field = "indexCounters/misses|indexCounters/btree/misses";
pub const KEYS_SCANNED: Field = "metrics/queryExecutor/scanned";
pub const DOCUMENTS_SCANNED: Field = "metrics/queryExecutor/scannedObjects";

pub const CACHE_USED: Field = "wiredTiger/cache/bytes currently in the cache";
pub const CACHE_DIRTY: Field = "wiredTiger/cache/tracked dirty bytes in the cache";
pub const CACHE_MAX: Field = "wiredTiger/cache/maximum bytes configured";
pub const CACHE_READ: Field = "wiredTiger/cache/bytes read into cache";
pub const CACHE_WRITTEN: Field = "wiredTiger/cache/bytes written from cache";

// Tickets left `wiredTiger` for `queues` in 8.0.
macro_rules! tickets {
    ($path:literal) => {
        concat!("queues/execution/", $path, "|wiredTiger/concurrentTransactions/", $path)
    };
}
pub const READ_TICKETS_OUT: Field = tickets!("read/out");
pub const WRITE_TICKETS_OUT: Field = tickets!("write/out");
pub const READ_TICKETS_FREE: Field = tickets!("read/available");
pub const WRITE_TICKETS_FREE: Field = tickets!("write/available");
pub const READ_TICKETS_TOTAL: Field = tickets!("read/totalTickets");
pub const WRITE_TICKETS_TOTAL: Field = tickets!("write/totalTickets");
pub const READ_TICKETS_QUEUED: Field =
    "queues/execution/read/normalPriority/queueLength|wiredTiger/concurrentTransactions/read/queueLength";
pub const WRITE_TICKETS_QUEUED: Field =
    "queues/execution/write/normalPriority/queueLength|wiredTiger/concurrentTransactions/write/queueLength";

// Checkpoints got a section of their own in 8.0.
macro_rules! checkpoint {
    ($key:literal) => {
        concat!("wiredTiger/checkpoint/", $key, "|wiredTiger/transaction/transaction checkpoint ", $key)
    };
}
pub const CHECKPOINT_MIN: Field = checkpoint!("min time (msecs)");
pub const CHECKPOINT_MAX: Field = checkpoint!("max time (msecs)");
pub const CHECKPOINT_TOTAL: Field = checkpoint!("total time (msecs)");
pub const CHECKPOINT_LAST: Field = checkpoint!("most recent time (msecs)");

/// From 8.0 only attempts are counted.
pub const APPLICATION_EVICTIONS: Field = "wiredTiger/cache/pages evicted by application threads|\
                                          wiredTiger/cache/page evict attempts by application threads";
pub const CACHE_WAIT: Field = "wiredTiger/thread-yield/application thread time waiting for cache (usecs)";

// A guest's time is already in `user_ms` and `nice_ms`.
macro_rules! host_cpu {
    ($($more:literal)*) => {
        concat!(
            "systemMetrics/cpu/user_ms+systemMetrics/cpu/nice_ms+systemMetrics/cpu/system_ms+",
            "systemMetrics/cpu/irq_ms+systemMetrics/cpu/softirq_ms+systemMetrics/cpu/steal_ms",
            $("+systemMetrics/cpu/", $more,)*
        )
    };
}
pub const HOST_CPU_BUSY: Field = host_cpu!();
pub const HOST_CPU_ALL: Field = host_cpu!("idle_ms" "iowait_ms");
