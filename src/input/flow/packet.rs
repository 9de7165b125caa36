//! What the table needs of one packet, whether that is a frame or a line of text.

use super::community_id::icmp_ports;
use super::key::{End, Key};
use crate::column::Address;
use crate::input::packet::{Frame, Side, TCP, UDP, tcp_flags};
use crate::input::protocol::Moment;
use crate::input::source::{Contents, LinePacket, OrdinaryPacket};

pub struct Packet<'a> {
    pub key: Key,
    pub from: End,
    pub moment: Moment,
    /// How many frames it came in, and their bytes on the wire. A text trace has no such length.
    pub frames: u32,
    pub wire_len: Option<u32>,
    /// Its TCP or UDP data: how much was on the wire, and what was captured of that.
    pub payload_len: Option<u32>,
    pub payload: &'a [u8],
    /// `None` unless it is TCP, and the input has these fields.
    pub tcp: Option<TcpHeader>,
}

#[derive(Clone, Copy)]
pub struct TcpHeader {
    pub flags: u16,
    pub seq: u32,
    pub ack: u32,
    /// A text trace has none.
    pub window: Option<u16>,
}

impl TcpHeader {
    pub fn is_syn(self) -> bool {
        self.flags & tcp_flags::SYN != 0
    }

    pub fn is_ack(self) -> bool {
        self.flags & tcp_flags::ACK != 0
    }

    pub fn is_fin(self) -> bool {
        self.flags & tcp_flags::FIN != 0
    }

    pub fn is_rst(self) -> bool {
        self.flags & tcp_flags::RST != 0
    }

    /// Whether it neither opens nor closes.
    pub fn is_plain(self) -> bool {
        self.flags & (tcp_flags::SYN | tcp_flags::FIN | tcp_flags::RST) == 0
    }

    /// The sequence number of its first byte of data. A SYN takes the number before.
    pub fn data_seq(self) -> u32 {
        self.seq.wrapping_add(self.is_syn().into())
    }
}

/// A packet's key and the end that sent it; `None` if it has no addresses.
#[inline(always)]
pub fn key_of(contents: &Contents<'_>) -> Option<(Key, End)> {
    match contents {
        Contents::Frame(frame) => key_of_frame(*frame),
        Contents::Line(line) => {
            let addresses = [line.src as u128, line.dst as u128];
            let ports = Some((line.src_port, line.dst_port));
            Some(Key::new(line.proto, false, addresses, ports))
        }
    }
}

#[inline(always)]
pub fn key_of_ordinary(packet: &OrdinaryPacket<'_>) -> (Key, End) {
    let fields = packet.fields;
    let [src_port, dst_port] = fields.ports;
    let ports = Some((src_port, dst_port));
    Key::new(fields.proto, fields.version == 6, packet.addresses, ports)
}

#[inline(always)]
fn key_of_frame(frame: Frame<'_>) -> Option<(Key, End)> {
    let is_ipv6 = frame.layers.version == 6;
    let address = |side| {
        if is_ipv6 {
            Some(u128::from_be_bytes(*frame.ipv6_address(side)?))
        } else {
            Some(Address::v4_word(frame.ipv4_address(side)?) as u128)
        }
    };
    let addresses = [address(Side::Source)?, address(Side::Destination)?];
    let proto = frame.layers.proto?;
    let ports = if matches!(proto, TCP | UDP) {
        frame.port(Side::Source).zip(frame.port(Side::Destination))
    } else if let Some((icmp_type, code)) = frame.icmp_type().zip(frame.icmp_code()) {
        Some(icmp_ports(proto, icmp_type, code))
    } else {
        frame.sctp_ports()
    };
    Some(Key::new(proto, is_ipv6, addresses, ports))
}

/// A packet's TCP header, if it has one that is whole as far as the flags.
#[inline(always)]
pub fn tcp_header_of(contents: &Contents<'_>) -> Option<TcpHeader> {
    match contents {
        Contents::Frame(frame) if frame.layers.is_malformed => None,
        Contents::Frame(frame) => Some(TcpHeader {
            flags: frame.tcp_flags()?,
            seq: frame.tcp_seq()?,
            ack: frame.tcp_ack()?,
            window: frame.tcp_window(),
        }),
        Contents::Line(line) => {
            let LinePacket {
                flags, seq, ack, ..
            } = *line;
            Some(TcpHeader {
                flags: flags?,
                seq,
                ack,
                window: None,
            })
        }
    }
}

impl<'a> Packet<'a> {
    /// Whether the snap length cut its data. A text trace never had any.
    #[inline]
    pub fn is_cut(&self) -> bool {
        self.wire_len.is_some() && self.payload_len > Some(self.payload.len() as u32)
    }

    #[inline(always)]
    pub fn of_ordinary(packet: &OrdinaryPacket<'a>, moment: Moment) -> Self {
        let (key, from) = key_of_ordinary(packet);
        let fields = packet.fields;
        Self {
            key,
            from,
            moment,
            frames: 1,
            wire_len: Some(fields.wire_len.into()),
            payload_len: Some(fields.payload_len.into()),
            payload: packet.payload,
            tcp: (fields.proto == TCP).then_some(TcpHeader {
                flags: fields.tcp.flags,
                seq: fields.tcp.seq,
                ack: fields.tcp.ack,
                window: Some(fields.tcp.window),
            }),
        }
    }

    /// `None` if it has no addresses.
    #[inline(always)]
    pub fn new(contents: &Contents<'a>, moment: Moment) -> Option<Self> {
        let (key, from) = key_of(contents)?;
        let mut packet = Self {
            key,
            from,
            moment,
            frames: 1,
            wire_len: None,
            payload_len: None,
            payload: &[],
            tcp: tcp_header_of(contents),
        };
        match contents {
            Contents::Frame(frame) => {
                packet.wire_len = Some(frame.wire_len);
                packet.payload_len = frame.payload_len();
                packet.payload = frame.payload().unwrap_or_default();
            }
            Contents::Line(line) => packet.payload_len = line.payload_len,
        }
        Some(packet)
    }
}
