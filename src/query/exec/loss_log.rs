//! One query's record of its losses, by event time. It answers `kept()` and the estimates, and finds the windows that
//! were wholly lost.
//!
//! Sampling is planned loss, and is recorded as a share. Any other loss is unplanned, and is recorded as a count.
//!
//! Its size is bounded by [`MAX_ENTRIES`], and it is not charged to the query.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[cfg(feature = "agents")]
use super::codec::{StateReader, StateWriter};
use crate::column::time::{END, SECOND_NS, START};
use crate::column::{Column, is_rising, leading_count};
#[cfg(feature = "agents")]
use crate::error::Result;
use crate::query::plan::{Function, Grouping, LossFunction, Plan, WindowShape};

/// Sessions, interval joins and running calls can start at any time, so their losses are kept in panes of this length.
const UNALIGNED_PANE_NS: i64 = SECOND_NS;

/// How far back the log goes for those. A session's length has no bound.
const UNALIGNED_HISTORY_NS: i64 = 86_400 * SECOND_NS;

/// The most panes, and the most unseen losses, that are kept. Windows that reach behind them get a NULL share.
const MAX_ENTRIES: usize = 1 << 18;

pub struct LossLog {
    /// Packets are counted in panes of this length, which no window's edge cuts.
    pane_ns: i64,
    /// How far behind the watermark an open window can start.
    history_ns: i64,
    /// The query's shortest windows, which are the ones reported as wholly lost.
    shape: Option<WindowShape>,
    /// Whether the query calls `kept()`, which alone needs the counts of the packets that pass the filters.
    answers_kept: bool,
    /// Whether it gives only the rows of keys that were in the sample throughout.
    keeps_whole_keys: bool,
    totals: Mutex<LossTotals>,
    /// The rows that a second sample left out, and that have not yet been counted as lost packets.
    resampled: Mutex<usize>,
}

/// What became of some packets.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct PacketCounts {
    /// Those that reached the query's filters, and those that were lost before them.
    survived: u64,
    lost: u64,
    /// Those that passed the filters, and those of them that were in the sample.
    passed: u64,
    admitted: u64,
    lowest_share: f64,
}

impl Default for PacketCounts {
    fn default() -> Self {
        Self {
            survived: 0,
            lost: 0,
            passed: 0,
            admitted: 0,
            lowest_share: 1.0,
        }
    }
}

impl PacketCounts {
    fn add(&mut self, more: Self) {
        self.survived += more.survived;
        self.lost += more.lost;
        self.passed += more.passed;
        self.admitted += more.admitted;
        self.lowest_share = self.lowest_share.min(more.lowest_share);
    }

    fn survived_share(self) -> f64 {
        if self.lost == 0 {
            1.0
        } else {
            self.survived as f64 / (self.survived + self.lost) as f64
        }
    }

    fn admitted_share(self) -> f64 {
        if self.admitted == self.passed {
            1.0
        } else {
            self.admitted as f64 / self.passed as f64
        }
    }
}

/// What became of the packets of a batch.
#[derive(Clone, Copy)]
pub enum Fate {
    /// They reached the filters, and those that passed were sampled at this share.
    Survived {
        share: f64,
    },
    Lost,
}

