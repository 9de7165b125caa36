//! Merges recorded inputs into batches, in order of position.
//!
//! A caller alternates [`Feed::read`], which reads one chunk, and [`Feed::pop`], which gives the packets that are
//! ready. Any number of threads may do so at once, and one thread alone always makes progress.
//!
//! There are two kinds of lock, and no thread holds both. Each reader's is held while it reads, which may wait for a
//! pipe or for memory. The merge's is held only for bookkeeping, so that `pop` and `stop` never wait long. Text is
//! parsed with neither.

mod early_drops;
mod merge;
mod queue;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use self::merge::Urgency;
use self::queue::{InputQueue, MergeDepth, ReadResult};
use super::batch::Batch;
use super::budget::InputBudget;
use super::input::Input;
use super::reader::{ReadOutcome, Reader};
use super::status::InputStatus;
use super::watermark::{LOOKAHEAD_PACKETS, WatermarkAssigner, WatermarkSettings};
use crate::error::Result;

/// From this many inputs on, files are merged with [`MergeDepth::TwoSlices`]. With fewer, the slices of a batch are
/// long enough anyway, and a batch of one chunk's worth stays in the cache.
const MANY_INPUTS: usize = 8;

/// Keeps a batch that draws on many inputs from becoming one long job.
const MAX_BATCH_PACKETS: usize = 32 << 10;

pub struct Feed {
    /// In the order in which they were named.
    inputs: Vec<OpenInput>,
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

struct OpenInput {
    input: Input,
    /// Its size when it was opened, or `None` for a pipe.
    file_bytes: Option<u64>,
    /// How much of that has been read. It is kept outside the reader's lock, so that a view never waits for a read.
    file_position: AtomicU64,
    reader: Mutex<NumberingReader>,
}

/// A reader that numbers its chunks.
struct NumberingReader {
    reader: Reader,
    /// The pass of a loop that it was opened for.
    pass: u64,
    next_chunk: u64,
    /// Whether its last chunk was oversized.
    is_oversized: bool,
}

struct MergeState {
    /// One for each input. Each pass of a loop has new ones.
    queues: Vec<InputQueue>,
    /// How many packets have been popped, which is the number of the next.
    popped_packets: u64,
    /// The feed ends when this many have been popped.
    max_packets: u64,
    /// How many passes of a loop have ended.
    pass: u64,
    /// Whether [`Feed::stop`] has been called.
    is_stopping: bool,
}

/// A read that a thread has taken on, with what it must know of the merge once it has let go of the lock.
struct ReadTask {
    input: usize,
    urgency: Urgency,
    pass: u64,
    is_stopping: bool,
}

impl Feed {
    pub fn open(inputs: &[Input], lateness_ns: i64, status: Arc<InputStatus>) -> Result<Self> {
        let budget = InputBudget::new(&status.memory, inputs.len(), LOOKAHEAD_PACKETS)
            .for_queries(status.queries);
        let mut open_inputs = Vec::new();
        for input in inputs {
            let reader = NumberingReader::open(input, &budget, &status, 0)?;
            open_inputs.push(OpenInput {
                input: input.clone(),
                file_bytes: input.size(),
                file_position: AtomicU64::new(reader.reader.file_position()),
                reader: Mutex::new(reader),
            });
        }
        let feed = Self {
            inputs: open_inputs,
            status,
            budget,
            lateness_ns,
            looping: None,
            merge: Mutex::new(MergeState {
                queues: Vec::new(),
                popped_packets: 0,
                max_packets: u64::MAX,
                pass: 0,
                is_stopping: false,
            }),
        };
        feed.merge.lock().queues = feed.new_queues(0);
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
        self.inputs.iter().any(|input| input.reader.is_locked())
    }

    /// The fraction of the files that has been read, if all inputs are files and are read once.
    pub fn share_read(&self) -> Option<f64> {
        if self.looping.is_some() {
            return None;
        }
        let mut total_bytes = 0;
        let mut read_bytes = 0;
        for input in &self.inputs {
            total_bytes += input.file_bytes?;
            read_bytes += input.file_position.load(Relaxed);
        }
        Some(read_bytes as f64 / total_bytes.max(1) as f64)
    }

