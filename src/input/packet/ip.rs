//! Finds the layers of the outermost IP packet. Lengths come from the headers and the wire length, never from how
//! much was captured. A header that the snap length cut is not malformed; what it lacks is NULL.

use etherparse::{IpNumber, Ipv6FragmentHeaderSlice};

use super::link::find_ip;
use super::{be16, be32};

pub const TCP: u8 = IpNumber::TCP.0;
pub const UDP: u8 = IpNumber::UDP.0;

/// Offsets count from the start of the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layers {
    pub ip: u32,
    pub transport: u32,
    pub ip_len: u32,
    /// The bytes from `transport` to the end of the IP packet.
    pub transport_len: u32,
    pub vlan: Option<u16>,
    /// 0 where there is no IP.
    pub version: u8,
    pub proto: Option<u8>,
    /// `proto` if its header follows, as it doesn't in a later fragment; otherwise 0.
    pub carried: u8,
    /// Whether the IP header's fields can be believed.
    pub is_sound: bool,
    pub is_malformed: bool,
}

impl Layers {
    #[inline]
    pub fn find(frame: &[u8], wire_len: u32, link: u16) -> Self {
        let (ip, vlan) = find_ip(frame, link);
        let mut layers = Self {
            vlan,
            ..Self::default()
        };
        let wire_len = (wire_len as usize).max(frame.len());
        if let Some((version, at)) = ip {
            (layers.version, layers.ip) = (version, at as u32);
            let is_whole = frame.len() == wire_len;
            layers.is_malformed = layers
                .follow(frame, at, wire_len)
                .map_or(is_whole, |is_valid| !is_valid);
        }
        layers
    }

    /// Whether the headers are valid; `None` if the capture ends among them.
    #[inline]
    fn follow(&mut self, frame: &[u8], at: usize, wire_len: usize) -> Option<bool> {
        let ip = frame.get(at..)?;
        let on_wire = wire_len - at;
        // Some stacks send IPv6 under IPv4's EtherType.
        self.version = if ip.first()? >> 4 == 6 {
            6
        } else {
            self.version
        };
        let (header, stated) = match self.version {
            4 => (usize::from(ip[0] & 15) * 4, usize::from(be16(ip, 2)?)),
            _ => (
                40,
                be16(ip, 4).map(|length| {
                    if length == 0 && ip.get(6) != Some(&59) {
                        0
                    } else {
                        usize::from(length) + 40
                    }
                })?,
            ),
        };
        // A length of 0 means segmentation offload or a jumbogram.
        let length = if stated == 0 { on_wire } else { stated };
        if ip[0] >> 4 != self.version || header < 20 || length < header {
            return Some(false);
        }
        (self.is_sound, self.ip_len) = (true, length as u32);
        let (mut proto, mut is_first) = if self.version == 4 {
            (*ip.get(9)?, be16(ip, 6)? & 0x1fff == 0)
        } else {
            (*ip.get(6)?, true)
        };
        let (mut offset, end) = (header, length.min(on_wire));
        while is_first && proto != TCP && proto != UDP {
            let extension = ip.get(offset..end.min(ip.len())).unwrap_or_default();
            offset += match (self.version, IpNumber(proto)) {
                (_, IpNumber::AUTHENTICATION_HEADER) => (usize::from(*extension.get(1)?) + 2) * 4,
                (
                    6,
                    IpNumber::IPV6_HEADER_HOP_BY_HOP
                    | IpNumber::IPV6_ROUTE_HEADER
                    | IpNumber::IPV6_DESTINATION_OPTIONS,
                ) => (usize::from(*extension.get(1)?) + 1) * 8,
                (6, IpNumber::IPV6_FRAGMENTATION_HEADER) => {
                    is_first = Ipv6FragmentHeaderSlice::from_slice(extension)
                        .ok()?
                        .fragment_offset()
                        .value()
                        == 0;
                    8
                }
                _ => break,
            };
            proto = extension[0];
        }
        self.proto = Some(proto);
        if is_first && offset < end {
            (self.carried, self.transport, self.transport_len) =
                (proto, (at + offset) as u32, (end - offset) as u32);
        }
        let has_transport = self.carried == TCP || self.carried == UDP;
        Some(offset <= end && (!has_transport || self.payload(frame)?.is_some()))
    }

    /// Where the TCP or UDP data starts, and its length. The inner `None` is for a header that makes no sense, and
    /// the outer for one that is cut or absent.
    #[inline]
    pub fn payload(&self, frame: &[u8]) -> Option<Option<(usize, usize)>> {
        let (at, room) = (self.transport as usize, self.transport_len as usize);
        let (header, length) = match self.carried {
            TCP => (usize::from(frame.get(at + 12)? >> 4) * 4, room),
            // The length covers every fragment, and is 0 in a jumbogram.
            UDP => (
                8,
                be16(frame, at + 4).map(|length| {
                    if length == 0 {
                        room
                    } else {
                        room.min(length.into())
                    }
                })?,
            ),
            _ => return None,
        };
        Some(
            (header <= length && (header >= 20 || self.carried == UDP))
                .then(|| (at + header, length - header)),
        )
    }

    /// Two bytes at an offset in the transport header, if the packet reaches that far.
    #[inline]
    pub fn transport16(&self, frame: &[u8], offset: u32) -> Option<u16> {
        be16(frame, (self.transport + offset) as usize).filter(|_| offset + 2 <= self.transport_len)
    }

    #[inline]
    pub fn transport32(&self, frame: &[u8], offset: u32) -> Option<u32> {
        be32(frame, (self.transport + offset) as usize).filter(|_| offset + 4 <= self.transport_len)
    }
}
