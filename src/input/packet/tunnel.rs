//! The header of one tunnel: its kind, its id, and where its contents are.
//!
//! A UDP port is weak evidence, so a header counts only if its fixed bits are right and the packet has room for what
//! it announces. A header that the snap length cut doesn't count either.

use std::ops::Range;

use etherparse::{EtherType, IpNumber};

use super::bytes::{be16, be32};
use super::ip::fixed_header_bytes;
use super::link::{self, Header};

const VXLAN_PORT: u16 = 4789;
/// What Linux chose before VXLAN had a port of its own.
const LINUX_VXLAN_PORT: u16 = 8472;
const VXLAN_GPE_PORT: u16 = 4790;
const GENEVE_PORT: u16 = 6081;
const GTP_USER_PORT: u16 = 2152;

// What GRE and GENEVE carry, beside the usual EtherTypes.
const BRIDGED_ETHERNET: EtherType = EtherType(0x6558);
const PPP: EtherType = EtherType(0x880b);
const ERSPAN_1_OR_2: EtherType = EtherType(0x88be);
const ERSPAN_3: EtherType = EtherType(0x22eb);

/// The headers count their lengths in these.
const WORD_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TunnelKind {
    Vxlan,
    Geneve,
    Gre,
    Erspan,
    Gtp,
    Ip,
}

pub struct Tunnel {
    pub kind: TunnelKind,
    /// The VNI, the GRE key, PPTP's call, the ERSPAN session or the TEID.
    pub id: Option<u32>,
    /// What the contents start with.
    pub first_header: Header,
    /// Where the contents are in the frame as it was on the wire.
    pub contents: Range<usize>,
}

/// What a tunnel's header says.
struct TunnelHeader {
    kind: TunnelKind,
    id: Option<u32>,
    next: Header,
    len_bytes: usize,
}

impl TunnelKind {
    /// The value of the column `tunnel`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vxlan => "vxlan",
            Self::Geneve => "geneve",
            Self::Gre => "gre",
            Self::Erspan => "erspan",
            Self::Gtp => "gtp",
            Self::Ip => "ip",
        }
    }

    /// The kind that UDP between these ports may be. GTP alone is answered from its own port, to that of the sender.
    #[inline]
    pub fn of_ports(src_port: u16, dst_port: u16) -> Option<Self> {
        match dst_port {
            VXLAN_PORT | LINUX_VXLAN_PORT | VXLAN_GPE_PORT => Some(Self::Vxlan),
            GENEVE_PORT => Some(Self::Geneve),
            GTP_USER_PORT => Some(Self::Gtp),
            _ if src_port == GTP_USER_PORT => Some(Self::Gtp),
            _ => None,
        }
    }

    /// The kind that an IP protocol is.
    #[inline]
    pub fn of_protocol(proto: u8) -> Option<Self> {
        match IpNumber(proto) {
            IpNumber::IPV4 | IpNumber::IPV6 => Some(Self::Ip),
            IpNumber::GRE => Some(Self::Gre),
            _ => None,
        }
    }
}

impl Tunnel {
    /// Reads the tunnel that fills `data`, the place of an IP or UDP packet's data in the frame on the wire.
    #[inline(never)]
    pub fn read(kind: TunnelKind, frame: &[u8], data: Range<usize>) -> Option<Self> {
        let bytes = frame.get(data.start..data.end.min(frame.len()))?;
        let header = match kind {
            TunnelKind::Vxlan => vxlan(bytes)?,
            TunnelKind::Geneve => geneve(bytes)?,
            TunnelKind::Gre | TunnelKind::Erspan => gre(bytes)?,
            TunnelKind::Gtp => gtp(bytes)?,
            TunnelKind::Ip => TunnelHeader {
                kind,
                id: None,
                next: Header::ip_at(bytes, 0)?,
                len_bytes: 0,
            },
        };
        let least_contents_bytes = match header.next {
            Header::Link(link::ETHERNET) => link::ETHERNET_HEADER_BYTES,
            Header::Ether(EtherType::IPV4) => fixed_header_bytes(4),
            Header::Ether(EtherType::IPV6) => fixed_header_bytes(6),
            Header::Ip { version } => fixed_header_bytes(version),
            _ => 1,
        };
        if header.len_bytes + least_contents_bytes > data.len() {
            return None;
        }
        Some(Self {
            kind: header.kind,
            id: header.id,
            first_header: header.next,
            contents: data.start + header.len_bytes..data.end,
        })
    }
}

