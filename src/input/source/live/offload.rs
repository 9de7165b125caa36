//! Notices frames that are larger than their interface's MTU. Segmentation and receive offload make such frames out of
//! several that were on the wire.

use hashbrown::HashMap;

use super::socket::{PacketSocket, interface_name};
use crate::column::text::printable;
use crate::input::packet::ETHERNET;
use crate::input::source::capture::Record;
use crate::input::source::status::InputStatus;

/// What an Ethernet frame may have beyond the MTU: its header, two VLAN tags and a checksum.
const ETHERNET_OVERHEAD_BYTES: u32 = 14 + 2 * 4 + 4;

/// Nearly every MTU is at least this, so smaller frames are not looked at.
const MIN_MTU: u32 = 1_280;

/// Past this many interfaces, the MTUs are asked for again.
const MAX_KNOWN_INTERFACES: usize = 4_096;

#[derive(Default)]
pub struct OffloadCheck {
    /// Each interface's MTU when it was last asked for, by the interface's index.
    mtus: HashMap<u32, u32>,
    has_warned: bool,
}

impl OffloadCheck {
    /// Warns of the first such frame.
    pub fn check(&mut self, records: &[Record], socket: &PacketSocket, status: &InputStatus) {
        if self.has_warned {
            return;
        }
        for record in records.iter().filter(|record| record.wire_len > MIN_MTU) {
            let packet_bytes = match record.link.number {
                ETHERNET => record.wire_len - ETHERNET_OVERHEAD_BYTES,
                _ => record.wire_len,
            };
            let fits = |&mtu: &u32| packet_bytes <= mtu;
            if self.mtus.get(&record.iface).is_some_and(fits) {
                continue;
            }
            if self.mtus.len() == MAX_KNOWN_INTERFACES {
                self.mtus.clear();
            }
            // The MTU may have been raised, and the interface may have gone.
            let name = interface_name(record.iface).unwrap_or_default();
            let mtu = socket.mtu(&name).unwrap_or(u32::MAX);
            self.mtus.insert(record.iface, mtu);
            if !fits(&mtu) {
                let name = printable(&name);
                status.notice(format!(
                    "{name} gives frames larger than its MTU of {mtu}, as segmentation offload makes, \
                     so packets are fewer and larger than on the wire; \
                     `ethtool -K {name} gro off lro off gso off tso off` stops that, \
                     and a virtual link needs the same at its other end"
                ));
                self.has_warned = true;
                return;
            }
        }
    }
}