    /// Reads one chunk of an input that [`Self::pop`] is waiting for. If there is no such input and memory is not
    /// short, it reads ahead, by up to `max_ahead` chunks.
    pub fn read(&self, max_ahead: usize) -> Result<Progress> {
        let mut merge = self.merge.lock();
        if merge.popped_packets == merge.max_packets {
            return Ok(Progress::Ended);
        }
        let is_finished = |queue: &InputQueue| !queue.is_open() && !queue.is_being_read();
        if merge.queues.iter().all(is_finished) {
            return Ok(self.end_pass(&mut merge));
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
        self.merge.lock().queues[task.input].finish_read(result)?;
        Ok(progress)
    }

    /// The next packets, up to `max_packets`, that no packet still to be read can come before.
    pub fn pop(&self, max_packets: usize) -> Option<Batch> {
        let mut merge = self.merge.lock();
        let remaining_packets = merge.max_packets - merge.popped_packets;
        let max_packets = remaining_packets.min(max_packets.min(MAX_BATCH_PACKETS) as u64);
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
            input,
            urgency,
            pass: merge.pass,
            is_stopping: merge.is_stopping,
        })
    }

    /// Reads a chunk under its reader's lock, and parses it with no lock held.
    fn read_chunk(&self, task: &ReadTask) -> Result<ReadResult> {
        let input = &self.inputs[task.input];
        let mut numbering = input.reader.lock();
        if numbering.pass != task.pass {
            *numbering =
                NumberingReader::open(&input.input, &self.budget, &self.status, task.pass)?;
        }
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
        input
            .file_position
            .store(numbering.reader.file_position(), Relaxed);
        let number = numbering.next_chunk;
        let unparsed = match outcome {
            ReadOutcome::Chunk(unparsed) => unparsed,
            ReadOutcome::Incomplete | ReadOutcome::Idle => return Ok(ReadResult::Nothing),
            ReadOutcome::End => return Ok(ReadResult::End { chunks: number }),
        };
        let is_oversized = unparsed.is_oversized();
        numbering.next_chunk += 1;
        numbering.is_oversized = is_oversized;
        drop(numbering);

        Ok(ReadResult::Chunk {
            number,
            chunk: unparsed.parse()?,
            is_oversized,
        })
    }

    /// Once every input has been read to its end and popped, ends the feed or starts the next pass of a loop.
    fn end_pass(&self, merge: &mut MergeState) -> Progress {
        if merge.queues.iter().any(|queue| queue.chunks_ahead() > 0) {
            return Progress::Read;
        }
        self.warn_if_inputs_do_not_overlap(&merge.queues);
        match self.looping {
            Some(Looping { shift_ns }) if merge.popped_packets > 0 => {
                merge.pass += 1;
                merge.queues = self.new_queues(shift_ns.saturating_mul(merge.pass as i64));
                Progress::Read
            }
            _ => Progress::Ended,
        }
    }

    fn warn_if_inputs_do_not_overlap(&self, queues: &[InputQueue]) {
        let spans = queues
            .iter()
            .zip(&self.inputs)
            .filter_map(|(queue, open)| Some((queue.span()?, &open.input)));
        if let Some((earlier_span, earlier)) = spans.clone().min_by_key(|(span, _)| span.end())
            && let Some((later_span, later)) = spans.max_by_key(|(span, _)| span.start())
            && earlier_span.end() < later_span.start()
        {
            self.status.notice(format!(
                "{} ends before {} starts; if they should overlap, their times have different origins",
                earlier.name(),
                later.name()
            ));
        }
    }

    /// Empty queues for a pass whose times are shifted by `shift_ns`.
    fn new_queues(&self, shift_ns: i64) -> Vec<InputQueue> {
        let settings = WatermarkSettings {
            lookahead_packets: LOOKAHEAD_PACKETS,
            lateness_ns: self.lateness_ns,
            shift_ns,
        };
        let mut queues = Vec::new();
        for open in &self.inputs {
            // A pipe may be slow to give a second slice, and its first must not wait for that.
            let depth = if self.inputs.len() >= MANY_INPUTS && open.file_bytes.is_some() {
                MergeDepth::TwoSlices
            } else {
                MergeDepth::OneSlice
            };
            let assigner = WatermarkAssigner::new(open.input.name(), self.status.clone(), settings);
            queues.push(InputQueue::new(assigner, depth));
        }
        queues
    }
}

impl NumberingReader {
    fn open(input: &Input, budget: &InputBudget, status: &InputStatus, pass: u64) -> Result<Self> {
        let mut reader = Reader::open(input, budget, status)?;
        if status.needs_drops_early
            && let Some(totals) = early_drops::find_totals(input, budget, &status.memory)?
        {
            reader.give_totals_first(totals);
        }
        Ok(Self {
            reader,
            pass,
            next_chunk: 0,
            is_oversized: false,
        })
    }
}