/// What GRE or GENEVE carries under this protocol type, if it is something that can be looked into.
fn carried_header(protocol: EtherType) -> Option<Header> {
    match protocol {
        BRIDGED_ETHERNET => Some(Header::Link(link::ETHERNET)),
        PPP => Some(Header::Link(link::PPP)),
        EtherType::IPV4
        | EtherType::IPV6
        | EtherType::ARP
        | EtherType::VLAN_TAGGED_FRAME
        | link::MPLS
        | link::MPLS_MULTICAST => Some(Header::Ether(protocol)),
        _ => None,
    }
}

/// RFC 7348, with the drafts on group policy and on the generic protocol extension (GPE).
fn vxlan(bytes: &[u8]) -> Option<TunnelHeader> {
    const HEADER_BYTES: usize = 8;
    const HAS_VNI: u8 = 0x08;
    const HAS_NEXT_PROTOCOL: u8 = 0x04;
    /// The flags for a group policy, for flooded traffic and for maintenance. None changes the layout.
    const OTHER_FLAGS: u8 = 0x83;

    let &[flags, _, _, next_protocol, high, middle, low, 0] = bytes.first_chunk()? else {
        return None;
    };
    if flags & !(HAS_NEXT_PROTOCOL | OTHER_FLAGS) != HAS_VNI {
        return None;
    }
    let next = match (flags & HAS_NEXT_PROTOCOL != 0, next_protocol) {
        (true, 1) => Header::Ether(EtherType::IPV4),
        (true, 2) => Header::Ether(EtherType::IPV6),
        (true, 3) | (false, _) => Header::Link(link::ETHERNET),
        (true, 5) => Header::Ether(link::MPLS),
        (true, _) => return None,
    };
    Some(TunnelHeader {
        kind: TunnelKind::Vxlan,
        id: Some(u32::from_be_bytes([0, high, middle, low])),
        next,
        len_bytes: HEADER_BYTES,
    })
}

/// RFC 8926.
fn geneve(bytes: &[u8]) -> Option<TunnelHeader> {
    const FIXED_BYTES: usize = 8;
    const PROTOCOL: usize = 2;
    const VNI: usize = 4;
    /// The version, which is 0, shares the first byte with the length of the options.
    const VERSION_MASK: u8 = 0xc0;

    let option_words = *bytes.first()?;
    if option_words & VERSION_MASK != 0 {
        return None;
    }
    Some(TunnelHeader {
        kind: TunnelKind::Geneve,
        id: Some(be32(bytes, VNI)? >> 8),
        next: carried_header(EtherType(be16(bytes, PROTOCOL)?))?,
        len_bytes: FIXED_BYTES + usize::from(option_words) * WORD_BYTES,
    })
}

/// RFC 1701 and RFC 2890, and PPTP's version 1 of RFC 2637. Each optional field is one word.
fn gre(bytes: &[u8]) -> Option<TunnelHeader> {
    const HAS_CHECKSUM: u16 = 0x8000;
    const HAS_ROUTE: u16 = 0x4000;
    const HAS_KEY: u16 = 0x2000;
    const HAS_SEQUENCE: u16 = 0x1000;
    const HAS_ACKNOWLEDGEMENT: u16 = 0x0080;
    const VERSION_MASK: u16 = 0x0007;
    /// PPTP's key is a length and then the call's id.
    const CALL_MASK: u32 = 0xffff;

    let flags = be16(bytes, 0)?;
    let protocol = EtherType(be16(bytes, 2)?);
    let is_pptp = match flags & VERSION_MASK {
        0 => false,
        1 if protocol == PPP => true,
        _ => return None,
    };
    let mut len_bytes = WORD_BYTES;
    if flags & (HAS_CHECKSUM | HAS_ROUTE) != 0 {
        len_bytes += WORD_BYTES;
    }
    let mut id = None;
    if flags & HAS_KEY != 0 {
        let key = be32(bytes, len_bytes)?;
        id = Some(if is_pptp { key & CALL_MASK } else { key });
        len_bytes += WORD_BYTES;
    }
    if flags & HAS_SEQUENCE != 0 {
        len_bytes += WORD_BYTES;
    }
    if is_pptp && flags & HAS_ACKNOWLEDGEMENT != 0 {
        len_bytes += WORD_BYTES;
    }
    if flags & HAS_ROUTE != 0 {
        len_bytes = end_of_gre_route(bytes, len_bytes)?;
    }
    match protocol {
        // Type I has no header of its own, and is told from type II by having no sequence number.
        ERSPAN_1_OR_2 if flags & HAS_SEQUENCE == 0 => Some(TunnelHeader {
            kind: TunnelKind::Erspan,
            id: None,
            next: Header::Link(link::ETHERNET),
            len_bytes,
        }),
        ERSPAN_1_OR_2 | ERSPAN_3 => erspan(bytes, len_bytes),
        _ => Some(TunnelHeader {
            kind: TunnelKind::Gre,
            id,
            next: carried_header(protocol)?,
            len_bytes,
        }),
    }
}

