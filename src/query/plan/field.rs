//! The streams and their columns.

use crate::column::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Packets,
    Tcp,
    Udp,
    /// What `weirq forage` fetched.
    Pages,
}

impl Stream {
    pub const ALL: [Self; 4] = [Self::Packets, Self::Tcp, Self::Udp, Self::Pages];

    pub fn name(self) -> &'static str {
        ["packets", "tcp", "udp", "pages"][self as usize]
    }

    /// The columns that SQL can name, of which `ts` is the first.
    pub fn fields(self) -> &'static [Field] {
        use Field::{Bytes, Depth, Error, Quality, Status, Title, Ts, Url};
        match self {
            Self::Pages => &[Ts, Url, Status, Title, Quality, Depth, Bytes, Error],
            _ => &Field::ALL[Ts as usize..Field::COUNT],
        }
    }
}

macro_rules! fields {
    ($($field:ident $name:literal $kind:ident $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($field,)* }

        impl Field {
            pub const ALL: &[Self] = &[$(Self::$field,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$field => $name,)* }
            }

            pub fn kind(self) -> Type {
                match self { $(Self::$field => Type::$kind,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$field => $meaning,)* }
            }
        }
    };
}

fields! {
    Position "(position)" Time "",
    OnTime "(ts unless late)" Time "",
    Number "(packet number)" Int "",
    Ts "ts" Time "event time, in nanoseconds",
    Iface "iface" Int "interface number",
    Vlan "vlan" Int "outermost VLAN id",
    SrcMac "src_mac" Text "source link address, as aa:bb:cc:dd:ee:ff",
    DstMac "dst_mac" Text "destination link address",
    Len "len" Int "bytes on the wire",
    IpLen "ip_len" Int "bytes of the IP packet",
    PayloadLen "payload_len" Int "bytes of TCP or UDP data",
    IpVersion "ip_version" Int "4 or 6",
    Proto "proto" Int "IP protocol after any extension headers: 6 is TCP, 17 is UDP",
    Ttl "ttl" Int "time to live, or hop limit",
    Src "src" Address "source address, or a text trace's host number",
    Dst "dst" Address "destination address, or a text trace's host number",
    SrcPort "src_port" Int "TCP or UDP source port",
    DstPort "dst_port" Int "TCP or UDP destination port",
    IcmpType "icmp_type" Int "ICMP or ICMPv6 type",
    IcmpCode "icmp_code" Int "ICMP or ICMPv6 code",
    FlowId "flow_id" Int "hash of the 5-tuple, the same for both directions",
    TcpFlags "tcp_flags" Int "TCP flag bits: FIN 1, SYN 2, RST 4, PSH 8, ACK 16, URG 32",
    Syn "syn" Bool "the SYN flag",
    Ack "ack" Bool "the ACK flag",
    Fin "fin" Bool "the FIN flag",
    Rst "rst" Bool "the RST flag",
    TcpSeq "tcp_seq" Int "raw sequence number",
    TcpAck "tcp_ack" Int "raw acknowledgement number",
    TcpWindow "tcp_window" Int "raw window, not scaled",
    Payload "payload" Bytes "the captured TCP or UDP data",
    DnsId "dns_id" Int "DNS message id",
    DnsResponse "dns_response" Bool "whether the DNS message is a response",
    DnsName "dns_name" Text "the first question's name, in lower case with no final dot",
    DnsType "dns_type" Int "the first question's type: A 1, TXT 16, AAAA 28",
    DnsRcode "dns_rcode" Int "response code: 0 is success, 3 is NXDOMAIN",
    DnsTtl "dns_ttl" Int "the least TTL among the answers",
    Url "url" Text "the address that was asked for",
    Status "status" Int "HTTP status; NULL if no reply came",
    Title "title" Text "the page's title",
    Quality "quality" Float "how well the page fits the terms, from 0 to 1; above 0.5 is relevant",
    Depth "depth" Int "links from a start URL, by the shortest way known",
    Bytes "bytes" Int "bytes of the body that were read, after decompression",
    Error "error" Text "why the page was not read in full; NULL if it was",
}

impl Field {
    /// How many fields a packet has. They come first.
    pub const COUNT: usize = Self::Url as usize;
}
