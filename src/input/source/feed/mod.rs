//! Merges recorded inputs into batches, in order of position.
//!
//! A caller alternates [`Feed::read`], which reads one chunk, and [`Feed::pop`], which gives the packets that are
//! ready. Any number of threads may do so at once, and one thread alone always makes progress.
//!
//! Of several files, only those that overlap the present position are *active*: open, and in the merge.
//!
//! There are two kinds of lock, and no thread holds both. Each reader's is held while it reads, which may wait for a
//! pipe or for memory. The merge's is held only for bookkeeping, so that `pop` and `stop` never wait long. Text is
//! parsed with neither.

mod early_drops;
mod last_times;
mod merge;
mod queue;
mod schedule;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use self::merge::Urgency;
use self::queue::{InputQueue, MergeDepth, ReadResult};
use self::schedule::{ScheduledInput, schedule};
use super::batch::Batch;
use super::budget::InputBudget;
use super::input::Input;
use super::reader::{ReadOutcome, Reader};
use super::status::InputStatus;
use super::watermark::{LOOKAHEAD_PACKETS, WatermarkAssigner, WatermarkSettings};
use crate::column::time::START;
use crate::error::{Error, Result};

/// From this many inputs on, files are merged with [`MergeDepth::TwoSlices`]. With fewer, the slices of a batch are
/// long enough anyway, and a batch of one chunk's worth stays in the cache.
const MANY_INPUTS: usize = 8;

/// Keeps a batch that draws on many inputs from becoming one long job.
const MAX_BATCH_PACKETS: usize = 32 << 10;

/// The most inputs that may overlap in time. Each batch merges them all.
const MAX_ACTIVE_INPUTS: usize = 4_096;

pub struct Feed {
    /// In order of their starts.
    inputs: Vec<ScheduledInput>,
    /// How many bytes of files have been read. It is kept outside the locks, so that a view never waits for a read.
    read_bytes: AtomicU64,
    status: Arc<InputStatus>,
    budget: InputBudget,
    lateness_ns: i64,
    looping: Option<Looping>,
    merge: Mutex<MergeState>,
}

/// Asks for the inputs to be read over and over.
#[derive(Clone, Copy)]
pub struct Looping {
    /// How much later each pass is than the one before.
    pub shift_ns: i64,
}

/// What a call of [`Feed::read`] did.
#[derive(PartialEq)]
pub enum Progress {
    /// Try [`Feed::pop`] again.
    Read,
    /// Nothing should be read now: other threads are reading what is needed, or packets must be popped first.
    Busy,
    /// Every packet has been popped.
    Ended,
}

/// What the threads that read an active input share.
struct InputReader {
    /// Its index in [`Feed::inputs`].
    input: usize,
    /// `None` until its first read.
    reader: Mutex<Option<NumberingReader>>,
}

/// A reader that numbers its chunks.
struct NumberingReader {
    reader: Reader,
    next_chunk: u64,
    /// Whether its last chunk was oversized.
    is_oversized: bool,
    /// How much of its file is counted in [`Feed::read_bytes`].
    counted_bytes: u64,
}

struct MergeState {
    /// One of each for every active input, in the order in which those were named.
    queues: Vec<InputQueue>,
    readers: Vec<Arc<InputReader>>,
    /// How many inputs have become active in this pass.
    started_inputs: usize,
    /// How many packets have been popped, which is the number of the next.
    popped_packets: u64,
    /// The feed ends when this many have been popped.
    max_packets: u64,
    /// What is added to every time in this pass of a loop.
    shift_ns: i64,
    /// Whether [`Feed::stop`] has been called.
    is_stopping: bool,
}

/// A read that a thread has taken on, with what it must know of the merge once it has let go of the lock.
struct ReadTask {
    reader: Arc<InputReader>,
    urgency: Urgency,
    is_stopping: bool,
}

impl Feed {
    /// Fails if any input can't be read.
    pub fn open(inputs: &[Input], lateness_ns: i64, status: Arc<InputStatus>) -> Result<Self> {
        let budget =
            InputBudget::new(&status.memory, 1, LOOKAHEAD_PACKETS).for_queries(status.queries);
        let feed = Self {
            inputs: schedule(inputs, lateness_ns, &status)?,
            read_bytes: AtomicU64::new(0),
            status,
            budget,
            lateness_ns,
            looping: None,
            merge: Mutex::new(MergeState {
                queues: Vec::new(),
                readers: Vec::new(),
                started_inputs: 0,
                popped_packets: 0,
                max_packets: u64::MAX,
                shift_ns: 0,
                is_stopping: false,
            }),
        };
        let mut merge = feed.merge.lock();
        feed.update_active_inputs(&mut merge)?;
        for shared in &merge.readers {
            *shared.reader.lock() = Some(feed.open_reader(shared.input)?);
        }
        drop(merge);
        Ok(feed)
    }

