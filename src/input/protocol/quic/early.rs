//! Holds a few Initial packets that no known keys decrypt. One may be a server's that was captured before the client's.

use super::packet::{Initial, next_initial};
use crate::column::time::END;
use crate::input::protocol::record::{Findings, Moment};
use crate::input::protocol::tls::{Reader, TIMEOUT_NS};

/// The most packets held. A server's answer takes one or two.
const MAX_PACKETS: usize = 4;

/// The longest packet held. Initials are sent before the path's MTU is known, so they are short.
const MAX_PACKET_BYTES: usize = 4096;

#[derive(Debug)]
struct EarlyPacket {
    from_first_end: bool,
    /// The whole packet, still encrypted.
    bytes: Vec<u8>,
    moment: Moment,
}

impl EarlyPacket {
    fn deadline(&self) -> i64 {
        self.moment.clock.saturating_add(TIMEOUT_NS)
    }
}

#[derive(Debug, Default)]
pub struct EarlyPackets {
    /// Oldest first.
    packets: Vec<EarlyPacket>,
}

impl EarlyPackets {
    pub fn hold(
        &mut self,
        from_first_end: bool,
        packet: &Initial,
        moment: Moment,
        findings: &mut Findings,
    ) {
        if self.packets.len() == MAX_PACKETS || packet.bytes.len() > MAX_PACKET_BYTES {
            findings.over_limit += 1;
            return;
        }
        self.packets.push(EarlyPacket {
            from_first_end,
            bytes: packet.bytes.to_vec(),
            moment,
        });
    }

    /// Offers each packet to `take`, as it was given to [`Self::hold`], and keeps those for which it returns false.
    pub fn offer(&mut self, mut take: impl FnMut(bool, &Initial, Moment) -> bool) {
        self.packets.retain(|early| {
            let packet = next_initial(&mut Reader::new(&early.bytes)).expect("it was read before");
            !take(early.from_first_end, &packet, early.moment)
        });
        self.packets.shrink_to_fit();
    }

    pub fn deadline(&self) -> i64 {
        self.packets
            .iter()
            .map(EarlyPacket::deadline)
            .min()
            .unwrap_or(END)
    }

    pub fn expire(&mut self, clock: i64) {
        self.packets.retain(|packet| packet.deadline() > clock);
        self.packets.shrink_to_fit();
    }

    pub fn heap_bytes(&self) -> usize {
        let mut bytes = self.packets.capacity() * size_of::<EarlyPacket>();
        for packet in &self.packets {
            bytes += packet.bytes.capacity();
        }
        bytes
    }
}