/// Packets that were lost before their times were read.
#[derive(Serialize, Deserialize)]
struct UnseenLoss {
    /// Their times lie somewhere in this span.
    span: Range<i64>,
    /// `None` if even their number is unknown.
    packets: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct LossTotals {
    /// By the pane's start.
    panes: BTreeMap<i64, PacketCounts>,
    /// Oldest first.
    unseen: VecDeque<UnseenLoss>,
    /// For the whole input, late packets included.
    overall: PacketCounts,
    /// False once an unknown number of packets has been lost.
    is_overall_known: bool,
    /// Entries before this time may have been dropped.
    forgotten_before: i64,
    /// The last watermark. The windows that it closed have been checked for total loss.
    checked_to: i64,
}

impl Default for LossTotals {
    fn default() -> Self {
        Self {
            panes: BTreeMap::new(),
            unseen: VecDeque::new(),
            overall: PacketCounts::default(),
            is_overall_known: true,
            forgotten_before: START,
            checked_to: START,
        }
    }
}

impl LossTotals {
    fn has_unplanned_loss(&self) -> bool {
        !self.is_overall_known || self.overall.lost > 0
    }
}

impl LossLog {
    pub fn new(plan: &Plan) -> Self {
        let shapes = plan.shapes();
        let mut pane_lengths_ns: Vec<i64> = shapes.iter().map(|shape| shape.pane_ns()).collect();
        let mut history_ns = plan.walk().into_iter().map(Plan::lag_ns).max().unwrap_or(0);
        for shape in &shapes {
            history_ns = history_ns.saturating_add(shape.size_ns);
        }
        for tracked in plan.tracked_scans() {
            history_ns = history_ns.saturating_add(tracked.reach_ns);
        }
        if plan.walk().into_iter().any(is_unaligned) {
            pane_lengths_ns.push(UNALIGNED_PANE_NS);
            history_ns = history_ns.saturating_add(UNALIGNED_HISTORY_NS);
        }
        Self {
            pane_ns: pane_lengths_ns
                .into_iter()
                .reduce(common_pane_ns)
                .unwrap_or(END),
            history_ns,
            shape: shapes.into_iter().min_by_key(|shape| shape.size_ns),
            answers_kept: plan.calls(|function| *function == Function::Kept),
            keeps_whole_keys: plan.scans_tracked_rows()
                || plan.calls(|function| {
                    matches!(function, Function::Loss(LossFunction::IsInSample(_)))
                }),
            totals: Mutex::default(),
            resampled: Mutex::new(0),
        }
    }

    pub fn answers_kept(&self) -> bool {
        self.answers_kept
    }

    /// The start of the pane that holds `time`.
    fn pane_of(&self, time: i64) -> i64 {
        time.saturating_sub(time.rem_euclid(self.pane_ns))
    }

    /// The least span of whole panes that holds `span`. The log gives the same figures for both.
    pub fn widen_to_panes(&self, span: Range<i64>) -> Range<i64> {
        let last_pane = self.pane_of(span.end.saturating_sub(1));
        self.pane_of(span.start)..last_pane.saturating_add(self.pane_ns)
    }

    /// Counts `packets` packets. Those that were on time had these `times`.
    pub fn record(&self, packets: usize, times: &[i64], is_sorted: bool, fate: Fate) {
        self.add(packets, times, is_sorted, |packets| match fate {
            Fate::Survived { share } => PacketCounts {
                survived: packets,
                lowest_share: share,
                ..PacketCounts::default()
            },
            Fate::Lost => PacketCounts {
                lost: packets,
                ..PacketCounts::default()
            },
        });
    }

    /// Counts the packets that passed a filter, and those of them that were in the sample. A late one's time is NULL.
    pub fn record_sample(&self, passed_times: &Column, admitted_times: &Column) {
        self.add_column(passed_times, |passed| PacketCounts {
            passed,
            ..PacketCounts::default()
        });
        self.add_column(admitted_times, |admitted| PacketCounts {
            admitted,
            ..PacketCounts::default()
        });
    }

    /// Notes that packets with these rising times were sampled again, at `share`, and how many that left out.
    pub fn record_resample(&self, times: &[i64], share: f64, left_out: usize) {
        *self.resampled.lock() += left_out;
        self.record_share(times, share);
    }

    /// Notes that rows with these rising times were sampled at `share`.
    pub fn record_share(&self, times: &[i64], share: f64) {
        self.add(0, times, true, |_| PacketCounts {
            lowest_share: share,
            ..PacketCounts::default()
        });
    }

    /// Takes at most `max_count` from the count of those that were left out.
    pub fn take_resampled(&self, max_count: usize) -> usize {
        let mut resampled = self.resampled.lock();
        let count = max_count.min(*resampled);
        *resampled -= count;
        count
    }

    fn add_column(&self, times: &Column, counts_of: impl Fn(u64) -> PacketCounts) {
        if times.valid().is_none() {
            self.add(
                times.len(),
                times.words(),
                is_rising(times.words()),
                counts_of,
            );
        } else {
            let on_time: Vec<i64> = times.cells().filter_map(|time| time.word()).collect();
            self.add(times.len(), &on_time, false, counts_of);
        }
    }

    fn add(
        &self,
        packets: usize,
        mut times: &[i64],
        is_sorted: bool,
        counts_of: impl Fn(u64) -> PacketCounts,
    ) {
        let mut totals = self.totals.lock();
        totals.overall.add(counts_of(packets as u64));
        while let Some(&time) = times.first() {
            let pane = self.pane_of(time);
            let is_in_pane =
                |time: &i64| *time >= pane && time.abs_diff(pane) < self.pane_ns as u64;
            let run = if is_sorted {
                leading_count(times, is_in_pane)
            } else {
                times.iter().take_while(|time| is_in_pane(time)).count()
            };
            // The first time always counts, so that the loop ends whatever the times are.
            let run = run.max(1);
            totals
                .panes
                .entry(pane)
                .or_default()
                .add(counts_of(run as u64));
            times = &times[run..];
        }
    }

