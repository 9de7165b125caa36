//! Finds the layers of an IP packet.
//!
//! Lengths come from the headers and the wire length, never from how much was captured. A header that the snap length
//! cut is not malformed; what it lacks is NULL.

use etherparse::{IpNumber, Ipv6FragmentHeaderSlice};

use super::bytes::{be16, be32};
use super::link::{IpStart, Link, find_ip};
use super::nesting;
use super::tunnel::{Tunnel, TunnelKind};

pub const TCP: u8 = IpNumber::TCP.0;
pub const UDP: u8 = IpNumber::UDP.0;
const SHIM6: u8 = IpNumber::SHIM6.0;
const NO_NEXT_HEADER: u8 = IpNumber::IPV6_NO_NEXT_HEADER.0;

pub const MIN_IPV4_HEADER_BYTES: usize = 20;
pub const IPV6_HEADER_BYTES: usize = 40;
const FRAGMENT_HEADER_BYTES: usize = 8;
pub const MIN_TCP_HEADER_BYTES: usize = 20;
pub const UDP_HEADER_BYTES: usize = 8;

// Offsets in the headers.
pub const IPV4_TOTAL_LENGTH: usize = 2;
pub const IPV4_FRAGMENT: usize = 6;
pub const IPV4_PROTOCOL: usize = 9;
pub const IPV4_CHECKSUM: usize = 10;
pub const IPV6_PAYLOAD_LENGTH: usize = 4;
pub const IPV6_NEXT_HEADER: usize = 6;
pub const TCP_DATA_OFFSET: usize = 12;
pub const UDP_LENGTH: usize = 4;

/// The fragment's offset shares its 16 bits with three flags.
pub const IPV4_FRAGMENT_OFFSET_MASK: u16 = 0x1fff;
pub const IPV4_MORE_FRAGMENTS: u16 = 0x2000;

/// Where the headers are of the packet that a frame's columns describe. There is one for each frame, so it is kept
/// small: 0 stands for what is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layers {
    /// Where the IP header and the transport header start in the frame.
    pub ip_offset: u32,
    pub(super) transport_offset: u32,
    /// The bytes of the IP packet, with its header.
    pub ip_len: u32,
    /// The bytes from the transport header to the end of the IP packet.
    pub(super) transport_len: u32,
    /// The outermost VLAN id.
    pub vlan: Option<u16>,
    /// 4 or 6, or 0 where there is no IP.
    pub version: u8,
    /// The protocol after any extension headers.
    pub proto: Option<u8>,
    /// `proto` if its header follows, as it doesn't in a later fragment; otherwise 0.
    pub transport_proto: u8,
    /// Whether the IP header's fields can be believed.
    pub is_sound: bool,
    /// Whether the headers contradict each other or the frame's length.
    pub is_malformed: bool,
    /// Whether the packet is in a tunnel, or carries one that was not opened.
    pub is_tunnelled: bool,
    /// Whether the packet is a fragment, or is in one.
    pub is_fragment: bool,
}

const _: () = assert!(size_of::<Layers>() <= 28);

/// Where a packet's TCP or UDP data is.
pub enum Payload {
    /// It starts at `offset` in the frame, and had `len` bytes on the wire.
    Found { offset: usize, len: usize },
    /// There is no TCP or UDP header, or the capture ends within it.
    Unknown,
    /// The header's lengths make no sense.
    Malformed,
}

impl Layers {
    /// The layers of a frame's outermost packet or, with `opens_tunnels`, of its innermost.
    #[inline(never)]
    pub fn find(frame: &[u8], wire_len: u32, link: Link, opens_tunnels: bool) -> Self {
        let mut layers = Self::outermost(frame, wire_len, link);
        if layers.transport_proto != TCP && layers.tunnel(frame).is_some() {
            if opens_tunnels {
                return nesting::innermost(frame, wire_len, link);
            }
            layers.is_tunnelled = true;
        }
        layers
    }

    #[inline(always)]
    pub(super) fn outermost(frame: &[u8], wire_len: u32, link: Link) -> Self {
        let (ip, vlan) = find_ip(frame, link);
        Self::from_ip(frame, (wire_len as usize).max(frame.len()), ip, vlan)
    }

