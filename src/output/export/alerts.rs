//! The series on alerts, and on their delivery.

use super::encoder::Encoder;
use crate::model::Millis;
use crate::model::alert::SinkStatus;
use crate::query::Query;

type Figure<'a> = &'a dyn Fn(&SinkStatus) -> f64;

pub(super) fn add(encoder: &mut Encoder, query: &Query, now: Millis) {
    let mut rows = encoder.gauge("leafwatch_alerts", "Alerts that are pending or firing.");
    for ((server, rule, severity, has_fired), count) in query.open_alert_counts() {
        let state = if has_fired { "firing" } else { "pending" };
        rows.add(
            &[("server", &server), ("rule", &rule), ("severity", severity.name()), ("state", state)],
            count as f64,
        );
    }
    encoder.gauge("leafwatch_silences", "Silences in force.").add(&[], query.silences().len() as f64);

    let delivery = query.delivery();
    let help = "1 while alerts, silences and unsent messages are being stored.";
    encoder.gauge("leafwatch_alert_store_up", help).add(&[], f64::from(delivery.store_error.is_none()));
    let waited = |sink: &SinkStatus| sink.queued_since.map_or(0.0, |since| (now - since) as f64 / 1000.0);
    #[rustfmt::skip]
    let families: [(&str, &str, Figure); 6] = [
        ("leafwatch_sink_messages_total", "Messages that a sink accepted.", &|sink| sink.sent as f64),
        ("leafwatch_sink_failures_total", "Attempts to send that failed.", &|sink| sink.failures as f64),
        ("leafwatch_sink_dropped_alerts_total", "Alerts that a sink refused for good, or that overflowed its queue.", &|sink| sink.dropped as f64),
        ("leafwatch_sink_failing", "1 if the last attempt to send failed.", &|sink| sink.error.is_some().into()),
        ("leafwatch_sink_queued_alerts", "Alerts that wait to be sent.", &|sink| sink.queued as f64),
        ("leafwatch_sink_queue_age_seconds", "How long the oldest unsent alert has waited.", &waited),
    ];
    for (name, help, value) in families {
        let mut rows =
            if name.ends_with("_total") { encoder.counter(name, help) } else { encoder.gauge(name, help) };
        delivery
            .sinks
            .iter()
            .for_each(|sink| rows.add(&[("sink", &sink.name), ("kind", sink.kind)], value(sink)));
    }
}
