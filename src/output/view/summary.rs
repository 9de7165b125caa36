//! The tables and sentences that close a run or a comparison.

use comfy_table::{CellAlignment, Table, presets};

use super::units::{count, figure, rate, share, time};
use crate::column::text::printable;
use crate::control::qos::{Comparison, Knob, Period, QueryReport, Report};
use crate::input::source::Counts;

/// A header and rows as text. The first `labels` columns go to the left, and the others to the right.
pub fn aligned(rows: &[Vec<String>], labels: usize) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(
        rows.iter()
            .map(|row| row.iter().map(|cell| printable(cell).into_owned())),
    );
    table
        .column_iter_mut()
        .skip(labels)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

pub fn headline(report: &Report) -> String {
    let Report {
        packets,
        duration_s,
        tuner,
        ..
    } = report;
    let pace = format!(
        "{} packets in {} ({})",
        packets.read,
        time(duration_s * 1e9),
        rate(packets.read as f64 / duration_s)
    );
    let pace = report.network.map_or(pace.clone(), |network| {
        format!(
            "{pace}, {} over the network",
            bytesize::ByteSize(network.bytes)
        )
    });
    let Some(target_ns) = report.target_ns else {
        return pace;
    };
    let on_target = share(Report::on_target(&report.periods, target_ns));
    // A target is easy to meet by losing everything, so the one is never told without the other.
    let (lost, offered) = report.queries.iter().fold((0, 0), |sums, query| {
        (sums.0 + query.lost, sums.1 + query.offered)
    });
    let loss = if lost == 0 {
        String::new()
    } else {
        format!(", with {} lost", share(lost as f64 / offered as f64))
    };
    format!(
        "{pace}; with tuner {tuner}, p99 was under {} for {on_target} of the time{loss}",
        time(target_ns as f64)
    )
}

pub fn query_table(report: &Report) -> Vec<Vec<String>> {
    let row = |query: &QueryReport| {
        let latency = query.latency_ns;
        let lost = if query.lost == 0 {
            "0".into()
        } else {
            format!(
                "{} ({})",
                query.lost,
                share(query.lost as f64 / query.offered as f64)
            )
        };
        let counts = [
            query.name.clone(),
            query.rows.to_string(),
            query.processed.to_string(),
            lost,
        ];
        counts
            .into_iter()
            .chain([latency.p50, latency.p99, latency.p999, latency.max].map(|ns| time(ns as f64)))
            .collect()
    };
    let header = [
        "query",
        "rows",
        "processed",
        "lost",
        "p50",
        "p99",
        "p99.9",
        "max",
    ]
    .map(String::from)
    .into();
    std::iter::once(header)
        .chain(report.queries.iter().map(row))
        .collect()
}

/// What a run lost, skipped or could not decode, by cause.
pub fn losses(report: &Report, counts: &Counts) -> Vec<String> {
    let sum = |count: fn(&QueryReport) -> u64| report.queries.iter().map(count).sum::<u64>();
    let lateness = humantime::format_duration(std::time::Duration::from_millis(
        counts.lateness_needed_ns.div_ceil(1_000_000),
    ))
    .to_string()
    .replace(' ', "");
    let causes = [
        (
            sum(|query| query.lost_by.buffer),
            "packets lost to full buffers, over all queries".into(),
        ),
        (
            sum(|query| query.lost_by.suspended),
            "packets lost to queries that were suspended or stopped".into(),
        ),
        (
            sum(|query| query.lost_by.reader),
            "packets skipped while the reader caught up, over all queries".into(),
        ),
        (
            sum(|query| query.missed_windows),
            "windows wholly lost, which have no row".into(),
        ),
        (
            counts.kernel_dropped,
            "packets dropped by the kernel before they could be read".into(),
        ),
        (
            counts.late,
            format!("late packets, which are in no window (--lateness {lateness} would keep them)"),
        ),
        (
            counts.untimed,
            "untimed packets, which have a NULL ts and are in no window".into(),
        ),
        (
            counts.malformed - counts.bad_lines,
            "malformed packets, which have NULL for what made no sense".into(),
        ),
        (
            counts.unknown_link,
            "packets of an unknown link type".into(),
        ),
        (counts.bad_lines, "bad lines skipped".into()),
    ];
    causes
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, cause): (u64, String)| format!("{cause}: {count}"))
        .collect()
}

pub fn knobs(period: &Period) -> [(Knob, String); 4] {
    let values = [
        time(period.quantum_ns as f64),
        count(period.buffer as f64),
        period.workers.to_string(),
        period.active_queries.to_string(),
    ];
    Knob::ALL.map(|knob| (knob, values[knob as usize].clone()))
}

pub const PERIOD_HEADER: &str =
    "   time      load       p99    lost   quantum  buffer  workers  next";

pub fn period_line(period: &Period) -> String {
    let [quantum, buffer, workers, _] = knobs(period).map(|(_, value)| value);
    let (load, p99, lost) = (
        rate(period.rate()),
        time(period.latency_p99_ns as f64),
        share(period.loss()),
    );
    format!(
        "{:6.2}s {load:>9} {p99:>9} {lost:>7} {quantum:>9} {buffer:>7} {workers:>8}  {}",
        period.end_s, period.reason
    )
}

pub fn comparison_table(comparison: &Comparison) -> Vec<Vec<String>> {
    let names = comparison
        .rows
        .iter()
        .take(1)
        .flat_map(|row| &row.figures)
        .map(|figure| figure.name);
    let header = ["load", "tuner"]
        .into_iter()
        .chain(names)
        .map(String::from)
        .collect();
    let rows = comparison.rows.iter().map(|row| {
        [row.case.clone(), row.tuner.clone()]
            .into_iter()
            .chain(row.figures.iter().map(figure))
            .collect()
    });
    std::iter::once(header).chain(rows).collect()
}