    /// Ends the feed after `max_packets`, and says whether it loops until then.
    pub fn limit(&mut self, max_packets: u64, looping: Option<Looping>) {
        self.merge.get_mut().max_packets = max_packets;
        self.looping = looping;
    }

    /// Ends the input. What has been read from a pipe can't be had again, so that is still passed on.
    pub fn stop(&self) {
        let mut merge = self.merge.lock();
        merge.is_stopping = true;
        if self.has_only_files() {
            merge.max_packets = merge.popped_packets;
        }
    }

    /// Whether no input is a pipe, so that a read never waits for a writer.
    pub fn has_only_files(&self) -> bool {
        self.inputs.iter().all(|input| input.file_bytes.is_some())
    }

    /// Whether a call of [`Self::read`] might now have to wait for another.
    pub fn is_being_read(&self) -> bool {
        self.merge
            .lock()
            .readers
            .iter()
            .any(|shared| shared.reader.is_locked())
    }

    /// The fraction of the files that has been read, if all inputs are files and are read once.
    pub fn share_read(&self) -> Option<f64> {
        if self.looping.is_some() {
            return None;
        }
        let mut total_bytes = 0;
        for input in &self.inputs {
            total_bytes += input.file_bytes?;
        }
        Some(self.read_bytes.load(Relaxed) as f64 / total_bytes.max(1) as f64)
    }

    /// Reads one chunk of an input that [`Self::pop`] is waiting for. If there is no such input and memory is not
    /// short, it reads ahead, by up to `max_ahead` chunks.
    pub fn read(&self, max_ahead: usize) -> Result<Progress> {
        let mut merge = self.merge.lock();
        if merge.popped_packets == merge.max_packets {
            return Ok(Progress::Ended);
        }
        self.update_active_inputs(&mut merge)?;
        if merge.queues.is_empty() {
            return Ok(self.end_pass(&mut merge));
        }
        if merge.queues.iter().all(InputQueue::is_wholly_read) {
            return Ok(Progress::Read);
        }
        let Some(task) = self.begin_read(&mut merge, max_ahead) else {
            return Ok(Progress::Busy);
        };
        drop(merge);

        let result = self.read_chunk(&task)?;
        let progress = match result {
            ReadResult::Abandoned => Progress::Busy,
            _ => Progress::Read,
        };
        let mut merge = self.merge.lock();
        let index = merge
            .readers
            .iter()
            .position(|shared| Arc::ptr_eq(shared, &task.reader));
        merge.queues[index.expect("an input stays active while it is read")].finish_read(result)?;
        Ok(progress)
    }

    /// The next packets, up to `max_packets`, that no packet still to be read can come before.
    pub fn pop(&self, max_packets: usize) -> Option<Batch> {
        let mut merge = self.merge.lock();
        let remaining_packets = merge.max_packets - merge.popped_packets;
        let max_packets = remaining_packets.min(max_packets.min(MAX_BATCH_PACKETS) as u64);
        if self.is_next_input_due(&merge) {
            return None;
        }
        let counts = merge::plan_batch(&merge.queues, max_packets as usize)?;

        let mut slices = Vec::new();
        for (queue, packets) in merge.queues.iter_mut().zip(counts) {
            queue.take(packets, &mut slices);
        }
        let batch = Batch::new(slices, merge.popped_packets as i64, self.lateness_ns);
        merge.popped_packets += batch.len() as u64;
        Some(batch)
    }

    fn begin_read(&self, merge: &mut MergeState, max_ahead: usize) -> Option<ReadTask> {
        let (input, urgency) = match merge::find_needed_input(&merge.queues) {
            Some(input) => (input, Urgency::Needed),
            None if self.status.memory.is_short_for_batches() => return None,
            None => (
                merge::choose_read_ahead(&merge.queues, max_ahead)?,
                Urgency::ReadAhead,
            ),
        };
        merge.queues[input].begin_read();
        Some(ReadTask {
            reader: merge.readers[input].clone(),
            urgency,
            is_stopping: merge.is_stopping,
        })
    }