/// Each entry of a route is a word that ends with the length of its addresses, and then those. The last has none.
fn end_of_gre_route(bytes: &[u8], mut offset: usize) -> Option<usize> {
    loop {
        let address_bytes = usize::from(*bytes.get(offset + WORD_BYTES - 1)?);
        offset += WORD_BYTES + address_bytes;
        if address_bytes == 0 {
            return Some(offset);
        }
    }
}

/// Types II and III of draft-foschiano-erspan, whose header follows GRE's at `start`.
fn erspan(bytes: &[u8], start: usize) -> Option<TunnelHeader> {
    const TYPE_2_VERSION: u32 = 1;
    const TYPE_3_VERSION: u32 = 2;
    const TYPE_2_BYTES: usize = 8;
    const TYPE_3_BYTES: usize = 12;
    const SESSION_MASK: u32 = 0x03ff;
    // The last 16 bits of type III.
    const TYPE_3_FLAGS: usize = 10;
    const FRAME_TYPE_MASK: u16 = 0x7c00;
    const ETHERNET_FRAME: u16 = 0;
    const IP_PACKET: u16 = 0x0800;
    const HAS_SUBHEADER: u16 = 0x0001;
    const SUBHEADER_BYTES: usize = 8;

    let first_word = be32(bytes, start)?;
    let (next, len_bytes) = match first_word >> 28 {
        TYPE_2_VERSION => (Header::Link(link::ETHERNET), start + TYPE_2_BYTES),
        TYPE_3_VERSION => {
            let flags = be16(bytes, start + TYPE_3_FLAGS)?;
            let mut end = start + TYPE_3_BYTES;
            if flags & HAS_SUBHEADER != 0 {
                end += SUBHEADER_BYTES;
            }
            match flags & FRAME_TYPE_MASK {
                ETHERNET_FRAME => (Header::Link(link::ETHERNET), end),
                IP_PACKET => (Header::ip_at(bytes, end)?, end),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(TunnelHeader {
        kind: TunnelKind::Erspan,
        id: Some(first_word & SESSION_MASK),
        next,
        len_bytes,
    })
}

/// A G-PDU of 3GPP TS 29.281. The other messages carry no user's packet.
fn gtp(bytes: &[u8]) -> Option<TunnelHeader> {
    const FIXED_BYTES: usize = 8;
    const TEID: usize = 4;
    /// The version, and the bit that tells GTP from the charging protocol GTP'.
    const VERSION_MASK: u8 = 0xf0;
    const VERSION_1: u8 = 0x30;
    /// If any of these flags is set, there is one more word.
    const OPTIONAL_FIELDS: u8 = 0x07;
    const HAS_EXTENSIONS: u8 = 0x04;
    const G_PDU: u8 = 255;

    let &[flags, G_PDU] = bytes.first_chunk()? else {
        return None;
    };
    if flags & VERSION_MASK != VERSION_1 {
        return None;
    }
    let mut len_bytes = FIXED_BYTES;
    if flags & OPTIONAL_FIELDS != 0 {
        len_bytes += WORD_BYTES;
    }
    // An extension starts with its length, and the byte before it is its type. The type 0 ends them.
    while flags & HAS_EXTENSIONS != 0 && *bytes.get(len_bytes - 1)? != 0 {
        match *bytes.get(len_bytes)? {
            0 => return None,
            words => len_bytes += usize::from(words) * WORD_BYTES,
        }
    }
    Some(TunnelHeader {
        kind: TunnelKind::Gtp,
        id: Some(be32(bytes, TEID)?),
        next: Header::ip_at(bytes, len_bytes)?,
        len_bytes,
    })
}
