//! From a frame's link layer, through any tags and labels, to its outermost IP header.
//!
//! Each step reads one header, and says what follows it and how many bytes on. Link types, and the layouts of their
//! headers, are as in the tcpdump project's LINKTYPE list.

mod cooked;
mod mpls;
mod nflog;
mod pktap;
mod wifi;

use etherparse::{EtherType, SingleVlanHeaderSlice};

pub use cooked::interface;

use super::bytes::{be16, le16};
use cooked::{CookedLayout, SLL_LAYOUT, SLL2_LAYOUT};
use wifi::WifiHeader;

const NULL: u16 = 0;
pub const ETHERNET: u16 = 1;
pub const PPP: u16 = 9;
const FDDI: u16 = 10;
const PPP_HDLC: u16 = 50;
const PPP_ETHER: u16 = 51;
pub const RAW_IP: u16 = 101;
const CISCO_HDLC: u16 = 104;
const WIFI: u16 = 105;
const LOOP: u16 = 108;
const SLL: u16 = 113;
const PFLOG: u16 = 117;
pub const RADIOTAP: u16 = 127;
/// A number for private use, which macOS writes for PKTAP.
const APPLE_PKTAP: u16 = 149;
const PPI: u16 = 192;
const NFLOG: u16 = 239;
const PKTAP: u16 = 258;
const SLL2: u16 = 276;
/// Raw IP as OpenBSD and others numbered it, then IPv4 and IPv6 alone.
const OTHER_RAW: [u16; 4] = [12, 14, 228, 229];

pub const MPLS: EtherType = EtherType(0x8847);
pub const MPLS_MULTICAST: EtherType = EtherType(0x8848);
const JUMBO_LLC: EtherType = EtherType(0x8870);
const PPPOE_SESSION: EtherType = EtherType(0x8864);
const BACKBONE_BRIDGE: EtherType = EtherType(0x88e7);
const VN_TAG: EtherType = EtherType(0x8926);
/// Those of 802.1Q and 802.1ad, and three that switches used for outer tags before 802.1ad.
const VLAN_TAGS: [EtherType; 5] = [
    EtherType::VLAN_TAGGED_FRAME,
    EtherType::PROVIDER_BRIDGING,
    EtherType(0x9100),
    EtherType(0x9200),
    EtherType(0x9300),
];
/// Up to this, the field is an 802.3 frame's length and no EtherType.
const MAX_802_3_LENGTH: u16 = 1500;

const MAC_BYTES: u8 = 6;
const ETHER_TYPE_OFFSET: usize = 12;
pub const ETHERNET_HEADER_BYTES: usize = 14;
const FDDI_HEADER_BYTES: usize = 13;
const PPPOE_HEADER_BYTES: usize = 6;
const LOOPBACK_HEADER_BYTES: usize = 4;
/// A VLAN tag, a backbone bridge's tag or a VN-Tag.
const TAG_BYTES: usize = 4;

/// More tags, labels and nested frames than this are not followed.
const MAX_HEADERS: usize = 32;

/// Whether frames of this link type can be decoded.
pub fn is_known_link(link: u16) -> bool {
    let named = [
        NULL,
        ETHERNET,
        PPP,
        FDDI,
        PPP_HDLC,
        PPP_ETHER,
        RAW_IP,
        CISCO_HDLC,
        WIFI,
        LOOP,
        SLL,
        PFLOG,
        RADIOTAP,
        APPLE_PKTAP,
        PPI,
        NFLOG,
        PKTAP,
        SLL2,
    ];
    named.contains(&link) || OTHER_RAW.contains(&link)
}

/// What a frame starts with.
#[derive(Clone, Copy)]
pub struct Link {
    /// Its link type, from the tcpdump project's LINKTYPE list.
    pub number: u16,
    /// The protocol that Linux gave for a frame that has no link header. It is 0 where none was given.
    protocol: u16,
}

impl From<u16> for Link {
    #[inline]
    fn from(number: u16) -> Self {
        Self {
            number,
            protocol: 0,
        }
    }
}

impl Link {
    /// For a frame that starts at the network layer, whose protocol the kernel has named.
    #[cfg(target_os = "linux")]
    pub fn of_protocol(protocol: u16) -> Self {
        Self {
            number: RAW_IP,
            protocol,
        }
    }

    pub fn first_header(self) -> Header {
        match self.protocol {
            // A program that sends through a packet socket need not name a protocol.
            0 | cooked::ETH_P_ALL => Header::Link(self.number),
            ..=MAX_802_3_LENGTH => Header::Unknown,
            ether_type => Header::Ether(EtherType(ether_type)),
        }
    }
}

/// The start of an IP header.
#[derive(Clone, Copy)]
pub struct IpStart {
    /// The version that the layer below gave.
    pub version: u8,
    /// Where it is in the frame.
    pub offset: usize,
}

