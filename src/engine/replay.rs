//! The reader thread of a paced run. It offers each packet when it is due, and never waits for a query.

use std::time::Duration;

use cpu_time::ThreadTime;

use super::config::nanos;
use super::context::RunContext;
use super::intake;
use crate::control::admit::ReaderProgress;
use crate::control::qos::Arrival;
use crate::error::Result;
use crate::input::source::{Batch, Feed, Pacer, Progress, Stretch};

/// The longest sleep, so that a stop is seen soon.
const MAX_SLEEP_NS: u64 = 25_000_000;

/// Replays the feed until it ends or the run is stopped.
pub fn replay(context: &RunContext, feed: &Feed, pacer: Pacer) {
    let mut replay = Replay {
        context,
        pacer,
        cpu: ThreadTime::now(),
        gather: Duration::ZERO,
        wake_after_packets: 1,
    };
    let result = replay.run(feed);
    intake::end_input(context, &mut context.roster.lock(), result);
}

struct Replay<'a> {
    context: &'a RunContext,
    pacer: Pacer,
    /// This thread's processor time when it was last counted.
    cpu: ThreadTime,
    /// The longest that a packet waits for its batch to fill.
    gather: Duration,
    /// The reader wakes early once this many packets are due. It is half of what a buffer takes.
    wake_after_packets: usize,
}

impl Replay<'_> {
    fn run(&mut self, feed: &Feed) -> Result<()> {
        while !self.context.is_stopping() {
            if let Some(batch) = feed.pop(usize::MAX) {
                for stretch in self.pacer.stretches(batch, &self.context.input_status) {
                    self.play(&stretch);
                }
            } else if feed.read(usize::MAX)? == Progress::Ended {
                break;
            }
        }
        Ok(())
    }

    /// Offers a stretch of packets in small batches, each when its last packet is due.
    fn play(&mut self, stretch: &Stretch) {
        let mut start = 0;
        while start < stretch.batch.len() && !self.context.is_stopping() {
            let wake_ns = self.next_wake_ns(stretch, start);
            let now_ns = self.context.now_ns();
            if now_ns < wake_ns {
                std::thread::sleep(Duration::from_nanos((wake_ns - now_ns).min(MAX_SLEEP_NS)));
                continue;
            }

            // A reader that is behind takes all that is due, however many packets that is.
            let packets_due = self.pacer.due_by(stretch, Duration::from_nanos(now_ns));
            let end = packets_due.max(start + 1);
            let due_ns = |packet| nanos(self.pacer.due(stretch, packet));
            let arrival = Arrival::new(end - start, |packets| due_ns(start + packets.start));
            let lag_ns = now_ns.saturating_sub(due_ns(end - 1));
            self.offer(stretch.batch.sub_batch(start..end), arrival, now_ns, lag_ns);
            start = end;
        }
    }

    /// When the batch that begins at packet `start` should be offered: once its last packet is due.
    fn next_wake_ns(&self, stretch: &Stretch, start: usize) -> u64 {
        let latest = self.pacer.due(stretch, start) + self.gather;
        let end = self.pacer.due_by(stretch, latest);
        let end = end.clamp(start + 1, start.saturating_add(self.wake_after_packets));
        nanos(self.pacer.due(stretch, end - 1))
    }

    /// Tells admission how far behind the reader is, and offers the batch.
    fn offer(&mut self, batch: Batch, arrival: Arrival, now_ns: u64, lag_ns: u64) {
        let context = self.context;
        context.count_reader_cpu(&mut self.cpu);
        let target_ns = context.target_ns();

        let mut admission = context.admission.lock();
        let progress = ReaderProgress {
            now_ns,
            lag_ns,
            target_ns: admission.samples().then_some(target_ns),
        };
        let advice = admission.observe_reader(progress);
        self.gather = Duration::from_nanos(admission.gather_ns(target_ns));
        self.wake_after_packets = admission.buffer_limit().div_ceil(2).max(1) as usize;
        drop(admission);
        if let Some(pause) = advice.pause {
            context.queues.pause(pause);
        }
        if advice.has_given_up {
            let message = "the input can't be read at this pace, so packets come late; lower --pps or --speed";
            context.input_status.notice(message.into());
        }

        let pressure = intake::pressure(context);
        intake::offer_batch(
            context,
            &mut context.roster.lock(),
            batch,
            arrival,
            pressure,
        );
    }
}
