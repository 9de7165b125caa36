//! The columns of the streams `packets`, `tcp` and `udp`.
//!
//! A new column needs a line here, an arm in [`PacketColumn::origin`], and an arm in the decoders of frames and of
//! text lines. None of those matches has a wildcard, so a column with no decoder fails to compile.

use crate::catalog::declare_columns;
use crate::column::time::END;

/// In place of a time that is missing or beyond 64-bit nanoseconds. Being the greatest, it is never a least time.
pub const UNTIMED: i64 = END;

/// The bits of the column `tcp_flags`.
pub mod tcp_flags {
    pub const FIN: u16 = 0x01;
    pub const SYN: u16 = 0x02;
    pub const RST: u16 = 0x04;
    pub const PSH: u16 = 0x08;
    pub const ACK: u16 = 0x10;
    pub const URG: u16 = 0x20;
}

/// The values of the column `tunnel`.
const TUNNELS: [&str; 6] = ["vxlan", "geneve", "gre", "erspan", "gtp", "ip"];

declare_columns! {
    /// A column of a packet.
    pub enum PacketColumn {
        Iface: "iface", Int, "interface number";
        Vlan: "vlan", Int(Range(0, 4_095)), "outermost VLAN id";
        SrcMac: "src_mac", Text(Mac), "source link address, as aa:bb:cc:dd:ee:ff";
        DstMac: "dst_mac", Text(Mac), "destination link address";
        Len: "len", Int, "bytes on the wire";
        IpLen: "ip_len", Int, "bytes of the IP packet";
        PayloadLen: "payload_len", Int, "bytes of TCP or UDP data";
        IpVersion: "ip_version", Int(Range(4, 6)), "4 or 6";
        Proto: "proto", Int(Protocol), "IP protocol after any extension headers: 6 is TCP, 17 is UDP";
        Ttl: "ttl", Int(Range(0, 255)), "time to live, or hop limit";
        Src: "src", Address(Host), "source address, or a text trace's host number";
        Dst: "dst", Address(Host), "destination address, or a text trace's host number";
        SrcPort: "src_port", Int(Port), "TCP or UDP source port";
        DstPort: "dst_port", Int(Port), "TCP or UDP destination port";
        IcmpType: "icmp_type", Int(Range(0, 255)), "ICMP or ICMPv6 type";
        IcmpCode: "icmp_code", Int(Range(0, 255)), "ICMP or ICMPv6 code";
        FlowId: "flow_id", Int, "hash of the 5-tuple, the same for both directions; jq rounds it unless it is cast to TEXT";
        TcpFlags: "tcp_flags", Int(Range(0, 4_095)), "TCP flag bits: FIN 1, SYN 2, RST 4, PSH 8, ACK 16, URG 32";
        Syn: "syn", Bool, "the SYN flag";
        Ack: "ack", Bool, "the ACK flag";
        Fin: "fin", Bool, "the FIN flag";
        Rst: "rst", Bool, "the RST flag";
        TcpSeq: "tcp_seq", Int(Range(0, 4_294_967_295)), "raw sequence number";
        TcpAck: "tcp_ack", Int(Range(0, 4_294_967_295)), "raw acknowledgement number";
        TcpWindow: "tcp_window", Int(Range(0, 65_535)), "raw window, not scaled";
        Payload: "payload", Bytes, "the captured TCP or UDP data";
        DnsId: "dns_id", Int(Range(0, 65_535)), "DNS message id";
        DnsResponse: "dns_response", Bool, "whether the DNS message is a response";
        DnsName: "dns_name", Text(Name), "the first question's name, in lower case with no final dot";
        DnsType: "dns_type", Int(DnsType), "the first question's type: A 1, TXT 16, AAAA 28";
        DnsRcode: "dns_rcode", Int(DnsRcode), "response code: 0 is success, 3 is NXDOMAIN";
        DnsTtl: "dns_ttl", Int, "the least TTL among the answers";
        FrameNumber: "frame", Int, "its number in its input, from 1, as Wireshark counts", ByName;
        Retransmitted: "retransmitted", Bool, "whether the TCP segment is a retransmission", ByName;
        EtherType: "ethertype", Int(EtherType), "EtherType after any tags: IPv4 2048, ARP 2054, IPv6 34525", ByName;
        Psh: "psh", Bool, "the PSH flag", ByName;
        Urg: "urg", Bool, "the URG flag", ByName;
        Tunnel: "tunnel", Text(Words(&TUNNELS)), "the outermost tunnel: vxlan, geneve, gre, erspan, gtp or ip", ByName;
        TunnelId: "tunnel_id", Int, "that tunnel's VNI, GRE key, ERSPAN session or TEID", ByName;
        OuterSrc: "outer_src", Address(Host), "that tunnel's source address", ByName;
        OuterDst: "outer_dst", Address(Host), "that tunnel's destination address", ByName;
        RecordWireLen: "(wire length)", Int, "", Hidden;
        RecordIface: "(interface)", Int, "", Hidden;
        RecordLink: "(link type)", Int, "", Hidden;
        RecordBytes: "(captured bytes)", Bytes, "", Hidden;
    }
}

