//! One query's record of what became of its input, by event time. It answers `kept()`, `covered()` and the estimates,
//! and finds the windows that were wholly lost.
//!
//! Sampling is planned loss, and is recorded as a share. Any other loss is unplanned, and is recorded as a count.
//!
//! Its size has a limit of its own, and it is not charged to the query.

mod counts;
mod missed;
#[cfg(test)]
mod tests;
mod totals;
mod uncounted;

use std::ops::{Range, RangeInclusive};

use parking_lot::Mutex;

pub use self::counts::{Damage, UnseenLoss};

use self::counts::PacketCounts;
use self::totals::{LateKey, LossTotals};
use self::uncounted::HeldTimes;
#[cfg(feature = "agents")]
use super::codec::{StateReader, StateWriter};
use crate::column::time::{END, SECOND_NS, widen};
use crate::column::{Column, is_rising, leading_count};
#[cfg(feature = "agents")]
use crate::error::Result;
use crate::query::plan::{
    Function, Grouping, LossFunction, Plan, WindowShape, greatest_common_divisor,
};

/// Sessions, interval joins and running calls can start at any time, so their losses are kept in panes of this length.
const UNALIGNED_PANE_NS: i64 = SECOND_NS;

/// How far back the log goes for those. A session's length has no bound.
const UNALIGNED_HISTORY_NS: i64 = 86_400 * SECOND_NS;

/// A loss that is no longer than this many panes is shared out among them at once, which keeps later sums quick.
const MAX_SHARED_PANES: u64 = 16;

/// The most steps of the clock that are remembered at once. The windows of any more are filled.
const MAX_SKIPPED_SPANS: usize = 256;

pub struct LossLog {
    /// Packets are counted in panes of this length, which no window's edge cuts.
    pane_ns: i64,
    /// How far behind the watermark an open window can start.
    history_ns: i64,
    /// The query's shortest windows, which are the ones reported as wholly lost.
    shape: Option<WindowShape>,
    /// Whether its rows can start and end anywhere in a pane.
    is_unaligned: bool,
    /// Whether the query calls `kept()`, which alone needs the counts of the packets that pass the filters.
    answers_kept: bool,
    /// Whether it gives only the rows of keys that were in the sample throughout.
    keeps_whole_keys: bool,
    totals: Mutex<LossTotals>,
    /// The rows that a second sample left out, and that have not yet been counted as lost packets.
    resampled: Mutex<usize>,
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

/// A late packet's time, and the watermark when it came.
pub struct LateArrival {
    pub time: i64,
    pub watermark: i64,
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
        let is_unaligned = plan.walk().into_iter().any(is_unaligned);
        if is_unaligned {
            pane_lengths_ns.push(UNALIGNED_PANE_NS);
            history_ns = history_ns.saturating_add(UNALIGNED_HISTORY_NS);
        }
        Self {
            pane_ns: pane_lengths_ns
                .into_iter()
                .reduce(greatest_common_divisor)
                .unwrap_or(END),
            history_ns,
            shape: shapes.into_iter().min_by_key(|shape| shape.size_ns),
            is_unaligned,
            answers_kept: plan.calls(|function| *function == Function::Kept),
            keeps_whole_keys: plan.scans_tracked_rows()
                || plan.calls(|function| {
                    matches!(function, Function::Loss(LossFunction::IsInSample(_)))
                }),
            totals: Mutex::default(),
            resampled: Mutex::new(0),
        }
    }

