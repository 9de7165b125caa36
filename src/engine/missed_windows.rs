//! Names a query's wholly lost windows on standard error, at a rate that can't flood a log.

use std::ops::Range;

use crate::column::text::to_string;
use crate::column::time::SECOND_NS;
use crate::column::{Cell, Type};

/// The limit on warnings holds for this long.
const ROUND_NS: u64 = 60 * SECOND_NS as u64;

#[derive(Default)]
pub struct MissedWindows {
    /// On the run's clock.
    round_end_ns: u64,
    /// How many there have been in this round.
    count: u64,
}

impl MissedWindows {
    /// Gives up to `max_named` in each round a warning of their own. One more warning covers those that come with the last.
    pub fn tell(&mut self, query: &str, windows: &[Range<i64>], max_named: u64, now_ns: u64) {
        if now_ns >= self.round_end_ns {
            self.round_end_ns = now_ns + ROUND_NS;
            self.count = 0;
        }
        let earlier = self.count;
        self.count += windows.len() as u64;
        if max_named == 0 || earlier > max_named {
            return;
        }
        let time = |time| to_string(Type::Time, Cell::Word(time));
        let (named, others) = windows.split_at(windows.len().min((max_named - earlier) as usize));
        for window in named {
            tracing::warn!(
                "query {query}: the window from {} to {} was wholly lost, and has no row",
                time(window.start),
                time(window.end)
            );
        }
        if let Some((first, last)) = others.first().zip(others.last()) {
            tracing::warn!(
                "query {query}: so were {} more, from {} to {}; for up to a minute, others are only counted",
                others.len(),
                time(first.start),
                time(last.end)
            );
        }
    }
}
