//! What the table does for one batch, or for a watermark alone, and the rows that come of it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::fragments::Defragmenter;
use super::needs::{Class, Needs};
use super::packet::{Packet, key_of};
use super::partition::{Partition, Reassembled, SHARDS, Sample, frame_of, shard_of};
use super::rows::{Cause, Retransmission, Rows};
use super::shard::Shard;
use crate::column::Column;
use crate::column::time::END;
use crate::input::packet::{Frame, Layers, RAW_IP};
use crate::input::protocol::Moment;
use crate::input::source::{Batch, BatchPackets, Contents, InputStatus};
use crate::memory::{Account, Reservation};

/// At the end of the input, one step ends the connections of this many slots of each shard. So the rows of millions of
/// connections are never all in memory at once.
pub const DRAINED_SLOTS: usize = 512;

/// A packet and its connection are fetched from memory while this many packets before it are taken.
const PREFETCH_DISTANCE: usize = 6;

/// How deep fragments may lie within fragments. Each level copies the packet again.
const MAX_NESTED_FRAGMENTS: usize = 4;

const CUT_DATA_NOTICE: &str = "the capture's snap length cut the data of some packets, \
    so names, lookups and requests may be missing; `tcpdump -s 0` keeps whole packets";

pub struct StepInput {
    /// It has no packets if the step brings only a watermark.
    pub batch: Arc<Batch>,
    /// How many of its first packets the table takes.
    pub packets: usize,
    pub needs: Needs,
    pub sample: Sample,
    pub drain: Drain,
}

/// Which connections end because the input has.
#[derive(Clone, Copy, PartialEq)]
pub enum Drain {
    None,
    Some,
    All,
}

pub struct Step {
    /// From 0, in the order of the input.
    pub(super) number: u64,
    pub(super) input: StepInput,
    partition: OnceLock<Partition>,
    /// Whether some worker has set out to make the partition.
    is_partition_claimed: AtomicBool,
    /// In the order of the batch.
    reassembled: OnceLock<Vec<Reassembled>>,
    /// The rows of each shard that has taken the step, until they are merged.
    shard_rows: Mutex<[Rows; SHARDS]>,
    result: OnceLock<StepResult>,
}

pub struct StepResult {
    pub(super) rows: Rows,
    /// One value for each packet of the batch, if it is needed.
    pub(super) retransmitted: Column,
    _memory: Reservation,
}

impl Step {
    pub(super) fn new(number: u64, input: StepInput) -> Self {
        Self {
            number,
            input,
            partition: OnceLock::new(),
            is_partition_claimed: AtomicBool::new(false),
            reassembled: OnceLock::new(),
            shard_rows: Mutex::default(),
            result: OnceLock::new(),
        }
    }

    /// Makes the partition, unless another worker has set out to. Says whether this call did.
    pub(super) fn try_partition(&self) -> bool {
        let is_first = !self.is_partition_claimed.swap(true, Relaxed);
        if is_first {
            self.partition();
        }
        is_first
    }

    pub(super) fn is_partitioned(&self) -> bool {
        self.partition.get().is_some()
    }

    pub(super) fn partition(&self) -> &Partition {
        self.partition.get_or_init(|| {
            let StepInput {
                batch,
                packets,
                needs,
                sample,
                ..
            } = &self.input;
            Partition::of(&batch.packets(), *packets, sample, needs.retransmitted)
        })
    }

    pub(super) fn result(&self) -> Option<&StepResult> {
        self.result.get()
    }

    /// The watermark when a packet with this position came.
    #[inline]
    fn watermark_at(&self, position: i64) -> i64 {
        let batch = &self.input.batch;
        // A live batch's watermark is held back by the other inputs.
        position
            .saturating_sub(batch.lateness_ns())
            .min(batch.watermark)
            .min(END - 1)
    }

    /// A packet's moment, and the watermark when it came.
    #[inline(always)]
    fn moment_at(&self, packets: &BatchPackets<'_>, index: usize) -> (Moment, i64) {
        let (ts, position) = packets.times(index);
        let watermark = self.watermark_at(position);
        let clock = ts.min(position).max(watermark);
        (Moment { ts, clock }, watermark)
    }

    /// Gives the batch's fragments to the defragmenter, and keeps the packets that they complete.
    pub(super) fn defragment(&self, defragmenter: &mut Defragmenter, status: &InputStatus) {
        let mut reassembled = Vec::new();
        let packets = self.input.batch.packets();
        for &index in &self.partition().fragments {
            if let Some(Contents::Frame(frame)) = packets.contents(index as usize) {
                let (moment, _) = self.moment_at(&packets, index as usize);
                reassembled.extend(self.reassemble(
                    frame,
                    index,
                    moment.clock,
                    defragmenter,
                    status,
                ));
            }
        }
        defragmenter.expire(match self.input.drain {
            Drain::None => self.input.batch.watermark.min(END - 1),
            Drain::Some | Drain::All => END,
        });
        if defragmenter.dropped > 0 {
            status.counts().unassembled += std::mem::take(&mut defragmenter.dropped);
        }
        self.reassembled.get_or_init(|| reassembled);
    }