    /// Whether a plan has any use for a log, other than to be sampled.
    pub fn is_read_by(plan: &Plan) -> bool {
        let fills = |node: &Plan| node.filled_windows().is_some();
        plan.walk().into_iter().any(fills)
            || plan.calls(|function| function.is_of_span() || matches!(function, Function::Loss(_)))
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
            Fate::Lost => PacketCounts::of_lost(packets),
        });
    }

    /// As [`Self::record`], for packets that have all survived in a run that never samples. A late one's time is NULL,
    /// and none is after `latest`.
    pub fn record_unsampled(&self, times: Column, is_sorted: bool, latest: i64) {
        let mut totals = self.totals.lock();
        totals.overall.survived += times.len() as u64;
        totals.uncounted.push(HeldTimes {
            times,
            is_sorted,
            latest,
        });
        self.count_held_times(&mut totals);
    }

    /// Call it whenever times have been held, or a loss has been recorded.
    fn count_held_times(&self, totals: &mut LossTotals) {
        let has_loss = totals.has_unplanned_loss();
        while let Some(held) = totals.uncounted.pop(has_loss) {
            let counts_of = |survived| PacketCounts {
                survived,
                ..PacketCounts::default()
            };
            self.add_to_panes(totals, &held.times.valid_words(), held.is_sorted, counts_of);
        }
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
        let on_time = times.valid_words();
        self.add(times.len(), &on_time, is_rising(&on_time), counts_of);
    }

    fn add(
        &self,
        packets: usize,
        times: &[i64],
        is_sorted: bool,
        counts_of: impl Fn(u64) -> PacketCounts,
    ) {
        let mut totals = self.totals.lock();
        totals.overall.add(counts_of(packets as u64));
        self.add_to_panes(&mut totals, times, is_sorted, counts_of);
        self.count_held_times(&mut totals);
    }

    fn add_to_panes(
        &self,
        totals: &mut LossTotals,
        mut times: &[i64],
        is_sorted: bool,
        counts_of: impl Fn(u64) -> PacketCounts,
    ) {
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

    /// Shares a loss out among the windows that overlap it.
    pub fn record_unseen(&self, loss: UnseenLoss) {
        let mut totals = self.totals.lock();
        totals.overall.add(loss.counts());
        self.count_held_times(&mut totals);
        let span = loss.charged_span();
        if span.is_empty() {
            return;
        }
        if span.end.abs_diff(span.start) / MAX_SHARED_PANES < self.pane_ns as u64 {
            let mut pane = self.pane_of(span.start);
            while pane < span.end {
                let end = pane.saturating_add(self.pane_ns);
                let counts = loss.counts_within(&(pane..end));
                totals.panes.entry(pane).or_default().add(counts);
                pane = end;
            }
            return;
        }
        // Spans of unknown loss that overlap say no more than one would.
        if loss.packets.is_none()
            && let Some(last) = totals.unseen.last_mut()
            && (last.packets, last.is_located) == (None, loss.is_located)
            && (last.charged_span().start..=last.span.end).contains(&span.start)
        {
            last.span.end = last.span.end.max(span.end);
            return;
        }
        totals.unseen.push(loss);
    }

    /// Counts late packets as lost to the windows that were still open.
    pub fn record_late(&self, packets: impl Iterator<Item = LateArrival>) {
        // A query with no windows processes late packets like any others.
        if self.pane_ns == END {
            return;
        }
        let mut totals = self.totals.lock();
        for LateArrival { time, watermark } in packets {
            if time < watermark.saturating_sub(self.history_ns) {
                continue;
            }
            let mut closed_to = self.pane_of(watermark);
            if self.is_unaligned {
                // What ends within that pane may or may not have closed.
                closed_to = closed_to.saturating_add(self.pane_ns);
            }
            let key = LateKey {
                pane: self.pane_of(time),
                closed_to,
            };
            totals.late.entry(key).or_default().add(PacketCounts {
                // It says little of any one session that another packet was late.
                damage: if self.is_unaligned {
                    Damage::Possible
                } else {
                    Damage::Late
                },
                ..PacketCounts::of_lost(1)
            });
            totals.has_late = true;
        }
        self.count_held_times(&mut totals);
    }

    /// Notes that the input has had these positions.
    pub fn record_extent(&self, extent: RangeInclusive<i64>) {
        widen(&mut self.totals.lock().extent, extent);
    }

    /// Notes that a live clock has stepped over this span.
    pub fn record_skipped(&self, span: Range<i64>) {
        let skipped = &mut self.totals.lock().skipped;
        if skipped.len() < MAX_SKIPPED_SPANS {
            skipped.push(span);
        }
    }

    /// The end of a span that the clock has stepped over, and that overlaps this window.
    pub fn end_of_skipped(&self, window: &Range<i64>) -> Option<i64> {
        let totals = self.totals.lock();
        let mut spans = totals.skipped.iter();
        let span = spans.find(|span| span.start < window.end && window.start < span.end)?;
        Some(span.end)
    }

    /// The input's first position and its last so far. `None` while it has had none.
    pub fn extent(&self) -> Option<RangeInclusive<i64>> {
        self.totals.lock().extent.clone()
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
        Some(admitted_share * counts.survived_share()?)
    }

    /// The share of a span's packets that survived unplanned loss; `None` if that is unknown.
    pub fn survived(&self, span: Range<i64>) -> Option<f64> {
        let totals = self.totals.lock();
        if !totals.has_unplanned_loss() {
            return Some(1.0);
        }
        self.counts(&totals, span)?.survived_share()
    }

    /// A span that the log no longer covers may have had any loss.
    pub fn damage(&self, span: Range<i64>) -> Damage {
        let totals = self.totals.lock();
        if !totals.has_unplanned_loss() {
            return Damage::None;
        }
        let counts = self.counts(&totals, span);
        counts.map_or(Damage::Dropped, |counts| counts.damage)
    }

    pub fn is_wholly_lost(&self, window: Range<i64>) -> bool {
        let totals = self.totals.lock();
        totals.has_unplanned_loss() && missed::is_wholly_lost(&totals, window)
    }

    /// The lowest share at which any of a span's packets were sampled. For a span that the log no longer covers, it
    /// is the lowest of the whole run.
    pub fn lowest_share(&self, span: Range<i64>) -> f64 {
        let totals = self.totals.lock();
        if span.end == END || span.start < totals.forgotten_before {
            return totals.overall.lowest_share;
        }
        let panes = self.pane_of(span.start)..span.end;
        totals.sum_of_panes(panes).lowest_share
    }

    /// A span that reaches [`END`] stands for the whole input.
    fn counts(&self, totals: &LossTotals, span: Range<i64>) -> Option<PacketCounts> {
        if span.end == END {
            return Some(totals.overall);
        }
        totals.counts_within(self.pane_of(span.start)..span.end)
    }

    /// Whether a later watermark may find a window that was wholly lost.
    pub fn has_unchecked_losses(&self) -> bool {
        let totals = self.totals.lock();
        let shape = self.shape.filter(|_| totals.has_unplanned_loss());
        shape.is_some_and(|shape| missed::may_have_more(&totals, shape))
    }

    /// The windows that `watermark` closes in which packets were lost and none processed. Forgets what no open
    /// window needs.
    pub fn close(&self, watermark: i64) -> Vec<Range<i64>> {
        let mut totals = self.totals.lock();
        let missed = match self.shape.filter(|_| totals.has_unplanned_loss()) {
            Some(shape) => missed::closed_by(&totals, shape, watermark),
            None => Vec::new(),
        };
        totals.checked_to = watermark;
        let horizon = watermark
            .saturating_sub(self.history_ns)
            .saturating_sub(self.pane_ns);
        totals.forget_before(horizon, self.pane_ns);
        missed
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
        self.totals.lock().absorb(reader.get()?);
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
