//! A report in Prometheus's text format. The metrics are built afresh from a snapshot for each request.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, Result, TextEncoder};

use super::served_window::ServedWindow;
use crate::control::qos::{Packets, QueryReport, Report};

const NO_LABELS: &[&str] = &[];

/// The metrics of the run itself, with `weirq_` before each name. `windows` are those of the views with metrics.
pub fn encode(report: &Report, windows: &BTreeMap<String, ServedWindow>) -> Result<String> {
    let registry = Registry::new_custom(Some("weirq".into()), None)?;
    add_packet_counts(&registry, &report.packets)?;
    add_tuning(&registry, report)?;
    let query_metrics = QueryMetrics::register(&registry)?;
    for query in &report.queries {
        query_metrics.add(query);
    }
    add_windows(&registry, windows)?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

/// Whether [`encode`] can give a metric of this name.
pub fn is_built_in(name: &str) -> bool {
    static PAGE: LazyLock<String> = LazyLock::new(|| {
        let report = Report {
            queries: vec![QueryReport::default()],
            ..Report::default()
        };
        let windows = BTreeMap::from([(String::new(), ServedWindow::default())]);
        encode(&report, &windows).expect("our metrics are valid")
    });
    PAGE.contains(&format!("# TYPE {name} "))
}

fn add_windows(registry: &Registry, windows: &BTreeMap<String, ServedWindow>) -> Result<()> {
    let ends = gauge(
        registry,
        "query_window_end_timestamp_seconds",
        "The end of the view's latest window that had rows.",
        &["query"],
    )?;
    let left_out = gauge(
        registry,
        "query_unserved_rows",
        "Rows of the view's latest window that are not served as metrics.",
        &["query"],
    )?;
    for (view, window) in windows {
        ends.with_label_values(&[view])
            .set(window.end_ns as f64 / 1e9);
        left_out
            .with_label_values(&[view])
            .set(window.rows_left_out as f64);
    }
    Ok(())
}

fn add_packet_counts(registry: &Registry, packets: &Packets) -> Result<()> {
    for (kind, count) in [
        ("read", packets.read),
        ("malformed", packets.malformed),
        ("late", packets.late),
        ("untimed", packets.untimed),
        ("kernel_dropped", packets.kernel_dropped),
        ("interface_dropped", packets.interface_dropped),
        ("recorded_dropped", packets.recorded_dropped),
    ] {
        let name = format!("packets_{kind}_total");
        let help = format!("Packets {}.", kind.replace('_', " "));
        counter(registry, &name, &help, NO_LABELS)?
            .with_label_values(NO_LABELS)
            .inc_by(count);
    }
    Ok(())
}

/// The target, and the last period's response time and settings.
fn add_tuning(registry: &Registry, report: &Report) -> Result<()> {
    let period = report.periods.last().cloned().unwrap_or_default();
    let set = |name: &str, help: &str, value: f64| -> Result<()> {
        gauge(registry, name, help, NO_LABELS)?
            .with_label_values(NO_LABELS)
            .set(value);
        Ok(())
    };
    set(
        "target_latency_seconds",
        "The p99 response time to stay under.",
        seconds(report.target_ns.unwrap_or(0)),
    )?;
    set(
        "latency_p99_seconds",
        "The p99 response time of all queries in the last period.",
        seconds(period.latency_p99_ns),
    )?;
    set(
        "quantum_seconds",
        "The round-robin quantum in the last period.",
        seconds(period.quantum_ns),
    )?;
    set(
        "workers",
        "Workers in the last period.",
        period.workers as f64,
    )?;
    set(
        "active_queries",
        "Queries not suspended in the last period.",
        period.active_queries as f64,
    )
}

/// The metrics that have a value for each query. [`Self::register`] gives their meanings.
struct QueryMetrics {
    offered: IntCounterVec,
    processed: IntCounterVec,
    lost: IntCounterVec,
    rows: IntCounterVec,
    lost_windows: IntCounterVec,
    buffer: GaugeVec,
    waiting: GaugeVec,
    latency: GaugeVec,
    failed: GaugeVec,
}

impl QueryMetrics {
    fn register(registry: &Registry) -> Result<Self> {
        Ok(Self {
            offered: counter(
                registry,
                "query_offered_total",
                "Packets offered to the query.",
                &["query"],
            )?,
            processed: counter(
                registry,
                "query_processed_total",
                "Packets that the query processed.",
                &["query"],
            )?,
            lost: counter(
                registry,
                "query_lost_total",
                "Packets that the query lost, by cause.",
                &["query", "cause"],
            )?,
            rows: counter(
                registry,
                "query_rows_total",
                "Rows that the query gave.",
                &["query"],
            )?,
            lost_windows: counter(
                registry,
                "query_lost_windows_total",
                "Windows that have no row because all of their packets were lost.",
                &["query"],
            )?,
            buffer: gauge(
                registry,
                "query_buffer_packets",
                "The size of the query's buffer.",
                &["query"],
            )?,
            waiting: gauge(
                registry,
                "query_waiting_packets",
                "Packets in the query's buffer.",
                &["query"],
            )?,
            latency: gauge(
                registry,
                "query_latency_seconds",
                "Response time since the start, by percentile.",
                &["query", "percentile"],
            )?,
            failed: gauge(
                registry,
                "query_failed",
                "1 if the query has failed, until a reload starts it again or removes it.",
                &["query"],
            )?,
        })
    }

    fn add(&self, query: &QueryReport) {
        let name = query.name.as_str();
        let count = |metric: &IntCounterVec, value| metric.with_label_values(&[name]).inc_by(value);
        let set = |metric: &GaugeVec, value| metric.with_label_values(&[name]).set(value);
        count(&self.offered, query.offered);
        count(&self.processed, query.processed);
        count(&self.rows, query.rows);
        count(&self.lost_windows, query.missed_windows);
        set(&self.buffer, query.stats.buffer as f64);
        set(&self.waiting, query.stats.waiting as f64);
        set(
            &self.failed,
            f64::from(query.error.is_some() && !query.has_recovered),
        );

        for (cause, packets) in [
            ("sampled", query.lost_by.sampled),
            ("buffer", query.lost_by.buffer),
            ("suspended", query.lost_by.suspended),
            ("reader", query.lost_by.reader),
            ("failed", query.lost_by.failed),
        ] {
            self.lost.with_label_values(&[name, cause]).inc_by(packets);
        }
        for (percentile, ns) in [
            ("50", query.latency_ns.p50),
            ("99", query.latency_ns.p99),
            ("99.9", query.latency_ns.p999),
        ] {
            self.latency
                .with_label_values(&[name, percentile])
                .set(seconds(ns));
        }
    }
}

fn counter(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
    let metric = IntCounterVec::new(Opts::new(name, help), labels)?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

fn gauge(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
    let metric = GaugeVec::new(Opts::new(name, help), labels)?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_query_has_a_gauge_and_a_cause_of_loss() {
        let good = QueryReport {
            name: "good".into(),
            ..QueryReport::default()
        };
        let mut bad = QueryReport {
            name: "bad".into(),
            error: Some("overflow".into()),
            ..QueryReport::default()
        };
        bad.lost_by.failed = 7;
        let report = Report {
            queries: vec![good, bad],
            ..Report::default()
        };
        let text = encode(&report, &BTreeMap::new()).unwrap();
        for line in [
            "weirq_query_failed{query=\"good\"} 0\n",
            "weirq_query_failed{query=\"bad\"} 1\n",
            "weirq_query_lost_total{cause=\"failed\",query=\"bad\"} 7\n",
        ] {
            assert!(text.contains(line), "{text}");
        }
    }
}
