//! The drops that a pcapng file records for one interface.
//!
//! A packet can say how many were dropped just before it, and a statistics block gives the total so far. A file that
//! has both tells of the same drops twice, so only a rise of the greater of the two sums counts.

use crate::column::time::SECOND_NS;
use crate::input::packet::UNTIMED;
use crate::input::source::drops::{DropCause, Drops};

/// A statistics block's own time is used only if it is at most this long after the last packet. Writers differ in the
/// unit that they give it in.
const MAX_STATISTICS_DELAY_NS: u64 = 3_600 * SECOND_NS as u64;

#[derive(Clone, Default)]
pub struct DropCounts {
    /// The sum of what its packets say, and the last total.
    of_packets: u64,
    of_statistics: u64,
    last_packet_ns: Option<i64>,
    /// Where the span of the next total starts: at the last statistics, or else at the first packet.
    total_since_ns: Option<i64>,
}

impl DropCounts {
    /// Takes a packet, which says that `dropped` were lost just before it.
    #[inline]
    pub fn add_packet(&mut self, time_ns: i64, dropped: u64) -> Option<Drops> {
        let previous_ns = self.last_packet_ns;
        if time_ns != UNTIMED {
            self.last_packet_ns = Some(time_ns);
            self.total_since_ns.get_or_insert(time_ns);
        }
        if dropped == 0 {
            return None;
        }
        let counted = self.counted();
        self.of_packets = self.of_packets.saturating_add(dropped);
        self.new_drops(
            counted,
            previous_ns,
            self.last_packet_ns,
            DropCause::Recorded,
        )
    }

    /// Takes a statistics block, which has this total.
    pub fn add_statistics(&mut self, time_ns: i64, total: u64) -> Option<Drops> {
        let until_ns = self.last_packet_ns.map(|last_ns| {
            let is_likely =
                time_ns > last_ns && time_ns.abs_diff(last_ns) <= MAX_STATISTICS_DELAY_NS;
            if is_likely {
                time_ns
            } else {
                last_ns.saturating_add(1)
            }
        });
        let since_ns = std::mem::replace(&mut self.total_since_ns, until_ns);
        let counted = self.counted();
        self.of_statistics = self.of_statistics.max(total);
        self.new_drops(counted, since_ns, until_ns, DropCause::RecordedInTotal)
    }

    fn counted(&self) -> u64 {
        self.of_packets.max(self.of_statistics)
    }

    /// With no times, they fall at the epoch, and so only to the whole input.
    fn new_drops(
        &self,
        counted_before: u64,
        since_ns: Option<i64>,
        until_ns: Option<i64>,
        cause: DropCause,
    ) -> Option<Drops> {
        let packets = self.counted() - counted_before;
        let until_ns = until_ns.unwrap_or(0);
        (packets > 0)
            .then(|| Drops::between(since_ns.unwrap_or(until_ns), until_ns, packets, cause))
    }
}
