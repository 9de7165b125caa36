//! Tells the queries of the packets that the input itself has lost: those that were dropped, and those that came late.

use std::sync::atomic::Ordering::SeqCst;

use super::config::Mode;
use super::context::RunContext;
use super::roster::Roster;
use crate::column::time::START;
use crate::input::source::{Batch, DropCause, Drops};
use crate::query::exec::UnseenLoss;

/// Logs the drops since the last call. Call it before a job brings a watermark that is past them.
pub fn log_drops(context: &RunContext, roster: &mut Roster) {
    for drops in context.input_status.take_drops() {
        let loss = loss_of(context, &drops);
        let is_told_late = loss.span.start < loss.charged_from;
        if is_told_late && context.input_status.needs_drops_early {
            let remedy = match drops.cause {
                DropCause::RecordedInTotal => {
                    "only an uncompressed file can be read ahead for them"
                }
                _ => "a longer --lateness would keep them open",
            };
            context.input_status.notice(format!(
                "the capture tells of drops only after some of their windows have closed, \
                 so kept() and the estimates of those miss them; {remedy}"
            ));
        }
        for query in roster.queries() {
            query.log_dropped(loss.clone());
        }
        // The streams of connections describe what a file holds, as other tools do.
        if matches!(drops.cause, DropCause::Kernel | DropCause::Interface) {
            roster.tracker.record_dropped(drops.span.end);
        }
        context.idle_until.store(START, SeqCst);
    }
}

fn loss_of(context: &RunContext, drops: &Drops) -> UnseenLoss {
    // Only the kernel counts its drops after the filter. Of the others, any number might have passed it.
    let is_counted = drops.cause == DropCause::Kernel || context.config.filter.is_none();
    UnseenLoss {
        span: drops.span.clone(),
        packets: is_counted.then_some(drops.packets),
        is_located: drops.cause != DropCause::RecordedInTotal,
        charged_from: drops
            .told_after
            .saturating_sub(context.config.lateness_ns()),
    }
}

/// Logs a batch's late packets. Unless the run is at top speed and so will soon say, the first is told at once.
pub fn log_late(context: &RunContext, roster: &mut Roster, batch: &Batch) {
    let packets = batch.late_packets();
    let Some(first) = packets.first() else {
        return;
    };
    for query in roster.queries() {
        query.log_late(&packets, batch);
    }
    if context.config.mode != Mode::TopSpeed && !std::mem::replace(&mut roster.has_told_late, true)
    {
        let behind_ns = first.position.abs_diff(first.time);
        tracing::warn!(
            "a packet is {:.3} s late, and is in no window; more will be counted, and a longer --lateness keeps them",
            behind_ns as f64 / 1e9
        );
    }
}
