//! What tshark, tcpdump, Zeek and other databases call the things that we have.
//!
//! This only words the diagnostic for a name that was not found. A synonym is never accepted in a
//! query, and is suggested only if our name for it is in scope.

/// Our name, then the other tools' names for it, in lower case and separated by spaces.
const SYNONYMS: &[(&str, &str)] = &[
    (
        "ts",
        "time timestamp frame.time frame.time_epoch frame.time_relative",
    ),
    (
        "src",
        "ip.src ipv6.src ip.addr host addr saddr source src_ip srcip sip src_addr id.orig_h",
    ),
    (
        "dst",
        "ip.dst ipv6.dst daddr dest destination dst_ip dstip dip dst_addr id.resp_h",
    ),
    (
        "src_port",
        "sport srcport tcp.srcport udp.srcport id.orig_p",
    ),
    (
        "dst_port",
        "dport dstport port tcp.dstport udp.dstport tcp.port udp.port id.resp_p",
    ),
    ("len", "frame.len length size bytes"),
    ("ip_len", "ip.len ipv6.plen"),
    ("payload_len", "tcp.len udp.length data.len"),
    ("payload", "tcp.payload udp.payload data"),
    ("proto", "ip.proto ipv6.nxt protocol"),
    ("ttl", "ip.ttl ipv6.hlim hop_limit"),
    ("ip_version", "ip.version version"),
    ("frame", "frame.number"),
    ("retransmitted", "tcp.analysis.retransmission"),
    ("server_name", "sni tls.handshake.extensions_server_name"),
    ("client", "src id.orig_h"),
    ("server", "dst id.resp_h"),
    ("client_port", "src_port id.orig_p"),
    ("server_port", "dst_port id.resp_p"),
    ("path", "uri url http.request.uri"),
    ("name", "dns_name query qname"),
    ("vlan", "vlan.id"),
    ("iface", "frame.interface_id interface"),
    ("src_mac", "eth.src"),
    ("dst_mac", "eth.dst"),
    ("flow_id", "tcp.stream udp.stream"),
    ("tcp_flags", "flags tcpflags"),
    ("syn", "tcp.flags.syn"),
    ("ack", "tcp.flags.ack"),
    ("fin", "tcp.flags.fin"),
    ("rst", "tcp.flags.reset reset"),
    ("tcp_seq", "seq tcp.seq_raw"),
    ("tcp_ack", "tcp.ack_raw"),
    ("tcp_window", "win tcp.window_size tcp.window_size_value"),
    ("icmp_type", "icmptype icmpv6.type"),
    ("icmp_code", "icmpcode icmpv6.code"),
    ("dns_name", "dns.qry.name qname query"),
    ("dns_type", "dns.qry.type qtype"),
    ("dns_rcode", "dns.flags.rcode rcode"),
    ("dns_response", "dns.flags.response"),
    ("dns_ttl", "dns.resp.ttl"),
    ("packets", "ip ipv6 icmp frames pcap"),
    ("connections", "conn conns flows"),
    ("tls", "ssl quic"),
    (
        "approx_percentile",
        "median percentile percentile_cont percentile_disc quantile approx_quantile",
    ),
    ("avg", "mean average"),
    ("coalesce", "ifnull nvl"),
    ("prefix", "subnet network"),
    ("epoch_ns", "epoch"),
];

/// Prefixes of tshark's fields that are also names of streams.
const FIELD_PREFIXES: [&str; 2] = ["tcp", "udp"];

/// The first of the `known` names that another tool calls `lower_case_name`.
pub fn our_name_for(lower_case_name: &str, known: &[&str]) -> Option<&'static str> {
    for (ours, others) in SYNONYMS {
        if known.contains(ours) && others.split(' ').any(|other| other == lower_case_name) {
            return Some(ours);
        }
    }
    None
}

/// Whether `qualifier.x` may be another tool's field, such as `tcp.srcport`, even where
/// `qualifier` names a stream in FROM.
pub fn is_field_prefix(qualifier: &str) -> bool {
    FIELD_PREFIXES.contains(&qualifier)
}
