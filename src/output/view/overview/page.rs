//! The overview as a page with charts.

use indicatif::HumanCount;

use super::Overview;
use super::timeline::{Rates, Traffic};
use crate::output::time_axis::TimeAxis;
use crate::output::units;
use crate::output::view::chart::TimeChart;
use crate::output::view::page::{Bar, Page};

/// About one for every two pixels of a chart.
const MAX_BINS: usize = 240;
const MAX_TIME_MARKS: usize = 6;

/// `example` is a command that tells more. `warnings` say what the trace lacks.
pub fn html(overview: &Overview, example: &str, warnings: &[String]) -> String {
    let mut page = Page::new(&overview.title);
    let facts = [
        Some(overview.size_line()),
        overview.time_line(),
        overview.rate_line(),
    ];
    page.text(&(Vec::from_iter(facts.into_iter().flatten()).join("; ") + "."));
    for warning in warnings {
        page.text(&format!("Warning: {warning}"));
    }

    if let Some(rates) = overview.timeline.rates(MAX_BINS) {
        page.heading("Traffic over time");
        if overview.bytes.is_some() {
            page.time_chart(&chart(
                overview,
                &rates,
                "Bits",
                |rate| 8.0 * rate.bytes,
                units::bit_rate,
            ));
        }
        page.time_chart(&chart(
            overview,
            &rates,
            "Packets",
            |rate| rate.packets,
            units::rate,
        ));
    }

    page.heading("Signs of trouble");
    let mut rows = vec![["count", "what", "more"].map(String::from).into()];
    for trouble in &overview.troubles {
        let count = HumanCount(trouble.count).to_string();
        rows.push(vec![
            count,
            trouble.description(),
            format!("-q {}", trouble.question),
        ]);
    }
    if overview.troubles.is_empty() {
        page.text("None.");
    } else {
        page.table(&rows);
    }

    page.heading("What it holds");
    for ranking in &overview.rankings {
        let bars = ranking.entries.iter().map(|entry| Bar {
            name: &entry.name,
            label: format!("{}, {}", entry.amount, units::share(entry.share)),
            length: entry.share / ranking.entries[0].share,
        });
        page.bars(
            ranking.title,
            &format!("more: -q {}", ranking.question),
            bars,
        );
    }
    page.text(&format!("More: {example}"));
    page.finish()
}

fn chart(
    overview: &Overview,
    rates: &Rates,
    what: &str,
    value_of: fn(&Traffic) -> f64,
    y_label: fn(f64) -> String,
) -> TimeChart {
    let first = *rates.span.start();
    let axis = TimeAxis::new(
        first..=rates.span.end().saturating_add(rates.bin_ns),
        MAX_TIME_MARKS,
        &overview.zone,
    );
    let mark_of =
        |(time, label): (i64, String)| (time.abs_diff(first) as f64 / rates.bin_ns as f64, label);
    TimeChart {
        title: format!(
            "{what} a second, in bins of {} ({})",
            units::long_time(rates.bin_ns as f64),
            axis.caption
        ),
        values: rates.per_second.iter().map(value_of).collect(),
        marks: axis.marks.into_iter().map(mark_of).collect(),
        y_label,
    }
}
