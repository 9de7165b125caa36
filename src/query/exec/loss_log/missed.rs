//! Finds the windows that were wholly lost: those in which packets were lost and none was processed.

use std::collections::BTreeSet;
use std::ops::Range;

use super::counts::Damage;
use super::totals::{LateKey, LossTotals};
use crate::query::plan::WindowShape;

/// A window to which less than this much of a shared loss falls may well have been empty.
const MIN_LOST_PACKETS: f64 = 0.5;

/// The most windows that one watermark is checked for, so that a long loss can't hold a worker.
const MAX_CHECKED_WINDOWS: usize = 100_000;

pub fn is_wholly_lost(totals: &LossTotals, window: Range<i64>) -> bool {
    let counts = totals.counts_within(window);
    counts.is_some_and(|counts| {
        counts.survived == 0 && counts.lost >= MIN_LOST_PACKETS && counts.damage > Damage::Possible
    })
}

/// Whether a later watermark may find such a window.
pub fn may_have_more(totals: &LossTotals, shape: WindowShape) -> bool {
    let earliest_start = totals.checked_to.saturating_sub(shape.size_ns);
    let mut panes = totals.panes.range(earliest_start..);
    let mut unseen = totals.unseen.iter();
    let mut late = totals.late.range(LateKey::first_of(earliest_start)..);
    panes.any(|(_, counts)| counts.lost > 0.0)
        || unseen.any(|loss| loss.packets.is_some() && loss.span.end > earliest_start)
        || late.next().is_some()
}

/// Those among the windows that `watermark` closes.
pub fn closed_by(totals: &LossTotals, shape: WindowShape, watermark: i64) -> Vec<Range<i64>> {
    if watermark <= totals.checked_to {
        return Vec::new();
    }

    // A window that was wholly lost overlaps one of these spans.
    let mut loss_spans = Vec::new();
    let earliest_start = totals.checked_to.saturating_sub(shape.size_ns);
    for (&pane, counts) in totals.panes.range(earliest_start..watermark) {
        if counts.survived == 0 && counts.lost > 0.0 {
            loss_spans.push(pane..pane + 1);
        }
    }
    for (key, _) in totals.late.range(LateKey::first_of(earliest_start)..) {
        loss_spans.push(key.pane..key.pane.saturating_add(1));
    }
    for loss in &totals.unseen {
        let span = loss.charged_span();
        let first_window = span.start..span.start.saturating_add(shape.size_ns);
        if loss.is_located && loss.counts_within(&first_window).lost >= MIN_LOST_PACKETS {
            loss_spans.push(span);
        }
    }

    let mut closing_rowtimes = BTreeSet::new();
    for span in loss_spans {
        let first = span.start.max(totals.checked_to);
        let end = span.end.saturating_add(shape.size_ns - 1).min(watermark);
        let room = MAX_CHECKED_WINDOWS - closing_rowtimes.len();
        closing_rowtimes.extend(shape.rowtimes(first..end).take(room));
    }
    let windows = closing_rowtimes
        .into_iter()
        .map(|rowtime| shape.window_of(rowtime));
    windows
        .filter(|window| is_wholly_lost(totals, window.clone()))
        .collect()
}