/// Where a column's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnOrigin {
    /// The merged order of the inputs.
    Number,
    /// The watermark assigner, which gives these three.
    Position,
    OnTime,
    Ts,
    /// Its place in its own input.
    FrameNumber,
    /// The table of connections.
    Connection,
    /// Other columns.
    FlowId,
    /// This bit of `tcp_flags`.
    TcpFlag(u16),
    /// The capture's record, as it was read. `-w` writes these.
    Record,
    /// The packet's own frame or line.
    Contents,
}

impl PacketColumn {
    /// Whether it is NULL unless the packet has a DNS message.
    pub fn is_from_dns(self) -> bool {
        matches!(
            self,
            Self::DnsId
                | Self::DnsResponse
                | Self::DnsName
                | Self::DnsType
                | Self::DnsRcode
                | Self::DnsTtl
        )
    }

    pub fn origin(self) -> ColumnOrigin {
        match self {
            Self::Number => ColumnOrigin::Number,
            Self::Position => ColumnOrigin::Position,
            Self::OnTime => ColumnOrigin::OnTime,
            Self::Ts => ColumnOrigin::Ts,
            Self::FrameNumber => ColumnOrigin::FrameNumber,
            Self::Retransmitted => ColumnOrigin::Connection,
            Self::FlowId => ColumnOrigin::FlowId,
            Self::Syn => ColumnOrigin::TcpFlag(tcp_flags::SYN),
            Self::Ack => ColumnOrigin::TcpFlag(tcp_flags::ACK),
            Self::Fin => ColumnOrigin::TcpFlag(tcp_flags::FIN),
            Self::Rst => ColumnOrigin::TcpFlag(tcp_flags::RST),
            Self::Psh => ColumnOrigin::TcpFlag(tcp_flags::PSH),
            Self::Urg => ColumnOrigin::TcpFlag(tcp_flags::URG),
            Self::RecordWireLen | Self::RecordIface | Self::RecordLink | Self::RecordBytes => {
                ColumnOrigin::Record
            }
            Self::Iface
            | Self::Vlan
            | Self::SrcMac
            | Self::DstMac
            | Self::Len
            | Self::IpLen
            | Self::PayloadLen
            | Self::IpVersion
            | Self::Proto
            | Self::Ttl
            | Self::Src
            | Self::Dst
            | Self::SrcPort
            | Self::DstPort
            | Self::IcmpType
            | Self::IcmpCode
            | Self::TcpFlags
            | Self::TcpSeq
            | Self::TcpAck
            | Self::TcpWindow
            | Self::Payload
            | Self::DnsId
            | Self::DnsResponse
            | Self::DnsName
            | Self::DnsType
            | Self::DnsRcode
            | Self::DnsTtl
            | Self::EtherType
            | Self::Tunnel
            | Self::TunnelId
            | Self::OuterSrc
            | Self::OuterDst => ColumnOrigin::Contents,
        }
    }
}