    /// Counts packets that were never seen as lost to every window that overlaps `span`. `None` is an unknown number.
    pub fn record_unseen(&self, span: Range<i64>, packets: Option<u64>) {
        let mut totals = self.totals.lock();
        totals.overall.lost += packets.unwrap_or(0);
        totals.is_overall_known &= packets.is_some();
        // Spans of unknown loss that overlap say no more than one would.
        if packets.is_none()
            && let Some(last) = totals.unseen.back_mut()
            && last.packets.is_none()
            && (last.span.start..=last.span.end).contains(&span.start)
        {
            last.span.end = last.span.end.max(span.end);
            return;
        }
        totals.unseen.push_back(UnseenLoss { span, packets });
    }

    /// Whether any packet may have been lost other than by sampling.
    pub fn has_unplanned_loss(&self) -> bool {
        self.totals.lock().has_unplanned_loss()
    }

    /// Whether it is known that no packet has been sampled or lost.
    pub fn has_lost_nothing(&self) -> bool {
        let totals = self.totals.lock();
        !totals.has_unplanned_loss() && totals.overall.lowest_share == 1.0
    }

    /// The admitted share of a span's packets that passed the filters, times [`Self::survived`]. Where only whole
    /// keys give rows, the packets of a key that was cut are of no use, so the admitted share is the lowest one.
    pub fn kept(&self, span: Range<i64>) -> Option<f64> {
        if self.has_lost_nothing() {
            return Some(1.0);
        }
        let counts = self.counts(&self.totals.lock(), span)?;
        let admitted_share = if self.keeps_whole_keys {
            counts.lowest_share
        } else {
            counts.admitted_share()
        };
        Some(admitted_share * counts.survived_share())
    }

    /// The share of a span's packets that survived unplanned loss; `None` if that is unknown.
    pub fn survived(&self, span: Range<i64>) -> Option<f64> {
        let totals = self.totals.lock();
        if !totals.has_unplanned_loss() {
            return Some(1.0);
        }
        Some(self.counts(&totals, span)?.survived_share())
    }

    /// The lowest share at which any of a span's packets were sampled. For a span that the log no longer covers, it
    /// is the lowest of the whole run.
    pub fn lowest_share(&self, span: Range<i64>) -> f64 {
        let totals = self.totals.lock();
        if span.end == END || span.start < totals.forgotten_before {
            return totals.overall.lowest_share;
        }
        self.sum_of_panes(&totals, span).lowest_share
    }

    /// A span that reaches [`END`] stands for the whole input.
    fn counts(&self, totals: &LossTotals, span: Range<i64>) -> Option<PacketCounts> {
        if span.end == END {
            return totals.is_overall_known.then_some(totals.overall);
        }
        self.counts_within(totals, span)
    }

    fn sum_of_panes(&self, totals: &LossTotals, span: Range<i64>) -> PacketCounts {
        let mut sum = PacketCounts::default();
        for (_, counts) in totals
            .panes
            .range(self.pane_of(span.start)..span.end.max(span.start))
        {
            sum.add(*counts);
        }
        sum
    }

    /// Whether a later watermark may find a window that was wholly lost.
    pub fn has_unchecked_losses(&self) -> bool {
        let totals = self.totals.lock();
        let Some(shape) = self.shape.filter(|_| totals.overall.lost > 0) else {
            return false;
        };
        let earliest_start = totals.checked_to.saturating_sub(shape.size_ns);
        let mut panes = totals.panes.range(earliest_start..);
        let mut unseen = totals.unseen.iter();
        panes.any(|(_, counts)| counts.lost > 0)
            || unseen.any(|loss| loss.span.end > earliest_start)
    }

    fn counts_within(&self, totals: &LossTotals, window: Range<i64>) -> Option<PacketCounts> {
        let Range { start, end } = window;
        if start < totals.forgotten_before {
            return None;
        }
        let mut sum = self.sum_of_panes(totals, window);
        for loss in &totals.unseen {
            if loss.span.start < end && start < loss.span.end {
                sum.lost += loss.packets?;
            }
        }
        Some(sum)
    }

