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
        "ip.src ipv6.src saddr source src_ip srcip sip src_addr id.orig_h",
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
        "dport dstport tcp.dstport udp.dstport id.resp_p",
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
    ("approx_percentile", "approx_quantile"),
    (
        "quantile_cont",
        "percentile percentile_disc quantile quantile_disc",
    ),
    ("arg_min", "argmin min_by"),
    ("arg_max", "argmax max_by"),
    ("string_agg", "group_concat listagg array_agg list"),
    ("approx_count_distinct", "uniq"),
    ("regexp_matches", "regexp regexp_like match"),
    ("position", "instr locate"),
    ("length", "len strlen char_length octet_length"),
    ("strftime", "to_char date_format"),
    ("to_timestamp", "from_unixtime"),
    ("time_bucket", "date_bin"),
    ("hex", "to_hex encode"),
    ("if", "iif"),
    ("avg", "mean average"),
    ("coalesce", "nvl isnull"),
    ("prefix", "subnet network"),
    ("epoch", "unixepoch unix_timestamp"),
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

/// What to write in place of a word from tcpdump's or tshark's filters that is no column here.
pub fn filter_hint(lower_case_name: &str, has_column: impl Fn(&str) -> bool) -> Option<String> {
    let (needed_column, condition) = match lower_case_name {
        "tcp" | "udp" | "icmp" | "icmpv6" | "gre" | "esp" | "sctp" => {
            ("proto", format!("proto = '{lower_case_name}'"))
        }
        "arp" => ("ethertype", "ethertype = 'arp'".into()),
        "ip" => ("ip_version", "ip_version = 4".into()),
        "ip6" | "ipv6" => ("ip_version", "ip_version = 6".into()),
        "dns" => ("dns_id", "dns_id IS NOT NULL".into()),
        "ip.addr" | "ipv6.addr" | "addr" | "net" => ("src", "host = '10.0.0.0/8'".into()),
        "tcp.port" | "udp.port" => ("src_port", "port = 443".into()),
        _ => return None,
    };
    has_column(needed_column).then(|| format!("as a condition, write {condition}"))
}
