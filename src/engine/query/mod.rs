//! One query at work: it takes each job through its two stages and to its sink.
//!
//! Any number of workers run the parallel stage at once, so jobs finish it in any order. Each job has a sequence
//! number. The ordered stage takes the jobs by that number, on whichever worker finds the next one ready.
//!
//! An error ends only this query. An error of the parallel stage waits its turn too, so all the rows of earlier batches
//! are written first. After that the stages are dropped, and the remaining jobs pass through with no work.

mod losses;
mod ordered;
mod parallel;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::config::{Config, Mode};
use super::deferral::Deferral;
use super::helpers;
use super::job::JobResult;
use super::missed_windows::MissedWindows;
use super::reorder::ReorderBuffer;
use crate::column::time::START;
use crate::control::admit::{SampleUnit, Share};
use crate::error::{Error, Result};
use crate::input::flow::Needs;
use crate::memory::Account;
use crate::output::sink::Sink;
use crate::query::exec::{
    BuildOptions, LossLog, OrderedStage, ParallelOutput, ParallelStage, SharedAggregates,
};
use crate::query::plan::{Plan, Query, SampledPlan};

pub struct RunningQuery {
    /// Its number in the scheduler, the admission and the counters.
    pub number: usize,
    pub definition: Query,
    /// Whether the parallel stage passes rows on. If not, a packet is done with once it is aggregated.
    pub passes_rows: bool,
    pub sample_unit: SampleUnit,
    /// What it needs of the table of connections, and whether only for the connections that are in its sample.
    pub needs: Needs,
    pub samples_connections: bool,
    /// It has one if its ordered stage samples the rows again, once they have waited for the watermark.
    deferral: Option<Mutex<Deferral>>,
    /// What the user is told when it is first sampled, if that costs it more rows than one would expect.
    sampling_warning: Mutex<Option<&'static str>>,
    /// Where its state is charged.
    pub memory: Account,
    /// With no more packets, it has nothing to do until the watermark is above this. It is set after each job.
    idle_until: AtomicI64,
    /// `None` once it has failed, met its LIMIT or had its last job. The state is freed when the last worker that uses it is done.
    stages: Mutex<Option<Arc<Stages>>>,
    /// At top speed it has one only if its SQL asks what became of the input.
    loss_log: Option<LossLog>,
    /// Whether it is in a run that can lose packets itself, and not only lack some in its input.
    can_lose_packets: bool,
    /// Where it joined the run, if that was under way.
    start_time: Option<i64>,
    pub missed_windows: Mutex<MissedWindows>,
    next_sequence: AtomicU64,
    reorder: Mutex<ReorderBuffer<PendingJob>>,
    /// `None` once it is finished.
    sink: Mutex<Option<SharedSink>>,
    error: OnceLock<Error>,
    /// Told of the error, once.
    on_failure: OnFailure,
}

/// A query that starts again after a step of the clock writes to the same sink. The last to be done finishes it.
pub type SharedSink = Arc<Mutex<Box<dyn Sink>>>;

pub fn share_sink(sink: Box<dyn Sink>) -> SharedSink {
    Arc::new(Mutex::new(sink))
}

/// Hears that a query has failed. It may be called in the middle of another query's operator.
pub type OnFailure = Box<dyn Fn(&Error) + Send + Sync>;

struct Stages {
    parallel: ParallelStage,
    /// The reorder buffer lets one worker at a time in, so this lock is never waited for.
    ordered: Mutex<OrderedStage>,
}

/// A job that is through the parallel stage.
pub struct PendingJob {
    output: Result<ParallelOutput>,
    share: Share,
    result: JobResult,
}

impl PendingJob {
    /// Takes its packets out, to be counted before the ordered stage; `None` if the parallel stage failed on them.
    pub fn take_packets(&mut self) -> Option<JobResult> {
        self.output.as_ref().ok()?;
        Some(JobResult {
            packets: std::mem::take(&mut self.result.packets),
            sampled_out: std::mem::take(&mut self.result.sampled_out),
            arrival: self.result.arrival,
            done_ns: self.result.done_ns,
            ..JobResult::default()
        })
    }
}

