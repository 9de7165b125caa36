//! From a frame's link layer, through any tags and labels, to its outermost IP header. Link types are numbered as in
//! the tcpdump project's LINKTYPE list.

use etherparse::{EtherType, SingleVlanHeaderSlice};

use super::be16;

const NULL: u16 = 0;
pub const ETHERNET: u16 = 1;
const PPP: u16 = 9;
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
const PPI: u16 = 192;
const SLL2: u16 = 276;
/// Raw IP as OpenBSD and others numbered it, then IPv4 and IPv6 alone.
const OTHER_RAW: [u16; 4] = [12, 14, 228, 229];

const MPLS: EtherType = EtherType(0x8847);
const MPLS_MULTICAST: EtherType = EtherType(0x8848);
const PPPOE_SESSION: EtherType = EtherType(0x8864);
const BACKBONE_BRIDGE: EtherType = EtherType(0x88e7);
const VN_TAG: EtherType = EtherType(0x8926);

/// More tags, labels and nested frames than this are not followed.
const MAX_HEADERS: usize = 32;

pub fn is_known_link(link: u16) -> bool {
    let named = [
        NULL, ETHERNET, PPP, FDDI, PPP_HDLC, PPP_ETHER, RAW_IP, CISCO_HDLC, WIFI, LOOP, SLL, PFLOG,
        RADIOTAP, PPI, SLL2,
    ];
    named.contains(&link) || OTHER_RAW.contains(&link)
}

/// What starts at some offset.
#[derive(Clone, Copy)]
enum Next {
    Link(u16),
    Ether(EtherType),
    Llc,
    Ppp,
    /// The version that the layer below gave.
    Ip(u8),
}

#[derive(Default)]
pub struct Link {
    /// The IP version and where its header starts.
    pub ip: Option<(u8, usize)>,
    pub vlan: Option<u16>,
    /// Where the source and destination addresses lie.
    pub macs: [Option<usize>; 2],
}

#[inline]
pub fn find_ip(frame: &[u8], link: u16) -> (Option<(u8, usize)>, Option<u16>) {
    match (link, be16(frame, 12).map(EtherType)) {
        (ETHERNET, Some(EtherType::IPV4)) => (Some((4, 14)), None),
        (ETHERNET, Some(EtherType::IPV6)) => (Some((6, 14)), None),
        _ => {
            let found = Link::walk(frame, link);
            (found.ip, found.vlan)
        }
    }
}

impl Link {
    pub fn walk(frame: &[u8], link: u16) -> Self {
        let (mut found, mut next, mut at) = (Self::default(), Next::Link(link), 0);
        for _ in 0..MAX_HEADERS {
            if let Next::Ip(version) = next {
                found.ip = Some((version, at));
                break;
            }
            let Some((after, length)) = frame
                .get(at..)
                .and_then(|bytes| found.step(next, bytes, at))
            else {
                break;
            };
            (next, at) = (after, at + length);
        }
        found
    }

