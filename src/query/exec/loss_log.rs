//! One query's account of the packets that it processed and lost, by event time. It answers `kept()`, and finds the
//! windows that were wholly lost.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::codec::{StateReader, StateWriter};
use crate::column::time::{END, SECOND_NS, START};
use crate::error::Result;
use crate::query::plan::{Grouping, Plan, Shape};

/// How far back the account goes for sessions, whose length has no bound.
const SESSION_HISTORY_NS: i64 = 86_400 * SECOND_NS;

/// The most panes, and the most charges, that are kept. Windows that reach behind them get a NULL share.
const MAX_ENTRIES: usize = 1 << 18;

pub struct LossLog {
    pane_ns: i64,
    history_ns: i64,
    /// The query's shortest windows.
    shape: Option<Shape>,
    books: Mutex<Books>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    processed: u64,
    lost: u64,
}

#[derive(Serialize, Deserialize)]
struct Books {
    /// By the pane's start.
    panes: BTreeMap<i64, Tally>,
    /// Packets that were lost at some unknown time in a span, oldest first; `None` for an unknown number.
    charges: VecDeque<(Range<i64>, Option<u64>)>,
    total: Tally,
    total_is_known: bool,
    forgotten_before: i64,
    checked_to: i64,
}

impl Default for Books {
    fn default() -> Self {
        let (panes, charges, total) = Default::default();
        Self {
            panes,
            charges,
            total,
            total_is_known: true,
            forgotten_before: START,
            checked_to: START,
        }
    }
}

impl Tally {
    fn add(&mut self, more: Self) {
        self.processed += more.processed;
        self.lost += more.lost;
    }
}

impl LossLog {
    pub fn new(plan: &Plan) -> Self {
        let shapes = plan.shapes();
        let is_session = |plan: &&Plan| {
            matches!(
                plan,
                Plan::Aggregate {
                    grouping: Grouping::Sessions { .. },
                    ..
                }
            )
        };
        let has_sessions = plan.walk().iter().any(is_session);
        let lengths = shapes
            .iter()
            .map(|shape| shape.pane_ns())
            .chain(has_sessions.then_some(SECOND_NS));
        let pane_ns = lengths
            .reduce(|slide_ns, size_ns| Shape { slide_ns, size_ns }.pane_ns())
            .unwrap_or(END);
        let history = shapes
            .iter()
            .map(|shape| shape.size_ns)
            .chain(has_sessions.then_some(SESSION_HISTORY_NS));
        let lags = plan.walk().into_iter().map(Plan::lag_ns).max();
        Self {
            pane_ns,
            history_ns: history.chain(lags).fold(0, i64::saturating_add),
            shape: shapes.into_iter().min_by_key(|shape| shape.size_ns),
            books: Mutex::default(),
        }
    }

    /// A tap's loss_log, which only gathers entries for [`Self::unload`] and judges no window.
    pub fn at_tap(plan: &Plan) -> Self {
        Self {
            history_ns: END,
            shape: None,
            ..Self::new(plan)
        }
    }

    pub fn save(&self, tape: &mut StateWriter) {
        tape.put(&*self.books.lock());
    }

    /// Moves the entries onto a tape.
    pub fn unload(&self, tape: &mut StateWriter) {
        tape.put(&std::mem::take(&mut *self.books.lock()));
    }

    /// Adds the entries that were saved or unloaded.
    pub fn load(&self, tape: &mut StateReader<'_>) -> Result<()> {
        let (mut books, more) = (self.books.lock(), tape.get::<Books>()?);
        more.panes
            .into_iter()
            .for_each(|(pane, tally)| books.panes.entry(pane).or_default().add(tally));
        books.charges.extend(more.charges);
        books.total.add(more.total);
        books.total_is_known &= more.total_is_known;
        books.forgotten_before = books.forgotten_before.max(more.forgotten_before);
        books.checked_to = books.checked_to.max(more.checked_to);
        Ok(())
    }

    fn pane_of(&self, time: i64) -> i64 {
        time.saturating_sub(time.rem_euclid(self.pane_ns))
    }

