//! One input's packets between its reader and the merge.
//!
//! Chunks are numbered as they are read. Threads parse them at once and so deliver them in any order, and the queue
//! puts them back in sequence for the watermark assigner.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::input::source::chunk::Chunk;
use crate::input::source::slice::PacketSlice;
use crate::input::source::watermark::WatermarkAssigner;

/// What one read of an input came to.
pub enum ReadResult {
    Chunk {
        number: u64,
        chunk: Chunk,
        is_oversized: bool,
    },
    /// No whole record or line has come yet.
    Nothing,
    /// The read was not made, because memory had run short by the time that the reader was free.
    Abandoned,
    /// The input has ended, after this many chunks.
    End { chunks: u64 },
}

/// How many of an input's ready slices one batch may draw on.
#[derive(Clone, Copy, PartialEq)]
pub enum MergeDepth {
    OneSlice,
    /// A batch ends where the first input runs out. Among many inputs one is always about to, which would leave each
    /// batch only a few packets of each. So an input that is down to half a chunk is read again before the next batch.
    TwoSlices,
}

pub struct InputQueue {
    assigner: WatermarkAssigner,
    depth: MergeDepth,
    /// Chunks that were parsed before an earlier one was, by number.
    out_of_order: BTreeMap<u64, Chunk>,
    /// The number of the chunk that the assigner needs next.
    next_chunk: u64,
    /// How many chunks the input has, once its reader has reached the end.
    total_chunks: Option<u64>,
    /// How many threads are reading or parsing a chunk of it now.
    reads_in_progress: usize,
    /// Whether the chunk that came last was oversized. Such an input is never read ahead.
    is_oversized: bool,
}

impl InputQueue {
    pub fn new(assigner: WatermarkAssigner, depth: MergeDepth) -> Self {
        Self {
            assigner,
            depth,
            out_of_order: BTreeMap::new(),
            next_chunk: 0,
            total_chunks: None,
            reads_in_progress: 0,
            is_oversized: false,
        }
    }

    /// How far in event time it has been read.
    pub fn position(&self) -> i64 {
        self.assigner.position()
    }

    pub fn is_wholly_read(&self) -> bool {
        !self.is_open() && !self.is_being_read()
    }

    /// Whether all its packets have gone into batches.
    pub fn is_done(&self) -> bool {
        self.is_wholly_read() && self.chunks_ahead() == 0
    }

    /// Whether its reader may have more chunks.
    pub fn is_open(&self) -> bool {
        self.total_chunks.is_none()
    }

    pub fn is_being_read(&self) -> bool {
        self.reads_in_progress > 0
    }

    pub fn is_oversized(&self) -> bool {
        self.is_oversized
    }

    /// The chunks that are ready or on their way.
    pub fn chunks_ahead(&self) -> usize {
        self.assigner.ready().len() + self.out_of_order.len() + self.reads_in_progress
    }

    /// Whether no batch can be made until more of this input has been read.
    pub fn blocks_merge(&self) -> bool {
        let ready = self.assigner.ready();
        if self.assigner.has_ended() {
            return false;
        }
        match ready.front() {
            None => true,
            Some(front) => {
                self.depth == MergeDepth::TwoSlices
                    && ready.len() == 1
                    && front.is_in_second_half_of_chunk()
            }
        }
    }

    /// The positions of the packets that the next batch may take, slice by slice.
    pub fn offered_positions(&self) -> impl Iterator<Item = &[i64]> {
        let slices = match self.depth {
            MergeDepth::OneSlice => 1,
            MergeDepth::TwoSlices => 2,
        };
        self.assigner
            .ready()
            .iter()
            .take(slices)
            .map(PacketSlice::positions)
    }

    pub fn begin_read(&mut self) {
        self.reads_in_progress += 1;
    }

    /// Takes the result of a read that was begun. A read that fails is never finished, so its input never ends.
    pub fn finish_read(&mut self, result: ReadResult) -> Result<()> {
        match result {
            ReadResult::Chunk {
                number,
                chunk,
                is_oversized,
            } => {
                self.is_oversized = is_oversized;
                self.out_of_order.insert(number, chunk);
            }
            ReadResult::Nothing => self.assigner.release_all_possible(),
            ReadResult::Abandoned => {}
            ReadResult::End { chunks } => self.total_chunks = Some(chunks),
        }
        while let Some(chunk) = self.out_of_order.remove(&self.next_chunk) {
            self.assigner.accept(chunk)?;
            self.next_chunk += 1;
        }
        if self.total_chunks == Some(self.next_chunk) {
            self.assigner.end();
        }
        self.reads_in_progress -= 1;
        Ok(())
    }

    /// Moves its next `packets`, which must be ready, to `slices`.
    pub fn take(&mut self, mut packets: usize, slices: &mut Vec<PacketSlice>) {
        while packets > 0 {
            let slice = self.assigner.take(packets).expect("they were offered");
            packets -= slice.len();
            slices.push(slice);
        }
    }
}
