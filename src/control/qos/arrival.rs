//! When a batch's packets were due. Response times are counted from then.

use std::ops::Range;

use crate::column::Selection;

/// A batch is timed in this many parts, each as old as its oldest packet. So no response time is understated, and
/// timing a batch costs the same at any size.
const PARTS: usize = 4;

/// The due times of one batch, in nanoseconds of the run's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// The packets in each part. The last parts may have fewer, or none.
    part_packets: usize,
    due_ns: [u64; PARTS],
    /// When the batch's last packet was due.
    last_ns: u64,
}

/// Some packets that count as due at the same time.
pub struct DuePart {
    pub due_ns: u64,
    pub packets: u64,
}

impl Arrival {
    /// `first_due_ns` gives when the first of a range of the packets was due.
    pub fn new(packets: usize, first_due_ns: impl Fn(Range<usize>) -> u64) -> Self {
        let part_packets = packets.div_ceil(PARTS);
        let due_ns = std::array::from_fn(|part| {
            let rows = part * part_packets..packets.min((part + 1) * part_packets);
            if rows.is_empty() {
                0
            } else {
                first_due_ns(rows)
            }
        });
        Self {
            part_packets,
            due_ns,
            last_ns: if packets == 0 {
                0
            } else {
                first_due_ns(packets - 1..packets)
            },
        }
    }

    /// Packets that were all due at once.
    pub fn at(packets: usize, due_ns: u64) -> Self {
        Self {
            part_packets: packets,
            due_ns: [due_ns; PARTS],
            last_ns: due_ns,
        }
    }

    /// Whether the batch has no packets.
    pub fn is_empty(self) -> bool {
        self.part_packets == 0
    }

    /// When the batch's first packet was due.
    pub fn first_ns(self) -> u64 {
        self.due_ns[0]
    }

    pub fn last_ns(self) -> u64 {
        self.last_ns
    }

    /// The selected packets by part, once `removed` of them have been sampled out, evenly over the parts.
    pub fn sampled_parts(self, selection: &Selection, removed: usize) -> Vec<DuePart> {
        let all = selection.len() as u64;
        let kept = all - removed as u64;
        let mut parts: Vec<DuePart> = self.parts(selection).collect();
        let mut before = 0;
        for part in &mut parts {
            let through = before + part.packets;
            part.packets = through * kept / all - before * kept / all;
            before = through;
        }
        parts.retain(|part| part.packets > 0);
        parts
    }

    /// The selected packets, by part.
    pub fn parts(self, selection: &Selection) -> impl Iterator<Item = DuePart> {
        let parts = self
            .due_ns
            .into_iter()
            .enumerate()
            .map(move |(part, due_ns)| {
                let rows = part * self.part_packets..(part + 1) * self.part_packets;
                DuePart {
                    due_ns,
                    packets: selection.count_within(rows) as u64,
                }
            });
        parts.filter(|part| part.packets > 0)
    }
}