    fn reassemble(
        &self,
        frame: Frame<'_>,
        index: u32,
        clock: i64,
        defragmenter: &mut Defragmenter,
        status: &InputStatus,
    ) -> Option<Reassembled> {
        let Some(fragment) = frame.fragment() else {
            defragmenter.dropped += 1;
            return None;
        };
        let mut datagram = defragmenter.take(fragment, 1, frame.wire_len, clock)?;
        // A tunnel's packet may carry another fragment. Each round takes a header off.
        for _ in 0..MAX_NESTED_FRAGMENTS {
            let layers = Layers::find(
                &datagram.bytes,
                datagram.ip_len,
                RAW_IP.into(),
                status.opens_tunnels,
            );
            let frame = frame_of(&datagram, &layers);
            if let Some(fragment) = frame.fragment() {
                datagram =
                    defragmenter.take(fragment, datagram.frames, datagram.wire_len, clock)?;
                continue;
            }
            let (key, _) = key_of(&Contents::Frame(frame))?;
            return Some(Reassembled {
                entry: self.input.sample.entry(&key, Class::of(&key), index)?,
                shard: shard_of(&key),
                datagram,
                layers,
            });
        }
        defragmenter.dropped += u64::from(datagram.frames);
        None
    }

    /// Takes the shard with this index through the step.
    pub(super) fn run_shard(&self, index: usize, shard: &mut Shard, status: &InputStatus) {
        shard.set_needs(self.input.needs);
        let packets = self.input.batch.packets();
        let reassembled = self.reassembled.get().into_iter().flatten();
        let mut reassembled = reassembled.filter(|whole| whole.shard == index).peekable();
        let entries = &self.partition().shards[index];
        let likely_slots = shard.likely_slots(entries.iter().map(|entry| entry.hash.bits()));
        for (position, entry) in entries.iter().enumerate() {
            if let Some(later) = entries.get(position + PREFETCH_DISTANCE) {
                packets.prefetch(later.index as usize);
                if let Some(slot) = likely_slots[position + PREFETCH_DISTANCE] {
                    shard.prefetch(slot);
                }
            }
            if let Some(sooner) = entries.get(position + PREFETCH_DISTANCE / 2) {
                packets.prefetch_ipv6(sooner.index as usize);
            }
            while let Some(whole) = reassembled.next_if(|whole| whole.entry.index < entry.index) {
                self.take_reassembled(whole, &packets, shard);
            }
            let index = entry.index as usize;
            let (moment, watermark) = self.moment_at(&packets, index);
            shard.advance(watermark);
            if let Some(packet) = packets.ordinary(index) {
                let packet = Packet::of_ordinary(&packet, moment);
                shard.take(&packet, entry, likely_slots[position]);
            } else if let Some(contents) = packets.contents(index)
                && let Some(packet) = Packet::new(&contents, moment)
            {
                shard.take(&packet, entry, likely_slots[position]);
            }
        }
        for whole in reassembled {
            self.take_reassembled(whole, &packets, shard);
        }
        match self.input.drain {
            Drain::None => shard.advance(self.input.batch.watermark.min(END - 1)),
            Drain::Some => shard.drain(DRAINED_SLOTS),
            Drain::All => shard.drain(usize::MAX),
        }

        let (rows, over_limit) = shard.take_output();
        self.shard_rows.lock()[index] = rows;
        if over_limit > 0 {
            status.counts().over_limit += over_limit;
        }
        if shard.take_has_cut_data() {
            status.notice(CUT_DATA_NOTICE.into());
        }
    }

    fn take_reassembled(&self, whole: &Reassembled, packets: &BatchPackets<'_>, shard: &mut Shard) {
        let Reassembled {
            entry, datagram, ..
        } = whole;
        let (moment, watermark) = self.moment_at(packets, entry.index as usize);
        let contents = Contents::Frame(frame_of(datagram, &whole.layers));
        if let Some(mut packet) = Packet::new(&contents, moment) {
            packet.frames = datagram.frames;
            packet.wire_len = Some(datagram.wire_len);
            shard.advance(watermark);
            shard.take(&packet, entry, None);
        }
    }

    /// Merges the rows, once every shard has taken the step.
    pub(super) fn finish(&self, status: &InputStatus) -> &StepResult {
        self.result.get_or_init(|| {
            let mut rows = Rows::concat(std::mem::take(&mut *self.shard_rows.lock()));
            // A timer fires before the packet whose watermark reaches it.
            rows.sort_by(|head| {
                let Cause { packet, watermark } = head.cause;
                let timer = packet.is_none().then_some((watermark, head.ts));
                (self.packet_of(head.cause), packet.is_some(), timer)
            });

            let is_segment = &self.partition().is_segment;
            let mut verdicts = vec![0; is_segment.len()];
            for &Retransmission { index, .. } in &rows.retransmitted {
                verdicts[index as usize] = is_segment[index as usize].into();
            }
            let mut memory = Account::for_batches(&status.memory).reservation();
            memory.resize(rows.held_bytes() + size_of_val(&verdicts[..]));
            let valid = is_segment.contains(&false).then(|| is_segment.clone());
            StepResult {
                rows,
                retransmitted: Column::with_nulls(verdicts, valid),
                _memory: memory,
            }
        })
    }

    /// The place in the batch of the packet that caused a row, or that first took the watermark as far as its timer.
    pub(super) fn packet_of(&self, cause: Cause) -> usize {
        match cause.packet {
            Some(packet) => packet as usize,
            None => {
                let positions = self.input.batch.positions();
                positions.partition_point(|&position| self.watermark_at(position) < cause.watermark)
            }
        }
    }
}
