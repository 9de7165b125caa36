//! Checks later files against the first. Whatever can't be checked counts as a violation, so that it can't pass unseen.

use super::recording::{Percentile, RecordedFile, Recording};
use super::show::change;
use crate::column::text::printable;
use crate::output::units::time;

/// How much slower than the first file a later one may be.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub percentile: Percentile,
    /// Zero or more. A rise of exactly this much passes.
    pub percent: f64,
}

/// A sentence for each limit that is exceeded, and for each recording that can't be checked. They are safe to print.
pub fn violations(files: &[RecordedFile], limits: &[Limit]) -> Vec<String> {
    let [first, later_files @ ..] = files else {
        return Vec::new();
    };
    if limits.is_empty() {
        return Vec::new();
    }

    let mut sentences = Vec::new();
    for recording in files.iter().flat_map(|file| &file.recordings) {
        if recording.count == 0 {
            sentences.push(format!(
                "{} has no packets, so --fail-above can't be checked",
                recording.name
            ));
        }
    }
    for file in later_files {
        for recording in &file.recordings {
            let Some(baseline) = first.counterpart(recording) else {
                sentences.push(no_counterpart(recording, first));
                continue;
            };
            for limit in limits {
                if let Some(sentence) = excess(baseline, recording, limit) {
                    sentences.push(sentence);
                }
            }
        }
        // A tag that a later file lacks may be one whose run never finished.
        if first.recordings.len() > 1 {
            for baseline in &first.recordings {
                if !file.recordings.iter().any(|it| it.tag == baseline.tag) {
                    sentences.push(no_counterpart(baseline, file));
                }
            }
        }
    }
    sentences
        .iter()
        .map(|sentence| printable(sentence).into_owned())
        .collect()
}

fn no_counterpart(recording: &Recording, other_file: &RecordedFile) -> String {
    format!(
        "{} has no match by tag in {}, so --fail-above can't be checked",
        recording.name, other_file.name
    )
}

/// A sentence with the figures, if both recordings have packets and the later one is over the limit.
fn excess(baseline: &Recording, later: &Recording, limit: &Limit) -> Option<String> {
    let baseline_ns = baseline.times.at(limit.percentile);
    let later_ns = later.times.at(limit.percentile);
    let rise_ns = later_ns.saturating_sub(baseline_ns);
    // Without a division, a rise of exactly the limit is not rounded to more.
    let is_over = rise_ns as f64 * 100.0 > baseline_ns as f64 * limit.percent;
    if !is_over || baseline.count == 0 || later.count == 0 {
        return None;
    }
    Some(format!(
        "{}: {} is {} ({}) against {} in {}, which is over the limit of {}%",
        later.name,
        limit.percentile.name(),
        time(later_ns as f64),
        change(baseline_ns, later_ns),
        time(baseline_ns as f64),
        baseline.name,
        limit.percent
    ))
}