    /// The layers of a packet whose link headers have been read. `frame` is what was captured of `wire_len` bytes.
    #[inline(always)]
    pub(super) fn from_ip(
        frame: &[u8],
        wire_len: usize,
        ip: Option<IpStart>,
        vlan: Option<u16>,
    ) -> Self {
        let mut layers = Self {
            vlan,
            ..Self::default()
        };
        let Some(IpStart { version, offset }) = ip else {
            return layers;
        };
        layers.version = version;
        layers.ip_offset = offset as u32;
        layers.is_malformed = match layers.follow_headers(frame, offset, wire_len) {
            Some(are_valid) => !are_valid,
            // Headers that run out are an error only if nothing was cut.
            None => frame.len() == wire_len,
        };
        layers
    }

    /// Fills in the fields from the IP header on. Returns whether the headers are valid, or `None` if the capture
    /// ends among them.
    #[inline(always)]
    fn follow_headers(&mut self, frame: &[u8], ip_offset: usize, wire_len: usize) -> Option<bool> {
        let ip = frame.get(ip_offset..)?;
        let wire_bytes = wire_len - ip_offset;
        let stated_version = ip.first()? >> 4;
        // Some stacks send IPv6 under IPv4's EtherType.
        if stated_version == 6 {
            self.version = 6;
        }

        // A stated length of 0 means segmentation offload or a jumbogram, and the wire length stands in for it.
        let header_bytes;
        let packet_bytes;
        if self.version == 4 {
            header_bytes = ipv4_header_bytes(ip[0]);
            packet_bytes = match be16(ip, IPV4_TOTAL_LENGTH)? {
                0 => wire_bytes,
                length => usize::from(length),
            };
        } else {
            header_bytes = IPV6_HEADER_BYTES;
            packet_bytes = match be16(ip, IPV6_PAYLOAD_LENGTH)? {
                0 if ip.get(IPV6_NEXT_HEADER) != Some(&NO_NEXT_HEADER) => wire_bytes,
                length => usize::from(length) + IPV6_HEADER_BYTES,
            };
        }
        if stated_version != self.version
            || header_bytes < MIN_IPV4_HEADER_BYTES
            || packet_bytes < header_bytes
        {
            return Some(false);
        }
        self.is_sound = true;
        self.ip_len = packet_bytes as u32;

        let mut proto;
        let mut is_first_fragment = true;
        if self.version == 4 {
            proto = *ip.get(IPV4_PROTOCOL)?;
            let flags_and_offset = be16(ip, IPV4_FRAGMENT)?;
            is_first_fragment = flags_and_offset & IPV4_FRAGMENT_OFFSET_MASK == 0;
            self.is_fragment =
                flags_and_offset & (IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET_MASK) != 0;
        } else {
            proto = *ip.get(IPV6_NEXT_HEADER)?;
        }
        let end = packet_bytes.min(wire_bytes);
        let mut offset = header_bytes;
        while is_first_fragment && proto != TCP && proto != UDP && is_extension(self.version, proto)
        {
            let extension = ip.get(offset..end.min(ip.len())).unwrap_or_default();
            // Shim6's own messages carry nothing, and keep its number.
            if proto == SHIM6 && extension.first() == Some(&NO_NEXT_HEADER) {
                break;
            }
            offset += extension_bytes(proto, extension)?;
            if IpNumber(proto) == IpNumber::IPV6_FRAGMENTATION_HEADER {
                let fragment = Ipv6FragmentHeaderSlice::from_slice(extension).ok()?;
                is_first_fragment = fragment.fragment_offset().value() == 0;
                self.is_fragment |= fragment.is_fragmenting_payload();
            }
            proto = extension[0];
        }
        self.proto = Some(proto);
        if is_first_fragment && offset < end {
            self.transport_proto = proto;
            self.transport_offset = (ip_offset + offset) as u32;
            self.transport_len = (end - offset) as u32;
        }

        if !matches!(self.transport_proto, TCP | UDP) {
            return Some(offset <= end);
        }
        match self.payload(frame) {
            Payload::Found { .. } => Some(true),
            Payload::Malformed => Some(false),
            Payload::Unknown => None,
        }
    }

