use bson::{DateTime, RawDocumentBuf, rawdoc};
use proptest::prelude::*;

use super::*;
use crate::analysis::status::catalog::{SERIES, Unit};
use crate::model::Moment;

const START: Millis = 1_772_618_400_000;

/// The capture's sample at a second, of a host with two cores whose counters grow steadily.
fn data(second: i64) -> RawDocumentBuf {
    let disk = |busy_ms: i64, read_ms: i64| {
        rawdoc! {
            "reads": 10 * second, "read_time_ms": read_ms * second, "read_sectors": 8 * second,
            "writes": 7, "write_time_ms": 7, "write_sectors": 7, "io_time_ms": busy_ms * second,
        }
    };
    rawdoc! {
        "serverStatus": { "metrics": { "commands": {
            "<UNKNOWN>": second, "find": { "failed": 2 * second }, "hello": { "failed": 9 * second },
        } } },
        "systemMetrics": {
            "start": DateTime::from_millis(START + second * 1000),
            "cpu": {
                "user_ms": 500 * second, "nice_ms": 0, "system_ms": 200 * second, "idle_ms": 1000 * second,
                "iowait_ms": 200 * second, "irq_ms": 0, "softirq_ms": 0, "steal_ms": 100 * second,
                "guest_ms": 400 * second,
            },
            "memory": { "MemAvailable_kb": 2, "SwapTotal_kb": 8, "SwapFree_kb": 5 },
            "pressure": { "io": { "some": { "totalMicros": 250_000 * second } } },
            "disks": { "sda": disk(100, 900), "nvme0n1": disk(600, 30), "cciss/c0d0": disk(0, 0) },
        },
    }
}

fn read(reader: &mut UsageReader, data: RawDocumentBuf, second: i64, own_failures: f64) -> Capture {
    let now = Moment { wall: START + second * 1000, monotonic: second * 1000 };
    reader.read(&rawdoc! { "data": data }, now, Some(START), own_failures)
}

#[track_caller]
fn new(capture: Capture) -> Arc<Usage> {
    let Capture::New(usage) = capture else { panic!("{capture:?}") };
    usage
}

#[test]
fn two_samples_give_the_hosts_rates_and_its_busiest_disk() {
    let layouts: [fn(i64) -> RawDocumentBuf; 2] = [data, |second| rawdoc! { "common": data(second) }];
    for layout in layouts {
        let mut reader = UsageReader::default();
        let first = new(read(&mut reader, layout(1), 1, 0.0));
        assert_eq!(first.sample.get("host_memory_available_bytes"), Some(2048.0));
        assert_eq!(first.sample.get("host_cpu_percent"), None);
        let usage = new(read(&mut reader, layout(6), 6, 0.0));
        for (id, value) in [
            ("host_cpu_percent", Some(40.0)),
            ("host_iowait_percent", Some(10.0)),
            ("host_steal_percent", Some(5.0)),
            ("host_swap_used_bytes", Some(3072.0)),
            ("host_io_pressure_percent", Some(25.0)),
            ("host_cpu_pressure_percent", None),
            ("disk_busy_percent", Some(60.0)),
            ("disk_read_latency_ms", Some(3.0)),
            ("disk_write_latency_ms", None),
            ("disk_read_bytes_per_second", Some(4096.0)),
            ("failed_commands_per_second", Some(2.0)),
            ("cpu_percent", None),
        ] {
            assert_eq!(usage.sample.get(id), value, "{id}");
        }
        assert_eq!(Vec::from_iter(usage.disks.keys()), ["cciss_c0d0", "nvme0n1", "sda"]);
    }
}

#[test]
fn a_capture_that_has_stopped_gives_nothing_and_resumes_without_a_rate() {
    let mut reader = UsageReader::default();
    assert!(matches!(read(&mut reader, rawdoc! {}, 1, 0.0), Capture::NothingNew));
    assert!(matches!(read(&mut reader, rawdoc! {}, 20, 0.0), Capture::Stopped));
    assert!(matches!(read(&mut reader, data(1), 21, 0.0), Capture::NothingNew), "old when first seen");
    new(read(&mut reader, data(30), 30, 0.0));
    assert!(matches!(read(&mut reader, data(30), 35, 0.0), Capture::NothingNew));
    assert!(matches!(read(&mut reader, data(30), 200, 0.0), Capture::Stopped));
    assert_eq!(new(read(&mut reader, data(900), 900, 0.0)).sample.get("host_cpu_percent"), None);
}

#[test]
fn a_clock_that_was_set_gives_no_rate() {
    let mut reader = UsageReader::default();
    new(read(&mut reader, data(1), 1, 0.0));
    let now = Moment { wall: START + 3_600_000, monotonic: 6000 };
    let usage = new(reader.read(&rawdoc! { "data": data(3600) }, now, None, 0.0));
    assert_eq!(usage.sample.get("disk_busy_percent"), None);
}

#[test]
fn our_own_failures_are_left_out_even_when_the_capture_sees_them_late() {
    let mut reader = UsageReader::default();
    let rates = [(0, 0.0), (5, 15.0), (10, 15.0), (15, 15.0)].map(|(second, ours)| {
        new(read(&mut reader, data(second), second, ours)).sample.get("failed_commands_per_second")
    });
    assert_eq!(rates, [None, Some(0.0), Some(1.0), Some(2.0)]);
}

#[test]
fn an_answer_stands_until_it_is_stale() {
    let mut host = Host::default();
    host.apply(HostChange::Usage(new(read(&mut UsageReader::default(), data(0), 0, 0.0))), 0);
    host.apply(HostChange::Space(Space { total_bytes: 10.0, used_bytes: 7.0 }), 0);
    host.apply(HostChange::Limits(Limits { cores: Some(2.0), memory_bytes: None }), 0);
    let at = |now, poll_interval_ms| {
        let (mut host, mut sample) = (host.clone(), Sample::gap());
        host.drop_stale(now, poll_interval_ms);
        host.complete(&mut sample);
        ["host_memory_available_bytes", "disk_free_bytes", "host_cores"].map(|id| sample.get(id))
    };
    assert_eq!(at(14_000, 1000), [Some(2048.0), Some(3.0), Some(2.0)]);
    assert_eq!(at(16_000, 1000), [None, Some(3.0), Some(2.0)]);
    assert_eq!(at(61_000, 1000), [None, None, Some(2.0)]);
    assert_eq!(at(61_000, 60_000), at(0, 1000));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_samples_in_any_order_give_no_impossible_value(
        samples in prop::collection::vec((0..12_i64, prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4)), 1..6),
    ) {
        let mut reader = UsageReader::default();
        for (second, damage) in samples {
            let mut bytes = data(second).into_bytes();
            for (position, byte) in damage {
                // Within its length and its last byte, which the client checks.
                let position = 4 + position.index(bytes.len() - 5);
                bytes[position] = byte;
            }
            let Capture::New(usage) = read(&mut reader, RawDocumentBuf::from_bytes(bytes).unwrap(), 12, 0.0) else { continue };
            for (index, series) in SERIES.iter().enumerate() {
                let most = if series.unit == Unit::Percent { 100.0 } else { f64::MAX };
                prop_assert!(usage.sample.at(index).is_none_or(|value| (0.0..=most).contains(&value)), "{}", series.id);
            }
            prop_assert!(usage.disks.keys().all(|name| name.chars().all(|letter| letter == '_' || letter.is_ascii_alphanumeric())));
        }
    }
}