    /// What follows the header at the front of `bytes`, and how far on.
    fn step(&mut self, next: Next, bytes: &[u8], at: usize) -> Option<(Next, usize)> {
        let ether = |offset, length| Some((Next::Ether(EtherType(be16(bytes, offset)?)), length));
        let ip = |offset: usize| {
            bytes
                .get(offset)
                .map(|byte| byte >> 4)
                .filter(|version| [4, 6].contains(version))
                .map(|version| (Next::Ip(version), offset))
        };
        let little16 = |offset| be16(bytes, offset).map(u16::swap_bytes);
        let mut macs = |src: Option<usize>, dst: Option<usize>| {
            if self.macs == [None; 2] {
                self.macs = [src, dst].map(|offset| Some(at + offset?));
            }
        };
        match next {
            Next::Link(ETHERNET) => {
                macs(Some(6), Some(0));
                ether(12, 14)
            }
            Next::Link(FDDI) => Some((Next::Llc, 13)),
            Next::Link(link @ (SLL | SLL2)) => {
                let (protocol, hardware, length, address, end) = if link == SLL {
                    (14, 2, 5, 6, 16)
                } else {
                    (0, 8, 11, 12, 20)
                };
                macs((bytes.get(length) == Some(&6)).then_some(address), None);
                match (be16(bytes, hardware)?, be16(bytes, protocol)?) {
                    (803, _) => Some((Next::Link(RADIOTAP), end)),
                    (824, _) => None, // Netlink numbers its own protocols.
                    (_, 3) => Some((Next::Link(ETHERNET), end)),
                    (_, 4) => Some((Next::Llc, end)),
                    (_, ..=1500) => None,
                    _ => ether(protocol, end),
                }
            }
            // The family is in the writer's byte order, and each BSD has its own number for IPv6. Some drivers write
            // an EtherType, a PPP header or a 16-bit family instead, and then the packet's own version decides.
            Next::Link(NULL | LOOP) => match bytes.first_chunk()? {
                [2, 0, 0, 0] | [0, 0, 0, 2] => Some((Next::Ip(4), 4)),
                [10 | 24 | 28 | 30, 0, 0, 0] | [0, 0, 0, 10 | 24 | 28 | 30] => {
                    Some((Next::Ip(6), 4))
                }
                [0xff, 3, ..] => Some((Next::Ppp, 2)),
                [_, _, 8 | 0x80..=0xff, _] => ether(2, 4),
                _ => ip(4),
            },
            Next::Link(PFLOG) => ip(usize::from(*bytes.first()?).next_multiple_of(4)),
            Next::Link(PPP | PPP_HDLC | CISCO_HDLC) => match bytes {
                [0xff, 3, ..] => Some((Next::Ppp, 2)),
                [0x0f | 0x8f, 0, ..] => ether(2, 4),
                _ => Some((Next::Ppp, 0)),
            },
            Next::Link(PPP_ETHER) | Next::Ether(PPPOE_SESSION) => Some((Next::Ppp, 6)),
            Next::Link(RADIOTAP) => Some((Next::Link(WIFI), little16(2)?.into())),
            Next::Link(PPI) => Some((Next::Link(little16(4)?), little16(2)?.into())),
            Next::Link(WIFI) => {
                let (control, flags) = (*bytes.first()?, *bytes.get(1)?);
                let (src, dst) = [(10, 4), (10, 16), (16, 4), (24, 16)][usize::from(flags & 3)];
                if control & 0x04 == 0 {
                    macs(Some(src), Some(dst));
                }
                Some((Next::Llc, wifi_data(bytes, control, flags)?))
            }
            Next::Link(link) if link == RAW_IP || OTHER_RAW.contains(&link) => ip(0),
            Next::Ether(EtherType::IPV4) => Some((Next::Ip(4), 0)),
            Next::Ether(EtherType::IPV6) => Some((Next::Ip(6), 0)),
            Next::Ether(
                EtherType::VLAN_TAGGED_FRAME
                | EtherType::PROVIDER_BRIDGING
                | EtherType::VLAN_DOUBLE_TAGGED_FRAME,
            ) => {
                let tag = SingleVlanHeaderSlice::from_slice(bytes).ok()?;
                self.vlan.get_or_insert(tag.vlan_identifier().value());
                Some((Next::Ether(tag.ether_type()), 4))
            }
            Next::Ether(MPLS | MPLS_MULTICAST) if bytes.get(2)? & 1 == 0 => Some((next, 4)),
            // Past the last label, a first half-byte of 0 is a pseudowire's control word (RFC 4385).
            Next::Ether(MPLS | MPLS_MULTICAST) if bytes.get(4)? >> 4 == 0 => {
                Some((Next::Link(ETHERNET), 8))
            }
            Next::Ether(MPLS | MPLS_MULTICAST) => ip(4),
            Next::Ether(BACKBONE_BRIDGE) => Some((Next::Link(ETHERNET), 4)),
            Next::Ether(VN_TAG) => ether(4, 6),
            Next::Ether(EtherType(..=1500)) => Some((Next::Llc, 0)),
            Next::Llc => match bytes {
                [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, ..] => ether(6, 8),
                [6, 6, 3, ..] => Some((Next::Ip(4), 3)),
                _ => None,
            },
            Next::Ppp => match bytes {
                [0, _, ..] => Some((Next::Ppp, 1)),
                [0x21, ..] => Some((Next::Ip(4), 1)),
                [0x57, ..] => Some((Next::Ip(6), 1)),
                [2, 0x81 | 0x83, ..] => Some((Next::Ether(MPLS), 2)),
                _ => None,
            },
            Next::Link(_) | Next::Ether(_) | Next::Ip(_) => None,
        }
    }
}

/// Where the LLC header starts in an 802.11 data frame that is not encrypted.
fn wifi_data(bytes: &[u8], control: u8, flags: u8) -> Option<usize> {
    let (is_data, is_protected, has_qos) = (
        control & 0x4f == 0x08,
        flags & 0x40 != 0,
        control & 0x80 != 0,
    );
    let qos_at = if flags & 3 == 3 { 30 } else { 24 };
    let header = qos_at
        + if has_qos {
            2 + 4 * usize::from(flags >> 7)
        } else {
            0
        };
    let subframe = if has_qos && bytes.get(qos_at)? & 0x80 != 0 {
        14
    } else {
        0
    };
    // Some drivers pad the header to four bytes, and a mesh puts its own control field after it.
    let starts = [header, header.next_multiple_of(4)]
        .into_iter()
        .flat_map(|start| [0, 6, 12, 18].map(|mesh| start + subframe + mesh));
    starts
        .take_while(|_| is_data && !is_protected)
        .find(|&start| be16(bytes, start) == Some(0xaaaa))
}