/// What the headers before IP say.
#[derive(Default)]
pub struct LinkHeaders {
    pub ip: Option<IpStart>,
    /// The outermost VLAN id.
    pub vlan: Option<u16>,
    /// The last EtherType, unless it announces a tag or is a length.
    ether_type: Option<EtherType>,
    /// Where the outermost link addresses are in the frame.
    pub src_mac_offset: Option<usize>,
    pub dst_mac_offset: Option<usize>,
}

/// A kind of header.
#[derive(Clone, Copy)]
pub enum Header {
    Link(u16),
    /// What follows this EtherType.
    Ether(EtherType),
    Llc,
    Mpls,
    /// PPP's protocol field.
    Ppp,
    Ip {
        version: u8,
    },
    /// One of Linux's own protocols that have no EtherType, such as CAN.
    Unknown,
}

/// The header that follows another.
struct NextHeader {
    header: Header,
    /// How far it is from the start of the other.
    distance_bytes: usize,
}

impl Header {
    const IPV4: Self = Self::Ip { version: 4 };
    const IPV6: Self = Self::Ip { version: 6 };

    /// The IP header at `offset`, where nothing but its own version tells that it is one.
    pub fn ip_at(bytes: &[u8], offset: usize) -> Option<Self> {
        match bytes.get(offset)? >> 4 {
            version @ (4 | 6) => Some(Self::Ip { version }),
            _ => None,
        }
    }

    fn after(self, distance_bytes: usize) -> Option<NextHeader> {
        Some(NextHeader {
            header: self,
            distance_bytes,
        })
    }
}

/// A frame's IP header and its VLAN id. Untagged Ethernet, which most frames are, takes a short cut.
#[inline]
pub fn find_ip(frame: &[u8], link: Link) -> (Option<IpStart>, Option<u16>) {
    let version = match (link.number, be16(frame, ETHER_TYPE_OFFSET).map(EtherType)) {
        (ETHERNET, Some(EtherType::IPV4)) => 4,
        (ETHERNET, Some(EtherType::IPV6)) => 6,
        _ => {
            let headers = LinkHeaders::walk(frame, link);
            return (headers.ip, headers.vlan);
        }
    };
    let offset = ETHERNET_HEADER_BYTES;
    (Some(IpStart { version, offset }), None)
}

impl LinkHeaders {
    /// Follows a frame's headers until one is IP, is unknown, or is cut.
    pub fn walk(frame: &[u8], link: Link) -> Self {
        Self::walk_from(frame, link.first_header(), 0)
    }

    /// As [`Self::walk`], from a header at some offset.
    pub fn walk_from(frame: &[u8], mut header: Header, mut offset: usize) -> Self {
        let mut found = Self::default();
        for _ in 0..MAX_HEADERS {
            let next = match (header, frame.get(offset..)) {
                (Header::Ip { version }, _) => {
                    found.ip = Some(IpStart { version, offset });
                    None
                }
                (Header::Unknown, _) | (_, None) => None,
                (Header::Link(link), Some(bytes)) => found.after_link(link, bytes, offset),
                (Header::Ether(ether_type), Some(bytes)) => {
                    found.after_ether_type(ether_type, bytes)
                }
                (Header::Llc, Some(bytes)) => after_llc(bytes),
                (Header::Mpls, Some(bytes)) => mpls::next_header(bytes),
                (Header::Ppp, Some(bytes)) => after_ppp(bytes),
            };
            let Some(next) = next else { break };
            header = next.header;
            offset += next.distance_bytes;
        }
        found
    }

    /// The EtherType after any tags. Where the link has none, it is that of the IP version.
    pub fn ether_type(&self) -> Option<u16> {
        let ether_type = match (self.ether_type, self.ip) {
            (Some(ether_type), _) => ether_type,
            (None, Some(IpStart { version: 4, .. })) => EtherType::IPV4,
            (None, Some(_)) => EtherType::IPV6,
            (None, None) => return None,
        };
        Some(ether_type.0)
    }

    /// Notes the addresses of the header at `start`, unless an outer header had some.
    fn note_macs(&mut self, start: usize, src: Option<usize>, dst: Option<usize>) {
        if self.src_mac_offset.is_none() && self.dst_mac_offset.is_none() {
            self.src_mac_offset = src.map(|offset| start + offset);
            self.dst_mac_offset = dst.map(|offset| start + offset);
        }
    }

