//! The HTML reports of a run and of a comparison.

use super::summary::{comparison_table, headline, knobs, query_table};
use super::units::{count, rate, share, time};
use super::{Chart, Page};
use crate::control::qos::{Comparison, Knob, Period, Report};

type Named<'a> = [(&'a str, &'a Report)];

/// The reasons for at most this many periods are listed.
const MAX_REASONS: usize = 300;

fn over_time(
    title: &str,
    runs: &Named<'_>,
    y_label: fn(f64) -> String,
    value: impl Fn(&Period) -> f64,
) -> Chart {
    // A run's last period can be only its draining, which says nothing.
    let steps = |report: &Report| {
        let periods = report
            .periods
            .iter()
            .filter(|period| period.offered > 0 || period.end_s < report.duration_s);
        periods
            .flat_map(|period| {
                [
                    (period.start_s, value(period)),
                    (period.end_s, value(period)),
                ]
            })
            .collect()
    };
    let lines = runs
        .iter()
        .map(|(name, report)| ((*name).to_owned(), steps(report)))
        .collect();
    Chart {
        title: title.into(),
        lines,
        x_label: |seconds| {
            if seconds == 0.0 {
                "0".into()
            } else {
                time(seconds * 1e9)
            }
        },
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

/// On HdrHistogram's axis, where each step adds a nine.
fn percentiles(runs: &Named<'_>) -> Chart {
    let curve = |report: &Report| {
        (0..=100)
            .map(|step| f64::from(step) / 20.0)
            .map(|nines| (nines, report.latencies.at(1.0 - 0.1f64.powf(nines)) as f64))
            .collect()
    };
    let x_label = |nines: f64| {
        format!(
            "{:.*}%",
            (nines as usize).saturating_sub(2),
            100.0 - 100.0 * 0.1f64.powf(nines)
        )
    };
    let lines = runs
        .iter()
        .map(|(name, report)| ((*name).to_owned(), curve(report)))
        .collect();
    Chart {
        title: "Response time by percentile".into(),
        lines,
        x_label,
        y_label: time,
        is_logarithmic: true,
    }
}

fn charts(page: &mut Page, runs: &Named<'_>) {
    let mut p99 = logarithmic(over_time("p99 response time", runs, time, |period| {
        period.latency_p99_ns as f64
    }));
    let (_, first) = runs[0];
    p99.lines.extend(first.target_ns.map(|ns| {
        (
            "target".into(),
            vec![(0.0, ns as f64), (first.duration_s, ns as f64)],
        )
    }));
    let throughput = |period: &Period| {
        period.processed as f64 / period.queries.len().max(1) as f64 / period.seconds()
    };
    let all = [
        percentiles(runs),
        p99,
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
    all.iter().for_each(|chart| page.chart(chart));
    let learners = Vec::from_iter(
        runs.iter()
            .copied()
            .filter(|(_, report)| report.periods.iter().any(|period| period.odds.is_some())),
    );
    if !learners.is_empty() {
        page.chart(&over_time(
            "Probability of keeping every knob",
            &learners,
            share,
            |period| period.keep_all,
        ));
    }
}

pub fn of_run(report: &Report, losses: &[String]) -> String {
    let mut page = Page::new("weirq run");
    page.text(&(headline(report) + "."));
    page.table(&query_table(report));
    losses.iter().for_each(|loss| page.text(loss));
    let runs = [(report.tuner, report)];
    charts(&mut page, &runs);
    for knob in Knob::ALL
        .into_iter()
        .filter(|_| report.periods.iter().any(|period| period.odds.is_some()))
    {
        let of = |name, way: usize| {
            over_time("", &[(name, report)], share, |period| {
                period
                    .odds
                    .map_or(f64::NAN, |odds| odds[knob as usize][way])
            })
        };
        let lines = [of("down", 0), of("keep", 1), of("up", 2)]
            .into_iter()
            .flat_map(|chart| chart.lines)
            .collect();
        page.chart(&Chart {
            title: format!("Action probabilities: {}", knob.name()),
            lines,
            ..of("", 0)
        });
    }
    page.heading("Why the settings moved");
    let mut rows = vec![
        ["at", "quantum", "buffer", "workers", "queries", "reason"]
            .map(String::from)
            .to_vec(),
    ];
    let moves = report
        .periods
        .windows(2)
        .filter(|pair| pair[0].reason != "steady" && knobs(&pair[0]) != knobs(&pair[1]));
    let row = |pair: &[Period]| {
        [time(pair[0].end_s * 1e9)]
            .into_iter()
            .chain(knobs(&pair[1]).map(|(_, value)| value))
            .chain([pair[0].reason.clone()])
            .collect()
    };
    rows.extend(moves.take(MAX_REASONS).map(row));
    match rows.len() - 1 {
        0 => page.text("They didn't."),
        MAX_REASONS => page.text("These are the first moves; a JSON report has them all."),
        _ => {}
    }
    if rows.len() > 1 {
        page.table(&rows);
    }
    page.finish()
}

pub fn of_comparison(comparison: &Comparison) -> String {
    let mut page = Page::new("weirq bench");
    page.text(&comparison.method.join(" "));
    page.table(&comparison_table(comparison));
    if !comparison.published.is_empty() {
        page.table(&comparison.published);
        page.text(
            "The paper's Figures 5 to 9 are the charts of quantum, buffer, mean response time, throughput and loss.",
        );
    }
    for rows in comparison.rows.chunk_by(|a, b| a.case == b.case) {
        page.heading(&format!("{} (the first run of each)", rows[0].case));
        charts(
            &mut page,
            &Vec::from_iter(rows.iter().map(|row| (row.tuner.as_str(), &row.sample))),
        );
    }
    page.finish()
}
