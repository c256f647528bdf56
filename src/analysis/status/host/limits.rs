//! The cores and the memory that a server may use.

use bson::RawDocument;

use crate::model::reply::Reply;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub cores: Option<f64>,
    pub memory_bytes: Option<f64>,
}

impl Limits {
    /// Reads a hostInfo reply.
    pub fn read(reply: &RawDocument) -> Self {
        let system = |key| reply.section("system")?.number(key);
        let cores = [system("numCores"), system("numCoresAvailableToProcess"), cpu_quota(reply)];
        let memory_mib = least([system("memSizeMB"), system("memLimitMB")]);
        Self { cores: least(cores), memory_bytes: memory_mib.map(|mib| mib * 1024.0 * 1024.0) }
    }
}

/// A limit that the server could not read is 0 or -1.
fn least(limits: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    limits.into_iter().flatten().filter(|limit| limit.is_finite() && *limit > 0.0).reduce(f64::min)
}

/// The text of the cgroup's `cpu.max`: the time allowed, or `max`, and the period.
fn cpu_quota(reply: &RawDocument) -> Option<f64> {
    let (allowed, period) = reply.text("extra/cpuMax")?.trim().split_once(' ')?;
    Some(allowed.parse::<f64>().ok()? / period.parse::<f64>().ok()?)
}

#[cfg(test)]
mod tests {
    use bson::rawdoc;

    use super::*;

    #[test]
    fn the_tightest_limit_counts() {
        let cores = |available: i32, quota: &str| {
            let system = rawdoc! { "numCores": 16, "numCoresAvailableToProcess": available };
            Limits::read(&rawdoc! { "system": system, "extra": { "cpuMax": quota } }).cores
        };
        assert_eq!(cores(-1, "max 100000"), Some(16.0));
        assert_eq!(cores(4, "800000 100000"), Some(4.0));
        assert_eq!(cores(4, "150000 100000"), Some(1.5));
        let memory = rawdoc! { "system": { "memSizeMB": 4096, "memLimitMB": 1 } };
        assert_eq!(Limits::read(&memory), Limits { cores: None, memory_bytes: Some(1_048_576.0) });
    }
}
