//! Collects one server's series, and joins several servers' into one exposition.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

use crate::hub::Status;
use crate::model::replication::{ARBITER, PRIMARY, SECONDARY};
use crate::model::server::{ClusterRole, Role};
use crate::model::text::printable;
use crate::status::catalog::Kind;

/// A longer label value is cut. MongoDB's namespaces have 255 bytes at most.
const MAX_LABEL_BYTES: usize = 255;

pub(super) struct Sheet {
    server_label: Option<LabelPair>,
    topology_labels: [LabelPair; 4],
    families: Vec<MetricFamily>,
}

/// One family, while its series are added.
pub(super) struct Rows<'a> {
    family: &'a mut MetricFamily,
    shared_labels: Vec<&'a LabelPair>,
    topology_labels: &'a [LabelPair],
}

impl Sheet {
    pub fn new(status: &Status, name_server: bool) -> Self {
        let state = &status.state;
        let cluster_role = match state.cluster_role {
            Some(ClusterRole::Router) => "mongos",
            Some(ClusterRole::Shard) => "shardsvr",
            Some(ClusterRole::Config) => "configsvr",
            None => "",
        };
        Self {
            server_label: name_server.then(|| label("server", &state.name)),
            topology_labels: [
                label("cl_id", state.build.cluster_id.as_deref().unwrap_or_default()),
                label("cl_role", cluster_role),
                label("rs_nm", state.set.as_deref().unwrap_or_default()),
                label("rs_state", &own_state(status).map(|state| state.to_string()).unwrap_or_default()),
            ],
            families: Vec::new(),
        }
    }

    pub fn gauge(&mut self, name: &str, help: &str) -> Rows<'_> {
        self.family(name, Kind::Gauge, help)
    }

    pub fn counter(&mut self, name: &str, help: &str) -> Rows<'_> {
        self.family(name, Kind::Counter, help)
    }

    pub fn family(&mut self, name: &str, kind: Kind, help: &str) -> Rows<'_> {
        self.start(name, if kind == Kind::Counter { MetricType::COUNTER } else { MetricType::GAUGE }, help)
    }

    /// `buckets` are upper bounds with the counts up to each.
    pub fn histogram(
        &mut self,
        name: &str,
        help: &str,
        buckets: impl Iterator<Item = (f64, u64)>,
        count: u64,
        sum: f64,
    ) {
        let bucket = |(bound, count)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        };
        let mut histogram = Histogram::default();
        histogram.set_bucket(buckets.map(bucket).collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
        self.start(name, MetricType::HISTOGRAM, help).push(&[]).set_histogram(histogram);
    }

    fn start(&mut self, name: &str, kind: MetricType, help: &str) -> Rows<'_> {
        let family = self.families.push_mut(MetricFamily::default());
        family.set_name(name.to_owned());
        family.set_help(help.to_owned());
        family.set_field_type(kind);
        Rows {
            family,
            shared_labels: self.server_label.iter().collect(),
            topology_labels: &self.topology_labels,
        }
    }
}

impl Rows<'_> {
    /// Adds `cl_id`, `cl_role`, `rs_nm` and `rs_state` to each series.
    pub fn with_topology(mut self) -> Self {
        self.shared_labels.extend(self.topology_labels);
        self
    }

    /// An unknown value gives no series.
    pub fn add(&mut self, labels: &[(&str, &str)], value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        if self.family.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            self.push(labels).set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            self.push(labels).set_gauge(gauge);
        }
    }

    fn push(&mut self, labels: &[(&str, &str)]) -> &mut Metric {
        let shared = self.shared_labels.iter().map(|pair| (*pair).clone());
        let labels = shared.chain(labels.iter().map(|(name, value)| label(name, value))).collect();
        self.family.mut_metric().push_mut(Metric::from_label(labels))
    }
}

fn label(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    // The format escapes no control character but the newline, and people read it in terminals too.
    pair.set_value(printable(&value[..value.floor_char_boundary(MAX_LABEL_BYTES)]).into_owned());
    pair
}

/// The server's state number in its set. Without replSetGetStatus, its role still tells the usual three.
pub(super) fn own_state(status: &Status) -> Option<i64> {
    let reported = status.replication.as_ref().and_then(|set| set.own_member()).map(|member| member.state);
    reported.or(match status.state.role? {
        Role::Primary => Some(PRIMARY),
        Role::Secondary => Some(SECONDARY),
        Role::Arbiter => Some(ARBITER),
        _ => None,
    })
}

/// The text of each family. Servers are encoded one at a time: as structures, a fleet's series take ten times the memory.
#[derive(Default)]
pub(super) struct Text(BTreeMap<String, String>);

impl Text {
    pub fn append(&mut self, sheet: Sheet) {
        for family in sheet.families {
            // The encoder refuses only a family without series.
            let Ok(encoded) = TextEncoder::new().encode_to_string(std::slice::from_ref(&family)) else {
                continue;
            };
            match self.0.get_mut(family.name()) {
                // All but the HELP and TYPE lines.
                Some(text) => text.push_str(encoded.splitn(3, '\n').last().unwrap_or_default()),
                None => _ = self.0.insert(family.name().to_owned(), encoded),
            }
        }
    }

    pub fn finish(self) -> String {
        let mut all = String::with_capacity(self.0.values().map(String::len).sum());
        all.extend(self.0.into_values());
        all
    }
}