impl RunningQuery {
    /// A query that joins a run at `start_time` gives only the windows that begin after that.
    pub fn new(
        number: usize,
        definition: Query,
        sink: SharedSink,
        config: &Config,
        memory: &Account,
        start_time: Option<i64>,
        on_failure: OnFailure,
    ) -> Arc<Self> {
        // A tap at top speed loses nothing itself, but its plan must be that of the other taps.
        let can_lose_packets = config.mode != Mode::TopSpeed || config.outlet.is_some();
        let sampled = can_lose_packets.then(|| config.sampled_plan(&definition));
        let is_sampled_by_key = sampled.as_ref().is_some_and(SampledPlan::is_by_key);
        let samples_connections = sampled
            .as_ref()
            .is_some_and(|sampled| sampled.samples_connections);
        let sampling_warning = sampled.as_ref().and_then(SampledPlan::warning);
        let mut plan = sampled.map_or_else(
            || SampledPlan::unsampled(&definition),
            |sampled| sampled.plan,
        );
        if let Some(time) = start_time {
            plan.start_at(time);
        }
        let (parallel, ordered, loss_log) = if let Some(outlet) = &config.outlet {
            let (parallel, ordered, loss_log) = outlet.stages(&plan, memory);
            (parallel, ordered, Some(loss_log))
        } else {
            let options = BuildOptions {
                ttl_ns: config.ttl_ns(),
                helpers: helpers::of_stages(config),
                is_live: config.mode == Mode::Live,
            };
            let (parallel, ordered) = OrderedStage::build_with(&plan, options, memory);
            let needs_log = can_lose_packets || LossLog::is_read_by(&plan);
            (parallel, ordered, needs_log.then(|| LossLog::new(&plan)))
        };
        sink.lock().charge_to(memory);
        sink.lock().allow_threads(helpers::threads(config) as usize);
        let can_defer = config.outlet.is_none() && plan.walk().into_iter().any(is_resample);
        let sample_unit = if samples_connections && !can_defer {
            SampleUnit::Connection
        } else if is_sampled_by_key {
            SampleUnit::Key { can_defer }
        } else {
            SampleUnit::Packet
        };

        let query = Arc::new(Self {
            number,
            definition,
            passes_rows: parallel.passes_rows(),
            sample_unit,
            needs: needs_of(&plan),
            samples_connections,
            deferral: can_defer.then(|| Mutex::new(Deferral::new(START))),
            sampling_warning: Mutex::new(sampling_warning),
            memory: memory.clone(),
            idle_until: AtomicI64::new(ordered.idle_until()),
            stages: Mutex::new(Some(Arc::new(Stages {
                parallel,
                ordered: Mutex::new(ordered),
            }))),
            loss_log,
            can_lose_packets,
            start_time,
            missed_windows: Mutex::default(),
            next_sequence: AtomicU64::new(0),
            reorder: Mutex::new(ReorderBuffer::new()),
            sink: Mutex::new(Some(sink)),
            error: OnceLock::new(),
            on_failure,
        });
        let evicted = Arc::downgrade(&query);
        memory.on_eviction(move |error| {
            if let Some(query) = evicted.upgrade() {
                query.fail(error);
            }
        });
        query
    }

    /// Lets its aggregates share work with those of other queries. Call it before its first job.
    pub fn share_work(&self, shared: &mut SharedAggregates) {
        // A reader of the table of connections has rows of its own, which depend on what it has missed.
        if self.needs.is_empty()
            && let Some(stages) = self.stages.lock().as_mut().and_then(Arc::get_mut)
        {
            stages.parallel.join(shared);
        }
    }

    /// Whether it waits for the watermark, or leaves out the windows from before it joined.
    pub fn depends_on_time(&self) -> bool {
        let plan = &self.definition.plan;
        plan.follows_time() || (self.start_time.is_some() && !plan.shapes().is_empty())
    }

    /// `None` once its output is finished.
    pub fn shared_sink(&self) -> Option<SharedSink> {
        self.sink.lock().clone()
    }

    pub fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    /// Whether no packet can add a row, because it has failed, met its LIMIT or ended.
    pub fn is_done(&self) -> bool {
        self.stages.lock().is_none()
    }

    /// Ends the query, and frees its state. Only the first error counts.
    fn fail(&self, error: Error) {
        if self.error.set(error.clone()).is_ok() {
            self.drop_state();
            (self.on_failure)(&error);
        }
    }

    fn drop_state(&self) {
        let stages = self.stages.lock().take();
        drop(stages);
        for pending in self.reorder.lock().jobs_mut() {
            pending.output = Ok(ParallelOutput::default());
        }
    }

    /// With no more packets, it has nothing to do until the watermark is above this.
    pub fn idle_until(&self) -> i64 {
        self.idle_until.load(SeqCst)
    }

    /// The sequence number of the job that is leaving its queue.
    pub fn take_sequence(&self) -> u64 {
        self.next_sequence.fetch_add(1, Relaxed)
    }

    fn stages(&self) -> Option<Arc<Stages>> {
        self.stages.lock().clone()
    }
}

fn needs_of(plan: &Plan) -> Needs {
    let mut needs = Needs::default();
    for node in plan.walk() {
        if let Plan::Scan { stream, columns } = node {
            needs.add_scan(stream, columns);
        }
    }
    needs
}

fn is_resample(plan: &Plan) -> bool {
    matches!(plan, Plan::Resample { .. })
}
