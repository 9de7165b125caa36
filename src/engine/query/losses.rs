//! Tells a query's loss log what became of its packets and of the table's rows.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::SeqCst;

use super::RunningQuery;
use crate::column::Selection;
use crate::column::time::START;
use crate::input::flow::RowFate;
use crate::input::source::{Batch, LatePacket};
use crate::query::exec::{Fate, LateArrival, UnseenLoss};

impl RunningQuery {
    /// Logs packets that the query won't get. Call it before a job brings a watermark that is past them.
    pub fn log_lost(&self, batch: &Batch, packets: &Selection) {
        self.log(batch, packets, Fate::Lost);
    }

    /// Logs packets that were dropped before they could be read.
    pub fn log_dropped(&self, loss: UnseenLoss) {
        if let Some(loss_log) = &self.loss_log {
            loss_log.record_unseen(loss);
            self.idle_until.store(START, SeqCst);
        }
    }

    /// Logs a batch's late packets. The table of connections takes them all.
    pub fn log_late(&self, packets: &[LatePacket], batch: &Batch) {
        if let Some(loss_log) = self.loss_log.as_ref().filter(|_| !self.needs.has_streams()) {
            loss_log.record_late(packets.iter().map(|packet| LateArrival {
                time: packet.time,
                watermark: batch.watermark_at(packet.position),
            }));
        }
    }

    /// Logs a span that a live clock has stepped over.
    pub fn log_skipped(&self, span: Range<i64>) {
        if let Some(loss_log) = &self.loss_log {
            loss_log.record_skipped(span);
        }
    }

    /// Logs the input's first position and its last so far. A query that joined later has only its own part of that.
    pub fn log_extent(&self, extent: &Option<RangeInclusive<i64>>) {
        if let Some((loss_log, extent)) = self.loss_log.as_ref().zip(extent.as_ref()) {
            let first = self.start_time.unwrap_or(START).max(*extent.start());
            loss_log.record_extent(first..=first.max(*extent.end()));
        }
    }

    /// Logs that the query has lost a step of the table of connections, which went on from `watermark` to `position`.
    pub fn log_lost_rows(&self, watermark: i64, position: i64) {
        if let Some(loss_log) = self.loss_log.as_ref().filter(|_| self.needs.has_streams()) {
            let earliest_ts = watermark.saturating_sub(self.needs.lag_ns());
            loss_log.record_unseen(UnseenLoss::uncounted(
                earliest_ts..position.saturating_add(1),
            ));
        }
    }

    /// Logs the table's rows by their own times, which may be long before those of the batch that brought them.
    pub(super) fn log_rows(&self, fates: &[RowFate], job_share: f64) {
        let Some(loss_log) = &self.loss_log else {
            return;
        };
        for fate in fates {
            match fate.share.map(|share| share.min(job_share)) {
                Some(1.0) => {}
                Some(share) => loss_log.record_share(&[fate.ts], share),
                None => loss_log.record(1, &[fate.ts], true, Fate::Lost),
            }
        }
    }

    pub(super) fn log(&self, batch: &Batch, packets: &Selection, fate: Fate) {
        let Some(loss_log) = &self.loss_log else {
            return;
        };
        let latest = batch.latest_time();
        for run in packets.runs() {
            batch.times(run.clone(), |times, are_sorted| {
                if self.can_lose_packets {
                    loss_log.record(times.len(), &times.valid_words(), are_sorted, fate);
                } else {
                    loss_log.record_unsampled(times, are_sorted, latest);
                }
            });
        }
    }
}
