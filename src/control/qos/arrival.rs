//! When a batch's packets were due. Response times are counted from then.

use std::ops::Range;

use crate::column::Selection;

/// A batch is timed in this many slices, each as old as its oldest packet. So no response time is understated, and
/// timing a batch costs the same at any size.
const SLICES: usize = 4;

/// The due times of one batch, in nanoseconds of the run's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// The packets in each slice. The last slices may have fewer, or none.
    slice_packets: usize,
    due_ns: [u64; SLICES],
}

/// Some packets that count as due at the same time.
pub struct DueSlice {
    pub due_ns: u64,
    pub packets: u64,
}

impl Arrival {
    /// `first_due_ns` gives when the first of a range of the packets was due.
    pub fn new(packets: usize, first_due_ns: impl Fn(Range<usize>) -> u64) -> Self {
        let slice_packets = packets.div_ceil(SLICES);
        let due_ns = std::array::from_fn(|slice| {
            let rows = slice * slice_packets..packets.min((slice + 1) * slice_packets);
            if rows.is_empty() {
                0
            } else {
                first_due_ns(rows)
            }
        });
        Self {
            slice_packets,
            due_ns,
        }
    }

    /// Packets that were all due at once.
    pub fn at(packets: usize, due_ns: u64) -> Self {
        Self {
            slice_packets: packets,
            due_ns: [due_ns; SLICES],
        }
    }

    /// When the batch's first packet was due.
    pub fn first_ns(self) -> u64 {
        self.due_ns[0]
    }

    /// The selected packets, by slice.
    pub fn slices(self, selection: &Selection) -> impl Iterator<Item = DueSlice> {
        let slices = self
            .due_ns
            .into_iter()
            .enumerate()
            .map(move |(slice, due_ns)| {
                let rows = slice * self.slice_packets..(slice + 1) * self.slice_packets;
                DueSlice {
                    due_ns,
                    packets: selection.count_within(rows) as u64,
                }
            });
        slices.filter(|slice| slice.packets > 0)
    }
}
