//! The figures that a comparison shows, from the reports of its repeats.

use crate::control::qos::{Figure, Period, Report, Row, Unit};

fn total(report: &Report, count: fn(&Period) -> u64) -> f64 {
    report.periods.iter().map(count).sum::<u64>() as f64
}

fn flow(reports: &[Report]) -> [Figure; 2] {
    let queries = |report: &Report| {
        report
            .periods
            .first()
            .map_or(1, |period| period.queries.len()) as f64
    };
    let throughput =
        |report| total(report, |period| period.processed) / queries(report) / report.duration_s;
    let loss = |report| {
        total(report, |period| period.lost) / total(report, |period| period.offered).max(1.0)
    };
    [
        Figure::of(
            "throughput",
            Unit::PerSecond,
            reports.iter().map(throughput),
        ),
        Figure::of("loss", Unit::Share, reports.iter().map(loss)),
    ]
}

fn row(case: &str, tuner: &str, figures: Vec<Figure>, reports: Vec<Report>) -> Row {
    Row {
        case: case.into(),
        tuner: tuner.into(),
        figures,
        sample: reports.into_iter().next().unwrap_or_default(),
    }
}

pub fn usual(case: &str, tuner: &str, reports: Vec<Report>) -> Row {
    let percentile = |(name, quantile)| {
        Figure::of(
            name,
            Unit::Nanoseconds,
            reports
                .iter()
                .map(|report| report.latencies.at(quantile) as f64),
        )
    };
    let on_target = reports
        .iter()
        .map(|report| Report::on_target(&report.periods, report.target_ns.unwrap_or(0)));
    let figures = [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999)]
        .map(percentile)
        .into_iter()
        .chain(flow(&reports));
    row(
        case,
        tuner,
        figures
            .chain([Figure::of("on target", Unit::Share, on_target)])
            .collect(),
        reports,
    )
}

/// The columns of the paper's Table 6, and where each run ended.
pub fn paper(tuner: &str, reports: Vec<Report>) -> Row {
    let last = |name, unit, value: fn(&Period) -> f64| {
        Figure::of(
            name,
            unit,
            reports
                .iter()
                .filter_map(|report| report.periods.iter().nth_back(1))
                .map(value),
        )
    };
    let mut figures = vec![Figure::of(
        "response time",
        Unit::Nanoseconds,
        reports.iter().map(|report| report.latencies.0.mean()),
    )];
    figures.extend(flow(&reports));
    figures.push(last("last quantum", Unit::Nanoseconds, |period| {
        period.quantum_ns as f64
    }));
    figures.push(last("last buffer", Unit::Number, |period| {
        period.buffer as f64
    }));
    figures.push(last("p(keep all)", Unit::Share, |period| period.keep_all));
    row("the paper's experiment", tuner, figures, reports)
}

pub fn published() -> Vec<Vec<String>> {
    let rows = [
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
    rows.into_iter()
        .map(|row| row.map(String::from).into())
        .collect()
}
