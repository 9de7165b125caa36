//! The charts of the HTML reports. Most have one line for each run, with a step for each tuning period.

use super::chart::Chart;
use crate::control::qos::{Knob, Latencies, Period, Report};
use crate::output::units::{count, rate, share, time};

/// The percentile chart goes up to this many nines, which is 99.999%, with this many points for each.
const MAX_NINES: u32 = 5;
const POINTS_PER_NINE: u32 = 20;

/// A run, and the name of its line.
#[derive(Clone, Copy)]
pub struct NamedRun<'a> {
    pub name: &'a str,
    pub report: &'a Report,
}

/// The charts that compare runs, of which there must be at least one.
pub fn of_runs(runs: &[NamedRun<'_>]) -> Vec<Chart> {
    let mut charts = vec![
        percentiles(runs),
        p99_and_target(runs),
        over_time("Load", runs, rate, Period::rate),
        over_time("Loss", runs, share, Period::loss),
        logarithmic(over_time("Mean response time", runs, time, |period| {
            period.latency_mean_ns as f64
        })),
        over_time("Throughput", runs, rate, throughput),
        logarithmic(over_time("Quantum", runs, time, |period| {
            period.quantum_ns as f64
        })),
        logarithmic(over_time("Largest buffer", runs, count, |period| {
            period.buffer as f64
        })),
        over_time("Workers", runs, count, |period| period.workers as f64),
        over_time("Active queries", runs, count, |period| {
            period.active_queries as f64
        }),
    ];

    let mut learning_runs = runs.to_vec();
    learning_runs.retain(|run| has_probabilities(run.report));
    if !learning_runs.is_empty() {
        let title = "Probability of keeping every knob";
        charts.push(over_time(title, &learning_runs, share, |period| {
            period.keep_all
        }));
    }
    charts
}

/// Whether the run's tuner chooses its actions by probabilities.
pub fn has_probabilities(report: &Report) -> bool {
    report
        .periods
        .iter()
        .any(|period| period.probabilities.is_some())
}

/// The probabilities with which the tuner lowers, keeps and raises one setting.
pub fn action_probabilities(report: &Report, knob: Knob) -> Chart {
    let title = format!("Action probabilities: {}", knob.name());
    let mut chart = empty_time_chart(&title, share);
    for (action, name) in ["down", "keep", "up"].into_iter().enumerate() {
        let points = steps(report, |period| match period.probabilities {
            Some(probabilities) => probabilities[knob as usize][action],
            None => f64::NAN,
        });
        chart.lines.push((name.into(), points));
    }
    chart
}

/// The packets a second that each query processed, on average.
fn throughput(period: &Period) -> f64 {
    period.processed as f64 / period.queries.len().max(1) as f64 / period.seconds()
}

fn p99_and_target(runs: &[NamedRun<'_>]) -> Chart {
    let mut chart = over_time("p99 response time", runs, time, |period| {
        period.latency_p99_ns as f64
    });
    let first = runs[0].report;
    if let Some(target_ns) = first.target_ns {
        let target_ns = target_ns as f64;
        let points = vec![(0.0, target_ns), (first.duration_s, target_ns)];
        chart.lines.push(("target".into(), points));
    }
    logarithmic(chart)
}

fn percentiles(runs: &[NamedRun<'_>]) -> Chart {
    let line = |run: &NamedRun<'_>| (run.name.into(), percentile_curve(&run.report.latencies));
    percentile_chart(runs.iter().map(line).collect())
}

/// Response times on HdrHistogram's axis, where each step adds a nine: 90%, 99%, 99.9% and so on.
pub fn percentile_curve(latencies: &Latencies) -> Vec<(f64, f64)> {
    let mut points = Vec::new();
    for index in 0..=MAX_NINES * POINTS_PER_NINE {
        let nines = f64::from(index) / f64::from(POINTS_PER_NINE);
        let quantile = 1.0 - 0.1f64.powf(nines);
        points.push((nines, latencies.at(quantile) as f64));
    }
    points
}

/// Some such curves, each with its name.
pub fn percentile_chart(lines: Vec<(String, Vec<(f64, f64)>)>) -> Chart {
    Chart {
        title: "Response time by percentile".into(),
        lines,
        x_label: percentile_label,
        y_label: time,
        is_logarithmic: true,
    }
}

fn percentile_label(nines: f64) -> String {
    // The first two nines come before the decimal point.
    let decimals = (nines.ceil() as usize).saturating_sub(2);
    let percentile = 100.0 - 100.0 * 0.1f64.powf(nines);
    format!("{percentile:.decimals$}%")
}

/// A chart of one value of each period, with a line for each run.
fn over_time(
    title: &str,
    runs: &[NamedRun<'_>],
    y_label: fn(f64) -> String,
    value: fn(&Period) -> f64,
) -> Chart {
    let mut chart = empty_time_chart(title, y_label);
    for run in runs {
        chart
            .lines
            .push((run.name.into(), steps(run.report, value)));
    }
    chart
}

fn empty_time_chart(title: &str, y_label: fn(f64) -> String) -> Chart {
    Chart {
        title: title.into(),
        lines: Vec::new(),
        x_label: seconds_label,
        y_label,
        is_logarithmic: false,
    }
}

fn logarithmic(chart: Chart) -> Chart {
    Chart {
        is_logarithmic: true,
        ..chart
    }
}

fn seconds_label(seconds: f64) -> String {
    if seconds == 0.0 {
        "0".into()
    } else {
        time(seconds * 1e9)
    }
}

/// The points of a line that is level within each period.
fn steps(report: &Report, value: impl Fn(&Period) -> f64) -> Vec<(f64, f64)> {
    let mut points = Vec::new();
    for period in &report.periods {
        // A last period with no input only empties the buffers, so its values would mislead.
        if period.offered > 0 || period.end_s < report.duration_s {
            points.push((period.start_s, value(period)));
            points.push((period.end_s, value(period)));
        }
    }
    points
}