    #[inline]
    pub fn payload(&self, frame: &[u8]) -> Payload {
        let start = self.transport_offset as usize;
        let mut total_bytes = self.transport_len as usize;
        let header_bytes;
        if self.transport_proto == TCP
            && let Some(data_offset) = frame.get(start + TCP_DATA_OFFSET)
        {
            header_bytes = usize::from(data_offset >> 4) * 4;
            if header_bytes < MIN_TCP_HEADER_BYTES {
                return Payload::Malformed;
            }
        } else if self.transport_proto == UDP
            && let Some(stated_bytes) = be16(frame, start + UDP_LENGTH)
        {
            header_bytes = UDP_HEADER_BYTES;
            // The stated length covers every fragment, and is 0 in a jumbogram.
            if stated_bytes != 0 {
                total_bytes = total_bytes.min(stated_bytes.into());
            }
        } else {
            return Payload::Unknown;
        }
        match total_bytes.checked_sub(header_bytes) {
            Some(len) => Payload::Found {
                offset: start + header_bytes,
                len,
            },
            None => Payload::Malformed,
        }
    }

    /// The tunnel that this packet carries.
    #[inline]
    pub(super) fn tunnel(&self, frame: &[u8]) -> Option<Tunnel> {
        let start = self.transport_offset as usize;
        if self.transport_proto != UDP {
            let kind = TunnelKind::of_protocol(self.transport_proto)?;
            return Tunnel::read(kind, frame, start..start + self.transport_len as usize);
        }
        let ports = be32(frame, start)?;
        let kind = TunnelKind::of_ports((ports >> 16) as u16, ports as u16)?;
        match self.payload(frame) {
            Payload::Found { offset, len } => Tunnel::read(kind, frame, offset..offset + len),
            Payload::Unknown | Payload::Malformed => None,
        }
    }

    /// Where the transport header starts in the frame, if there is one.
    pub(super) fn transport_start(&self) -> Option<usize> {
        (self.transport_len != 0).then_some(self.transport_offset as usize)
    }

    /// Two bytes at an offset in the transport header, if the packet reaches that far.
    #[inline]
    pub fn transport16(&self, frame: &[u8], offset: u32) -> Option<u16> {
        be16(frame, (self.transport_offset + offset) as usize)
            .filter(|_| offset + 2 <= self.transport_len)
    }

    /// As [`Self::transport16`], for four bytes.
    #[inline]
    pub fn transport32(&self, frame: &[u8], offset: u32) -> Option<u32> {
        be32(frame, (self.transport_offset + offset) as usize)
            .filter(|_| offset + 4 <= self.transport_len)
    }
}

/// The bytes of an IP header that has no options.
pub fn fixed_header_bytes(version: u8) -> usize {
    if version == 4 {
        MIN_IPV4_HEADER_BYTES
    } else {
        IPV6_HEADER_BYTES
    }
}

/// The bytes of the IPv4 header that starts with this byte.
#[inline]
pub fn ipv4_header_bytes(first_byte: u8) -> usize {
    usize::from(first_byte & 0x0f) * 4
}

/// Whether a protocol is an extension header, which another protocol follows.
///
/// Mobility and HIP have the form of one, but RFC 6275 and RFC 7401 put nothing after them.
#[inline]
pub fn is_extension(version: u8, proto: u8) -> bool {
    match IpNumber(proto) {
        IpNumber::AUTHENTICATION_HEADER => true,
        IpNumber::IPV6_HEADER_HOP_BY_HOP
        | IpNumber::IPV6_ROUTE_HEADER
        | IpNumber::IPV6_FRAGMENTATION_HEADER
        | IpNumber::IPV6_DESTINATION_OPTIONS
        | IpNumber::SHIM6 => version == 6,
        _ => false,
    }
}

/// The length of an extension header. Each starts with the next protocol, and its own length (RFCs 4302, 5533 and 8200).
#[inline]
pub fn extension_bytes(proto: u8, extension: &[u8]) -> Option<usize> {
    let stated_len = usize::from(*extension.get(1)?);
    Some(match IpNumber(proto) {
        IpNumber::AUTHENTICATION_HEADER => (stated_len + 2) * 4,
        IpNumber::IPV6_FRAGMENTATION_HEADER => FRAGMENT_HEADER_BYTES,
        _ => (stated_len + 1) * 8,
    })
}
