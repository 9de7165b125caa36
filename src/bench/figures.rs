//! The rows of a comparison. Each figure is measured in every repeat's report, and shown as a median and a range.

use crate::control::qos::{Figure, Latencies, Period, Report, Row, Score, Unit};

/// The name of the one case in a repeat of the published experiment.
pub const PAPER_CASE: &str = "the paper's experiment";

/// One tuner's row for one case: percentiles of response time, throughput, loss, the time on target and J.
pub fn standard_row(case: &str, tuner: &str, reports: Vec<Report>) -> Row {
    let figures = vec![
        latency_percentile("p50", 0.5, &reports),
        latency_percentile("p99", 0.99, &reports),
        latency_percentile("p99.9", 0.999, &reports),
        Figure::of(
            "throughput",
            Unit::PerSecond,
            reports.iter().map(throughput),
        ),
        Figure::of("loss", Unit::Share, reports.iter().map(loss)),
        Figure::of("on target", Unit::Share, reports.iter().map(on_target)),
        Figure::of("J", Unit::Number, reports.iter().map(cost)),
    ];
    row(case, tuner, figures, reports)
}

/// One tuner's row in the published experiment: the columns of the paper's Table 6, and where each run ended.
pub fn paper_row(tuner: &str, reports: Vec<Report>) -> Row {
    let mean_latencies = reports.iter().map(|report| report.latencies.0.mean());

    // The end of a real run cuts its final period short, with no decision, so the one before stands for the end.
    let last_periods: Vec<&Period> = reports
        .iter()
        .filter_map(|report| report.periods.iter().nth_back(1))
        .collect();
    let last_quanta = last_periods.iter().map(|period| period.quantum_ns as f64);
    let last_buffers = last_periods.iter().map(|period| period.buffer as f64);
    let last_keep_all = last_periods.iter().map(|period| period.keep_all);

    let figures = vec![
        Figure::of("response time", Unit::Nanoseconds, mean_latencies),
        Figure::of(
            "throughput",
            Unit::PerSecond,
            reports.iter().map(throughput),
        ),
        Figure::of("loss", Unit::Share, reports.iter().map(loss)),
        Figure::of("last quantum", Unit::Nanoseconds, last_quanta),
        Figure::of("last buffer", Unit::Number, last_buffers),
        Figure::of("p(keep all)", Unit::Share, last_keep_all),
    ];
    row(PAPER_CASE, tuner, figures, reports)
}

/// The paper's own Table 6, with its header first.
pub fn published_table() -> Vec<Vec<String>> {
    let table = [
        [
            "as published (Table 6)",
            "response time",
            "throughput",
            "loss",
            "last quantum",
            "last buffer",
        ],
        [
            "no learning",
            "465.5 ms",
            "1,103.5/s",
            "9.1%",
            "500 ms",
            "500",
        ],
        ["learning", "220.7 ms", "1,298.0/s", "7.8%", "50 ms", "280"],
    ];
    table
        .into_iter()
        .map(|cells| cells.map(String::from).to_vec())
        .collect()
}

/// A row that keeps the first report as its sample, from which charts are drawn.
fn row(case: &str, tuner: &str, figures: Vec<Figure>, reports: Vec<Report>) -> Row {
    let mut latencies = Latencies::default();
    for report in &reports {
        latencies.add(&report.latencies);
    }
    Row {
        latencies,
        duration_s: reports.iter().map(|report| report.duration_s).sum(),
        case: case.into(),
        tuner: tuner.into(),
        figures,
        sample: reports.into_iter().next().unwrap_or_default(),
    }
}

fn latency_percentile(name: &'static str, quantile: f64, reports: &[Report]) -> Figure {
    let latencies = reports
        .iter()
        .map(|report| report.latencies.at(quantile) as f64);
    Figure::of(name, Unit::Nanoseconds, latencies)
}

/// The packets a second that the mean query processed.
fn throughput(report: &Report) -> f64 {
    let processed: u64 = report.periods.iter().map(|period| period.processed).sum();
    let queries = report
        .periods
        .first()
        .map_or(1, |first| first.queries.len());
    processed as f64 / queries as f64 / report.duration_s
}

/// The share of the offered packets that were lost, over all queries.
fn loss(report: &Report) -> f64 {
    let lost: u64 = report.periods.iter().map(|period| period.lost).sum();
    let offered: u64 = report.periods.iter().map(|period| period.offered).sum();
    lost as f64 / offered.max(1) as f64
}

/// The share of the time in which p99 met the target.
fn on_target(report: &Report) -> f64 {
    Report::on_target(&report.periods, report.target_ns.unwrap_or(0))
}

/// The cost J of the whole run.
fn cost(report: &Report) -> f64 {
    let mut score = Score::default();
    for period in &report.periods {
        score.add(&period.score);
    }
    score.cost()
}
