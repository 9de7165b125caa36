//! Takes a job through a query's parallel stage, on any number of workers at once.

use super::{PendingJob, RunningQuery};
use crate::column::Selection;
use crate::control::admit::Share;
use crate::engine::job::{Job, JobResult, ParallelTimes};
use crate::error::Result;
use crate::input::flow::Reading;
use crate::query::exec::{Fate, ParallelOutput, Sampler, Sharing};

impl RunningQuery {
    /// The share at which its parallel stage samples.
    fn first_share(&self, share: Share) -> f64 {
        if self.deferral.is_some() {
            share.steady
        } else {
            share.now
        }
    }

    /// The share of the connections that it needs the table to follow.
    pub fn connection_share(&self, share: Share) -> f64 {
        if self.samples_connections {
            self.first_share(share)
        } else {
            1.0
        }
    }

    /// Runs a job's parallel stage on a sample of its packets. Call [`Self::queue_for_ordered_stage`] next.
    pub fn run_parallel(
        &self,
        job: Job,
        sequence: u64,
        share: Share,
        now_ns: &dyn Fn() -> u64,
    ) -> (PendingJob, ParallelTimes) {
        if share.now < 1.0
            && let Some(warning) = self.sampling_warning.lock().take()
        {
            tracing::warn!("query {} is being sampled: {warning}", self.definition.name);
        }
        let first_share = self.first_share(share);
        let sampler = Sampler::new(first_share, sequence, self.loss_log.as_ref(), now_ns);
        let batch = job.batch.filter(|_| !job.packets.is_empty());
        if let Some(batch) = &batch {
            self.log(batch, &job.packets, Fate::Survived { share: first_share });
        }
        let mut times = ParallelTimes::default();
        let mut sampled_out = 0;
        let mut output = Ok(ParallelOutput::default());
        if let Some(table) = &job.table {
            output = self.run_tracked(&table.reading, &job.packets, &sampler, &mut times, now_ns);
            if self.needs.has_streams() {
                sampled_out = table.reading.left_out_packets(self.connection_share(share));
            }
        } else if let Some((batch, stages)) = batch.zip(self.stages()) {
            let summaries = job.summaries.as_deref();
            let sharing = summaries.map(|summaries| Sharing::new(summaries, now_ns));
            let source = batch.select(&job.packets);
            output = stages
                .parallel
                .run_sampled(&source, &sampler, sharing.as_ref());
            times.sampled_ns = sampler.sampled_work_ns();
            if let Some(sharing) = sharing {
                times.summaries_ns = sharing.spent_ns.get();
                times.owed_ns = sharing.owed_ns.get();
            }
        }
        let result = JobResult {
            // A row that a sample leaves out counts as one packet, and a step may have more rows than packets.
            sampled_out: sampled_out
                .max(sampler.dropped_packets())
                .min(job.packets.len()),
            packets: job.packets,
            arrival: job.arrival,
            watermark: job.watermark,
            done_ns: now_ns(),
            ..JobResult::default()
        };
        let pending = PendingJob {
            output,
            share,
            result,
        };
        (pending, times)
    }

    /// The parallel stage of a job that reads the table of connections.
    fn run_tracked(
        &self,
        reading: &Reading,
        packets: &Selection,
        sampler: &Sampler<'_>,
        times: &mut ParallelTimes,
        now_ns: &dyn Fn() -> u64,
    ) -> Result<ParallelOutput> {
        // The stages are taken only afterwards, since the table may need the memory of this very query.
        let source = reading.open(packets, now_ns)?;
        times.table_ns = source.table_ns;
        self.log_rows(&source.fates, sampler.share);
        let Some(stages) = self.stages() else {
            return Ok(ParallelOutput::default());
        };
        let output = stages.parallel.run_sampled(&source, sampler, None);
        times.sampled_ns = if self.samples_connections && self.needs.has_streams() {
            now_ns() - source.rows_from_ns
        } else {
            sampler.sampled_work_ns()
        };
        output
    }
}
