//! Recordings as a table, as JSON lines and as a page. Control characters in names are spelled out in all three.

use serde::Serialize;

use super::recording::{Origin, Percentile, RecordedFile, Recording, Times};
use crate::column::text::{is_control, printable};
use crate::output::units::{share, time};
use crate::output::view::Page;
use crate::output::view::run_charts::percentile_chart;

/// A header, and a row for each recording. Those of later files show their change against the first file.
pub fn table(files: &[RecordedFile]) -> Vec<Vec<String>> {
    let mut header = vec!["file", "count"];
    header.extend(Percentile::ALL.map(Percentile::name));
    let mut rows = vec![header.into_iter().map(String::from).collect()];
    for (index, file) in files.iter().enumerate() {
        for recording in &file.recordings {
            let baseline = if index == 0 {
                None
            } else {
                files[0].counterpart(recording)
            };
            let mut row = vec![
                printable(&recording.name).into_owned(),
                recording.count.to_string(),
            ];
            for percentile in Percentile::ALL {
                row.push(time_cell(recording, baseline, percentile));
            }
            rows.push(row);
        }
    }
    rows
}

fn time_cell(
    recording: &Recording,
    baseline: Option<&Recording>,
    percentile: Percentile,
) -> String {
    if recording.count == 0 {
        return "-".into();
    }
    let ns = recording.times.at(percentile);
    let shown = time(ns as f64);
    match baseline {
        Some(baseline) if baseline.count > 0 => {
            format!("{shown} ({})", change(baseline.times.at(percentile), ns))
        }
        _ => shown,
    }
}

/// The change from one time to another, such as `+12.5%`.
pub fn change(from_ns: u64, to_ns: u64) -> String {
    if to_ns == from_ns {
        return "0%".into();
    }
    if from_ns == 0 {
        return "up from 0".into();
    }
    let sign = if to_ns > from_ns { '+' } else { '-' };
    let fraction = to_ns.abs_diff(from_ns) as f64 / from_ns as f64;
    format!("{sign}{}", share(fraction))
}

/// A warning, if the files' percentiles don't all cover the same packets of a run.
pub fn mixed_kinds(files: &[RecordedFile]) -> Option<&'static str> {
    let mut has_log = false;
    let mut has_report_of_several = false;
    for recording in recordings(files) {
        match recording.origin {
            Origin::Log => has_log = true,
            Origin::Report { queries } => has_report_of_several |= queries > 1,
        }
    }
    if !has_log || !has_report_of_several {
        return None;
    }
    Some(
        "a log covers all queries together and a report gives the worst query, \
         so the two differ even for the same run",
    )
}

/// One line of `--format json`.
#[derive(Serialize)]
struct JsonLine<'a> {
    file: &'a str,
    count: u64,
    #[serde(flatten)]
    times: Times,
}

/// One object to a line, for each recording.
pub fn json_lines(files: &[RecordedFile]) -> String {
    let mut text = String::new();
    for recording in recordings(files) {
        let line = JsonLine {
            file: &recording.name,
            count: recording.count,
            times: recording.times,
        };
        let json = serde_json::to_string(&line).expect("text and integers are valid JSON");
        // serde_json escapes only the control characters below the space.
        for character in json.chars() {
            if is_control(character) {
                text += &format!("\\u{:04x}", u32::from(character));
            } else {
                text.push(character);
            }
        }
        text.push('\n');
    }
    text
}

/// The HTML report: the table, any violations of the limits, and a chart with a curve for each recording.
pub fn page(files: &[RecordedFile], violations: &[String]) -> String {
    let mut page = Page::new("weirq compare");
    page.table(&table(files));
    for sentence in violations {
        page.text(sentence);
    }
    if let Some(warning) = mixed_kinds(files) {
        page.text(warning);
    }

    let mut lines = Vec::new();
    for recording in recordings(files) {
        let name = printable(&recording.name).into_owned();
        lines.push((name, recording.curve.clone()));
    }
    page.chart(&percentile_chart(lines));
    if recordings(files).any(|recording| recording.origin != Origin::Log) {
        page.text("The line of a JSON report only joins its p50, p90, p99 and p99.9.");
    }
    page.finish()
}

fn recordings(files: &[RecordedFile]) -> impl Iterator<Item = &Recording> {
    files.iter().flat_map(|file| &file.recordings)
}