    /// Reads a link's own header. `bytes` is the frame from `start` on.
    fn after_link(&mut self, link: u16, bytes: &[u8], start: usize) -> Option<NextHeader> {
        match link {
            ETHERNET => {
                self.note_macs(start, Some(MAC_BYTES.into()), Some(0));
                after_ether_type_at(bytes, ETHER_TYPE_OFFSET)
            }
            FDDI => Header::Llc.after(FDDI_HEADER_BYTES),
            SLL => self.after_cooked(&SLL_LAYOUT, bytes, start),
            SLL2 => self.after_cooked(&SLL2_LAYOUT, bytes, start),
            NFLOG => nflog::next_header(bytes),
            PKTAP | APPLE_PKTAP => pktap::next_header(bytes),
            NULL | LOOP => after_loopback(bytes),
            // The first byte is the header's length, less its padding.
            PFLOG => ip_at(bytes, usize::from(*bytes.first()?).next_multiple_of(4)),
            PPP | PPP_HDLC | CISCO_HDLC => match bytes {
                // The address and control bytes of PPP, or of Cisco's HDLC.
                [0xff, 3, ..] => Header::Ppp.after(2),
                [0x0f | 0x8f, 0, ..] => after_ether_type_at(bytes, 2),
                _ => Header::Ppp.after(0),
            },
            PPP_ETHER => Header::Ppp.after(PPPOE_HEADER_BYTES),
            // Both give their length at byte 2, and PPI gives the next link type at byte 4.
            RADIOTAP => Header::Link(WIFI).after(le16(bytes, 2)?.into()),
            PPI => Header::Link(le16(bytes, 4)?).after(le16(bytes, 2)?.into()),
            WIFI => {
                let wifi = WifiHeader::new(bytes)?;
                self.note_macs(start, wifi.src_offset(), wifi.dst_offset());
                Header::Llc.after(wifi.llc_offset()?)
            }
            _ if link == RAW_IP || OTHER_RAW.contains(&link) => ip_at(bytes, 0),
            _ => None,
        }
    }

    fn after_cooked(
        &mut self,
        layout: &CookedLayout,
        bytes: &[u8],
        start: usize,
    ) -> Option<NextHeader> {
        self.note_macs(start, layout.src_mac_offset(bytes), None);
        layout.next_header(bytes)
    }

    /// Reads what an EtherType announces, which is at the front of `bytes`.
    fn after_ether_type(&mut self, ether_type: EtherType, bytes: &[u8]) -> Option<NextHeader> {
        self.ether_type = None;
        match ether_type {
            _ if VLAN_TAGS.contains(&ether_type) => {
                let tag = SingleVlanHeaderSlice::from_slice(bytes).ok()?;
                self.vlan.get_or_insert(tag.vlan_identifier().value());
                Header::Ether(tag.ether_type()).after(TAG_BYTES)
            }
            BACKBONE_BRIDGE => Header::Link(ETHERNET).after(TAG_BYTES),
            VN_TAG => after_ether_type_at(bytes, TAG_BYTES),
            EtherType(..=MAX_802_3_LENGTH) | JUMBO_LLC => Header::Llc.after(0),
            _ => {
                self.ether_type = Some(ether_type);
                after_tags(ether_type, bytes)
            }
        }
    }
}

/// Reads the protocol that follows a frame's tags.
fn after_tags(ether_type: EtherType, bytes: &[u8]) -> Option<NextHeader> {
    match ether_type {
        EtherType::IPV4 => Header::IPV4.after(0),
        EtherType::IPV6 => Header::IPV6.after(0),
        MPLS | MPLS_MULTICAST => mpls::next_header(bytes),
        PPPOE_SESSION => Header::Ppp.after(PPPOE_HEADER_BYTES),
        _ => None,
    }
}

/// For a header that ends with an EtherType at `offset`.
fn after_ether_type_at(bytes: &[u8], offset: usize) -> Option<NextHeader> {
    Header::Ether(EtherType(be16(bytes, offset)?)).after(offset + size_of::<u16>())
}

/// For a header that doesn't say what follows it, so that the IP header's own version decides.
fn ip_at(bytes: &[u8], offset: usize) -> Option<NextHeader> {
    Header::ip_at(bytes, offset)?.after(offset)
}

/// The header is an address family in the writer's byte order, and each BSD has its own number for IPv6. Some drivers
/// write a PPP header, an EtherType or a 16-bit family instead.
fn after_loopback(bytes: &[u8]) -> Option<NextHeader> {
    match bytes.first_chunk()? {
        [2, 0, 0, 0] | [0, 0, 0, 2] => Header::IPV4.after(LOOPBACK_HEADER_BYTES),
        [10 | 24 | 28 | 30, 0, 0, 0] | [0, 0, 0, 10 | 24 | 28 | 30] => {
            Header::IPV6.after(LOOPBACK_HEADER_BYTES)
        }
        [0xff, 3, ..] => Header::Ppp.after(2),
        [_, _, 8 | 0x80..=0xff, _] => after_ether_type_at(bytes, 2),
        _ => ip_at(bytes, LOOPBACK_HEADER_BYTES),
    }
}

fn after_llc(bytes: &[u8]) -> Option<NextHeader> {
    match bytes {
        // SNAP, with the organisation code of RFC 1042 or of 802.1H.
        [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, ..] => after_ether_type_at(bytes, 6),
        // IP's own service access point.
        [6, 6, 3, ..] => Header::IPV4.after(3),
        _ => None,
    }
}

fn after_ppp(bytes: &[u8]) -> Option<NextHeader> {
    match bytes {
        // A protocol's leading zero may be left out.
        [0, _, ..] => Header::Ppp.after(1),
        [0x21, ..] => Header::IPV4.after(1),
        [0x57, ..] => Header::IPV6.after(1),
        [2, 0x81 | 0x83, ..] => Header::Mpls.after(2),
        _ => None,
    }
}