    /// Enters `packets` packets, of which those that were on time had these `times`.
    pub fn record(&self, packets: usize, mut times: &[i64], sorted: bool, lost: bool) {
        let mut books = self.books.lock();
        let add = |tally: &mut Tally, count: usize| {
            *(if lost {
                &mut tally.lost
            } else {
                &mut tally.processed
            }) += count as u64
        };
        add(&mut books.total, packets);
        while let Some(&time) = times.first() {
            let pane = self.pane_of(time);
            let within = |time: &i64| *time >= pane && time.abs_diff(pane) < self.pane_ns as u64;
            let count = if sorted {
                times.partition_point(within)
            } else {
                times.iter().take_while(|time| within(time)).count()
            };
            add(books.panes.entry(pane).or_default(), count.max(1));
            times = &times[count.max(1)..];
        }
    }

    /// Charges packets that were never seen to every window that meets `span`.
    pub fn charge(&self, span: Range<i64>, packets: Option<u64>) {
        let mut books = self.books.lock();
        books.total.lost += packets.unwrap_or(0);
        books.total_is_known &= packets.is_some();
        books.charges.push_back((span, packets));
    }

    /// The share of the packets between two times that were processed.
    pub fn kept(&self, start: i64, end: i64) -> Option<f64> {
        let books = self.books.lock();
        if books.total.lost == 0 && books.total_is_known {
            return Some(1.0);
        }
        let tally = if end == END {
            Some(books.total).filter(|_| books.total_is_known)
        } else {
            self.tally(&books, start, end)
        }?;
        Some(if tally.lost == 0 {
            1.0
        } else {
            tally.processed as f64 / (tally.processed + tally.lost) as f64
        })
    }

    fn tally(&self, books: &Books, start: i64, end: i64) -> Option<Tally> {
        let mut sum = (start >= books.forgotten_before).then(Tally::default)?;
        for (_, tally) in books.panes.range(self.pane_of(start)..end.max(start)) {
            sum.add(*tally);
        }
        for (_, packets) in books
            .charges
            .iter()
            .filter(|(span, _)| span.start < end && start < span.end)
        {
            sum.lost += (*packets)?;
        }
        Some(sum)
    }

    /// The windows that `watermark` closes in which packets were lost and none processed. Forgets what no open
    /// window needs.
    pub fn close(&self, watermark: i64) -> Vec<Range<i64>> {
        let mut books = self.books.lock();
        let mut missed: Vec<Range<i64>> = Vec::new();
        if let Some(shape) = self
            .shape
            .filter(|_| books.total.lost > 0 && watermark > books.checked_to)
        {
            let panes = books
                .panes
                .range(books.checked_to.saturating_sub(shape.size_ns)..watermark);
            let unseen = books
                .charges
                .iter()
                .flat_map(|(span, _)| [span.start, span.end - 1]);
            let suspects = panes
                .filter(|(_, tally)| tally.processed == 0)
                .map(|(&pane, _)| pane)
                .chain(unseen);
            let newly_closed =
                |start: &i64| (books.checked_to..watermark).contains(&(start + shape.size_ns - 1));
            let starts: std::collections::BTreeSet<_> = suspects
                .flat_map(|time| shape.starts(time))
                .filter(newly_closed)
                .collect();
            missed.extend(starts.into_iter().map(|start| start..start + shape.size_ns));
            missed.retain(|window| {
                self.tally(&books, window.start, window.end)
                    .is_some_and(|tally| tally.processed == 0)
            });
        }
        books.checked_to = watermark;
        let horizon = watermark
            .saturating_sub(self.history_ns)
            .saturating_sub(self.pane_ns);
        while let Some((&pane, _)) = books
            .panes
            .first_key_value()
            .filter(|&(&pane, _)| pane < horizon || books.panes.len() > MAX_ENTRIES)
        {
            books.panes.remove(&pane);
            books.forgotten_before = books
                .forgotten_before
                .max(pane.saturating_add(self.pane_ns));
        }
        while let Some(end) = books
            .charges
            .front()
            .map(|(span, _)| span.end)
            .filter(|&end| end < horizon || books.charges.len() > MAX_ENTRIES)
        {
            books.charges.pop_front();
            books.forgotten_before = books.forgotten_before.max(end);
        }
        missed
    }
}