    /// Reads a chunk under its reader's lock, and parses it with no lock held.
    fn read_chunk(&self, task: &ReadTask) -> Result<ReadResult> {
        let mut guard = task.reader.reader.lock();
        let numbering = match &mut *guard {
            Some(numbering) => numbering,
            None => guard.insert(self.open_reader(task.reader.input)?),
        };
        if task.is_stopping {
            numbering.reader.close();
        }
        // Many threads can queue for one reader, and those before this one may have used up the memory.
        if task.urgency == Urgency::ReadAhead
            && (numbering.is_oversized || self.status.memory.is_short_for_batches())
        {
            return Ok(ReadResult::Abandoned);
        }

        let outcome = numbering.reader.next()?;
        let file_position = numbering.reader.file_position();
        self.read_bytes.fetch_add(
            file_position.saturating_sub(numbering.counted_bytes),
            Relaxed,
        );
        numbering.counted_bytes = file_position;
        let number = numbering.next_chunk;
        let unparsed = match outcome {
            ReadOutcome::Chunk(unparsed) => unparsed,
            ReadOutcome::Incomplete | ReadOutcome::Idle => return Ok(ReadResult::Nothing),
            ReadOutcome::End => return Ok(ReadResult::End { chunks: number }),
        };
        let is_oversized = unparsed.is_oversized();
        numbering.next_chunk += 1;
        numbering.is_oversized = is_oversized;
        drop(guard);

        Ok(ReadResult::Chunk {
            number,
            chunk: unparsed.parse()?,
            is_oversized,
        })
    }

    /// Once every input has been read to its end and popped, ends the feed or starts the next pass of a loop.
    fn end_pass(&self, merge: &mut MergeState) -> Progress {
        match self.looping {
            Some(Looping { shift_ns }) if merge.popped_packets > 0 => {
                merge.shift_ns = merge.shift_ns.saturating_add(shift_ns);
                merge.started_inputs = 0;
                Progress::Read
            }
            _ => Progress::Ended,
        }
    }

    /// Drops the inputs that have given all their packets, and starts those whose time has come.
    fn update_active_inputs(&self, merge: &mut MergeState) -> Result<()> {
        let mut are_done = merge.queues.iter().map(InputQueue::is_done);
        merge.readers.retain(|_| are_done.next() == Some(false));
        merge.queues.retain(|queue| !queue.is_done());

        let horizon = merge::horizon(&merge.queues);
        let Some(horizon) = horizon.or_else(|| self.next_start(merge)) else {
            return Ok(());
        };
        while self.next_start(merge).is_some_and(|start| start <= horizon) {
            if merge.queues.len() == MAX_ACTIVE_INPUTS {
                return Err(Error::failure(format!(
                    "more than the limit of {MAX_ACTIVE_INPUTS} inputs overlap in time; join some with mergecap"
                )));
            }
            self.start_next_input(merge);
        }
        self.budget.set_inputs(merge.queues.len());
        Ok(())
    }

    /// The start of the first input that is not active yet, in this pass.
    fn next_start(&self, merge: &MergeState) -> Option<i64> {
        let next = self
            .inputs
            .get(merge.started_inputs)
            .filter(|_| !merge.is_stopping)?;
        Some(match next.start {
            START => START,
            start => start.saturating_add(merge.shift_ns),
        })
    }

    /// Whether the next batch could need packets of an input that is not active yet.
    fn is_next_input_due(&self, merge: &MergeState) -> bool {
        let Some(start) = self.next_start(merge) else {
            return false;
        };
        merge::horizon(&merge.queues).is_none_or(|horizon| start <= horizon)
    }

    fn start_next_input(&self, merge: &mut MergeState) {
        let scheduled = &self.inputs[merge.started_inputs];
        let settings = WatermarkSettings {
            lookahead_packets: LOOKAHEAD_PACKETS,
            lateness_ns: self.lateness_ns,
            shift_ns: merge.shift_ns,
        };
        // A pipe may be slow to give a second slice, and its first must not wait for that.
        let depth = if merge.queues.len() + 1 >= MANY_INPUTS && scheduled.file_bytes.is_some() {
            MergeDepth::TwoSlices
        } else {
            MergeDepth::OneSlice
        };
        let assigner =
            WatermarkAssigner::new(scheduled.input.name(), self.status.clone(), settings)
                .starting_at(self.next_start(merge).unwrap_or(START));
        let reader = InputReader {
            input: merge.started_inputs,
            reader: Mutex::new(None),
        };
        let place = merge
            .readers
            .partition_point(|active| self.inputs[active.input].rank < scheduled.rank);
        merge.queues.insert(place, InputQueue::new(assigner, depth));
        merge.readers.insert(place, Arc::new(reader));
        merge.started_inputs += 1;
    }

    fn open_reader(&self, input: usize) -> Result<NumberingReader> {
        let input = &self.inputs[input].input;
        let mut reader = Reader::open(input, &self.budget, &self.status)?;
        if self.status.needs_drops_early
            && let Some(totals) =
                early_drops::find_totals(input, &self.budget, &self.status.memory)?
        {
            reader.give_totals_first(totals);
        }
        Ok(NumberingReader {
            reader,
            next_chunk: 0,
            is_oversized: false,
            counted_bytes: 0,
        })
    }
}
