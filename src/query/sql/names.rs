//! Names: comparing them, and guessing what a wrong one meant.

use sqlparser::ast::{Ident, ObjectName, ObjectNamePart, Spanned};

use crate::query::sql::diagnostic::{Bound, Diagnostic, problem};

/// Our name, then what tshark, tcpdump, Zeek and other databases call the same thing.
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
    ("udp", "dns"),
    (
        "approx_percentile",
        "median percentile percentile_cont percentile_disc quantile approx_quantile",
    ),
    ("avg", "mean average"),
    ("coalesce", "ifnull nvl"),
    ("prefix", "subnet network"),
    ("epoch_ns", "epoch"),
];

pub fn single(name: &ObjectName) -> Bound<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(ident)] => Ok(ident),
        _ => Err(problem(format!("`{name}` is not a plain name"))
            .at(name.span())
            .hint("there are no schemas; leave out the dots")),
    }
}

/// An error for an unknown name, which offers the nearest of the `known` ones.
pub fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Box<Diagnostic> {
    let (lower, known) = (name.to_lowercase(), Vec::from_iter(known));
    let synonyms = SYNONYMS
        .iter()
        .filter(|(_, others)| others.split(' ').any(|other| other == lower));
    let distance = |known: &&str| strsim::osa_distance(&lower, &known.to_lowercase());
    let nearest = || {
        known
            .iter()
            .copied()
            .min_by_key(distance)
            .filter(|known| distance(known) <= 1 + lower.len() / 4)
    };
    let problem = problem(format!("there is no {what} `{name}`"));
    match synonyms
        .map(|(ours, _)| *ours)
        .find(|ours| known.contains(ours))
        .or_else(|| (lower.len() < 64).then(nearest)?)
    {
        Some(near) => problem.hint(format!("did you mean `{near}`?")),
        None if known.len() <= 12 => problem.hint(format!("there are: {}", known.join(", "))),
        None => problem,
    }
}

/// `name`, or else the first of `name_2`, `name_3` and so on that is free.
pub fn unique_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.to_owned())
        .chain(numbered)
        .find(|name| !is_taken(name))
        .expect("the numbers never end")
}