    /// The windows that `watermark` closes in which packets were lost and none processed. Forgets what no open
    /// window needs.
    pub fn close(&self, watermark: i64) -> Vec<Range<i64>> {
        let mut totals = self.totals.lock();
        let missed = self.wholly_lost_windows(&totals, watermark);
        totals.checked_to = watermark;
        let horizon = watermark
            .saturating_sub(self.history_ns)
            .saturating_sub(self.pane_ns);
        self.forget_before(&mut totals, horizon);
        missed
    }

    fn wholly_lost_windows(&self, totals: &LossTotals, watermark: i64) -> Vec<Range<i64>> {
        let Some(shape) = self.shape else {
            return Vec::new();
        };
        if totals.overall.lost == 0 || watermark <= totals.checked_to {
            return Vec::new();
        }

        // A window that was wholly lost holds one of these times.
        let mut loss_times = Vec::new();
        let earliest_start = totals.checked_to.saturating_sub(shape.size_ns);
        for (&pane, counts) in totals.panes.range(earliest_start..watermark) {
            if counts.survived == 0 {
                loss_times.push(pane);
            }
        }
        for loss in &totals.unseen {
            loss_times.extend([loss.span.start, loss.span.end - 1]);
        }

        let mut closing_starts = BTreeSet::new();
        for start in loss_times.into_iter().flat_map(|time| shape.starts(time)) {
            let mark = start + shape.size_ns - 1;
            if (totals.checked_to..watermark).contains(&mark) {
                closing_starts.insert(start);
            }
        }

        let mut missed = Vec::new();
        for start in closing_starts {
            let window = start..start + shape.size_ns;
            let counts = self.counts_within(totals, window.clone());
            if counts.is_some_and(|counts| counts.survived == 0) {
                missed.push(window);
            }
        }
        missed
    }

    /// Drops the entries before `horizon`, and then the oldest until there are at most [`MAX_ENTRIES`].
    fn forget_before(&self, totals: &mut LossTotals, horizon: i64) {
        while let Some((&pane, _)) = totals.panes.first_key_value()
            && (pane < horizon || totals.panes.len() > MAX_ENTRIES)
        {
            totals.panes.remove(&pane);
            let end = pane.saturating_add(self.pane_ns);
            totals.forgotten_before = totals.forgotten_before.max(end);
        }
        while let Some(end) = totals.unseen.front().map(|loss| loss.span.end)
            && (end < horizon || totals.unseen.len() > MAX_ENTRIES)
        {
            totals.unseen.pop_front();
            totals.forgotten_before = totals.forgotten_before.max(end);
        }
    }
}

#[cfg(feature = "agents")]
impl LossLog {
    /// A tap's log, which only gathers entries for [`Self::unload`] and judges no window.
    pub fn at_tap(plan: &Plan) -> Self {
        Self {
            history_ns: END,
            shape: None,
            ..Self::new(plan)
        }
    }

    pub fn save(&self, writer: &mut StateWriter) {
        writer.put(&*self.totals.lock());
    }

    /// Writes the entries, and empties the log.
    pub fn unload(&self, writer: &mut StateWriter) {
        writer.put(&std::mem::take(&mut *self.totals.lock()));
    }

    /// Adds the entries that were saved or unloaded.
    pub fn load(&self, reader: &mut StateReader<'_>) -> Result<()> {
        let more: LossTotals = reader.get()?;
        let mut totals = self.totals.lock();
        for (pane, counts) in more.panes {
            totals.panes.entry(pane).or_default().add(counts);
        }
        totals.unseen.extend(more.unseen);
        totals.overall.add(more.overall);
        totals.is_overall_known &= more.is_overall_known;
        totals.forgotten_before = totals.forgotten_before.max(more.forgotten_before);
        totals.checked_to = totals.checked_to.max(more.checked_to);
        Ok(())
    }
}

fn is_unaligned(plan: &Plan) -> bool {
    matches!(
        plan,
        Plan::Aggregate {
            grouping: Grouping::Sessions { .. },
            ..
        } | Plan::IntervalJoin { .. }
            | Plan::Running { .. }
    )
}

/// The greatest common divisor of two pane lengths.
fn common_pane_ns(first_ns: i64, second_ns: i64) -> i64 {
    let shape = WindowShape {
        slide_ns: first_ns,
        size_ns: second_ns,
    };
    shape.pane_ns()
}
