//! The HTML reports of a run, and of a comparison of tuners.

use super::page::Page;
use super::run_charts::{self, NamedRun};
use super::summary::{comparison_table, failures, headline, query_table, setting};
use crate::control::qos::{Comparison, Knob, Period, Report};
use crate::output::units::time;

/// At most this many changes of the settings are listed, so that a long run's page stays readable.
const MAX_LISTED_CHANGES: usize = 300;

/// The report of a run. `losses` are the sentences of [`super::summary::losses`].
pub fn of_run(report: &Report, losses: &[String]) -> String {
    let mut page = Page::new("weirq run");
    page.text(&format!("{}.", headline(report)));
    page.table(&query_table(report));
    for sentence in failures(report).iter().chain(losses) {
        page.text(sentence);
    }
    if report.queries.iter().any(|query| query.lost_by.failed > 0) {
        page.text("The chart of loss includes the packets that failed queries missed.");
    }

    let run = NamedRun {
        name: report.tuner,
        report,
    };
    for chart in run_charts::of_runs(&[run]) {
        page.chart(&chart);
    }
    if run_charts::has_probabilities(report) {
        for knob in Knob::ALL {
            page.chart(&run_charts::action_probabilities(report, knob));
        }
    }

    add_setting_changes(&mut page, &report.periods);
    page.finish()
}

/// Lists each change of the settings, with its time and the tuner's reason.
fn add_setting_changes(page: &mut Page, periods: &[Period]) {
    let settings = |period: &Period| Knob::ALL.map(|knob| setting(period, knob));
    let mut rows = Vec::new();
    for (before, after) in periods.iter().zip(periods.iter().skip(1)) {
        if before.reason == "steady" || settings(before) == settings(after) {
            continue;
        }
        let mut row = vec![time(before.end_s * 1e9)];
        row.extend(settings(after));
        row.push(before.reason.clone());
        rows.push(row);
        if rows.len() == MAX_LISTED_CHANGES {
            break;
        }
    }

    page.heading("Why the settings moved");
    if rows.is_empty() {
        page.text("They didn't.");
        return;
    }
    if rows.len() == MAX_LISTED_CHANGES {
        page.text("These are the first moves; a JSON report has them all.");
    }
    let header = ["at", "quantum", "buffer", "workers", "queries", "reason"];
    rows.insert(0, header.map(String::from).into());
    page.table(&rows);
}

/// The report of `weirq bench`: the table, and then the charts of each case, with a line for each tuner.
pub fn of_comparison(comparison: &Comparison) -> String {
    let mut page = Page::new("weirq bench");
    page.text(&comparison.method.join(" "));
    page.table(&comparison_table(comparison));
    if !comparison.published.is_empty() {
        page.table(&comparison.published);
        page.text(
            "The paper's Figures 5 to 9 are the charts of quantum, buffer, mean response time, \
             throughput and loss.",
        );
    }
    for rows in comparison.rows.chunk_by(|a, b| a.case == b.case) {
        page.heading(&format!("{} (the first run of each)", rows[0].case));
        let mut runs = Vec::new();
        for row in rows {
            runs.push(NamedRun {
                name: &row.tuner,
                report: &row.sample,
            });
        }
        for chart in run_charts::of_runs(&runs) {
            page.chart(&chart);
        }
    }
    page.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::qos::QueryReport;

    #[test]
    fn a_failed_query_is_shown_with_its_error_escaped() {
        let report = Report {
            queries: vec![QueryReport {
                name: "<i>".into(),
                error: Some("can't cast '<img src=x>'".into()),
                ..QueryReport::default()
            }],
            ..Report::default()
        };
        let html = of_run(&report, &[]);
        assert!(html.contains("<p>query &lt;i&gt; failed: can't cast '&lt;img src=x&gt;'</p>"));
        assert!(!html.contains("<img") && !html.contains("<i>"));
    }
}
