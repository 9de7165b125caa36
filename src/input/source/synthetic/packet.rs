//! A synthetic packet, written as a frame of a pcap file or as a line of a text trace.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr};

use etherparse::{
    EtherType, Ethernet2Header, IpNumber, Ipv4Header, Ipv6Header, TcpHeader, UdpHeader,
};

use crate::column::time::SECOND_NS;
use crate::input::packet::{ETHERNET, tcp_flags};
use crate::input::source::capture::{write_header, write_record};

pub const MICROSECOND_NS: i64 = 1_000;

/// A host's address is its number added to one of these, which are both for private use.
const IPV4_NETWORK: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 0);
const IPV6_NETWORK: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 0);

/// Every frame has these locally administered addresses.
const SRC_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
const DST_MAC: [u8; 6] = [2, 0, 0, 0, 0, 2];

const TTL: u8 = 64;

#[derive(Clone, Copy, Default)]
pub struct Endpoint {
    pub host: u32,
    pub port: u16,
}

/// A TCP or UDP packet.
#[derive(Clone, Copy)]
pub struct Packet {
    pub(super) time_ns: i64,
    pub is_tcp: bool,
    pub(super) src: Endpoint,
    pub(super) dst: Endpoint,
    pub(super) payload_len: u16,
    /// The rest are written only for TCP.
    pub(super) flags: u16,
    pub(super) seq: u32,
    pub(super) ack: u32,
}

/// Writes packets as a pcap file: only their headers, unless the frames are to be `full`, with zeros for data.
pub fn write_pcap(
    packets: impl Iterator<Item = Packet>,
    ipv6: bool,
    full: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    write_header(out, ETHERNET)?;
    let mut frame = Vec::new();
    for packet in packets {
        frame.clear();
        if ipv6 {
            packet.write_ipv6_headers(&mut frame)?;
        } else {
            packet.write_ipv4_headers(&mut frame)?;
        }
        packet.write_transport_header(&mut frame)?;
        let wire_len = frame.len() + usize::from(packet.payload_len);
        if full {
            frame.resize(wire_len, 0);
        }
        write_record(out, packet.time_ns, wire_len, &frame)?;
    }
    Ok(())
}

impl Packet {
    /// Writes it as a line of a .tcp or .udp file.
    pub fn write_line(&self, out: &mut impl Write) -> io::Result<()> {
        let seconds = self.time_ns / SECOND_NS;
        let micros = self.time_ns % SECOND_NS / MICROSECOND_NS;
        let Self { src, dst, .. } = self;
        write!(
            out,
            "{seconds}.{micros:06} {} {} {} {}",
            src.host, dst.host, src.port, dst.port
        )?;
        if self.is_tcp {
            writeln!(out, " {}", self.payload_len)
        } else {
            writeln!(out)
        }
    }

    fn protocol(&self) -> IpNumber {
        if self.is_tcp {
            IpNumber::TCP
        } else {
            IpNumber::UDP
        }
    }

    /// The bytes of the TCP or UDP header and the data.
    fn transport_len(&self) -> u16 {
        let header_bytes = if self.is_tcp {
            TcpHeader::MIN_LEN
        } else {
            UdpHeader::LEN
        };
        header_bytes as u16 + self.payload_len
    }

    /// Writes the Ethernet and IPv4 headers.
    fn write_ipv4_headers(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write_ethernet_header(EtherType::IPV4, out)?;
        let address = |endpoint: Endpoint| (IPV4_NETWORK.to_bits() + endpoint.host).to_be_bytes();
        Ipv4Header::new(
            self.transport_len(),
            TTL,
            self.protocol(),
            address(self.src),
            address(self.dst),
        )
        .map_err(io::Error::other)?
        .write(out)
    }

    /// Writes the Ethernet and IPv6 headers.
    fn write_ipv6_headers(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write_ethernet_header(EtherType::IPV6, out)?;
        let address =
            |endpoint: Endpoint| (IPV6_NETWORK.to_bits() + u128::from(endpoint.host)).to_be_bytes();
        let header = Ipv6Header {
            payload_length: self.transport_len(),
            next_header: self.protocol(),
            hop_limit: TTL,
            source: address(self.src),
            destination: address(self.dst),
            ..Ipv6Header::default()
        };
        header.write(out)
    }

    fn write_transport_header(&self, out: &mut Vec<u8>) -> io::Result<()> {
        if !self.is_tcp {
            let header = UdpHeader {
                source_port: self.src.port,
                destination_port: self.dst.port,
                length: self.transport_len(),
                checksum: 0,
            };
            return header.write(out);
        }
        let mut header = TcpHeader::new(self.src.port, self.dst.port, self.seq, u16::MAX);
        header.fin = self.flags & tcp_flags::FIN != 0;
        header.syn = self.flags & tcp_flags::SYN != 0;
        header.rst = self.flags & tcp_flags::RST != 0;
        header.psh = self.flags & tcp_flags::PSH != 0;
        header.ack = self.flags & tcp_flags::ACK != 0;
        if header.ack {
            header.acknowledgment_number = self.ack;
        }
        header.write(out)
    }
}

fn write_ethernet_header(ether_type: EtherType, out: &mut Vec<u8>) -> io::Result<()> {
    let header = Ethernet2Header {
        source: SRC_MAC,
        destination: DST_MAC,
        ether_type,
    };
    header.write(out)
}
