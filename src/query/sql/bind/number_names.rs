//! The names of protocols, ports and DNS codes, as in `proto = 'udp'`.

use std::ops::RangeInclusive;

use domain::base::iana::{OptRcode, Rtype};

use crate::catalog::ValueSet;

/// From IANA's registry of protocol numbers, with the other names that tcpdump and Wireshark have.
const PROTOCOLS: &[(&str, i64)] = &[
    ("icmp", 1),
    ("igmp", 2),
    ("ipip", 4),
    ("tcp", 6),
    ("udp", 17),
    ("dccp", 33),
    ("ipv6", 41),
    ("rsvp", 46),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("icmpv6", 58),
    ("icmp6", 58),
    ("ipv6-icmp", 58),
    ("eigrp", 88),
    ("ospf", 89),
    ("pim", 103),
    ("vrrp", 112),
    ("l2tp", 115),
    ("sctp", 132),
    ("udplite", 136),
];

/// From IANA's registry of service names, and `dns`, `rdp` and `smb` as people say them.
const PORTS: &[(&str, i64)] = &[
    ("ftp-data", 20),
    ("ftp", 21),
    ("ssh", 22),
    ("telnet", 23),
    ("smtp", 25),
    ("dns", 53),
    ("domain", 53),
    ("bootps", 67),
    ("bootpc", 68),
    ("tftp", 69),
    ("http", 80),
    ("kerberos", 88),
    ("pop3", 110),
    ("ntp", 123),
    ("imap", 143),
    ("snmp", 161),
    ("bgp", 179),
    ("ldap", 389),
    ("https", 443),
    ("smb", 445),
    ("syslog", 514),
    ("submission", 587),
    ("imaps", 993),
    ("pop3s", 995),
    ("mysql", 3306),
    ("rdp", 3389),
    ("sip", 5060),
    ("mdns", 5353),
    ("postgresql", 5432),
];

/// From the IEEE's registry.
const ETHER_TYPES: &[(&str, i64)] = &[
    ("ipv4", 0x0800),
    ("ip", 0x0800),
    ("arp", 0x0806),
    ("rarp", 0x8035),
    ("ipv6", 0x86dd),
    ("ip6", 0x86dd),
    ("eapol", 0x888e),
    ("lldp", 0x88cc),
    ("ptp", 0x88f7),
];

/// With the upper bits from EDNS, a response code has 12.
const MAX_DNS_RCODE: i64 = 0xfff;

fn table_of(set: ValueSet) -> &'static [(&'static str, i64)] {
    match set {
        ValueSet::Protocol => PROTOCOLS,
        ValueSet::Port => PORTS,
        ValueSet::EtherType => ETHER_TYPES,
        _ => &[],
    }
}

/// The number that has this name, in any letter case.
pub fn number_named(set: ValueSet, name: &str) -> Option<i64> {
    let name = name.trim().to_ascii_uppercase();
    let table = match set {
        ValueSet::DnsType => return Some(name.parse::<Rtype>().ok()?.to_int().into()),
        ValueSet::DnsRcode => return Some(name.parse::<OptRcode>().ok()?.to_int().into()),
        _ => table_of(set),
    };
    let (_, number) = table
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(&name))?;
    Some(*number)
}

/// The name of a protocol, a port or an EtherType, in lower case.
pub fn name_of_number(set: ValueSet, number: i64) -> Option<&'static str> {
    let (name, _) = table_of(set).iter().find(|(_, known)| *known == number)?;
    Some(name)
}

/// What a number of this set is called, and some of the names. `None` if its numbers have none.
pub fn examples(set: ValueSet) -> Option<(&'static str, &'static str)> {
    Some(match set {
        ValueSet::Protocol => (
            "IP protocol",
            "'tcp', 'udp' or 'icmp'; for an application, compare port, or service in connections",
        ),
        ValueSet::Port => ("port", "'https', 'ssh' or 'dns'"),
        ValueSet::EtherType => ("EtherType", "'ipv4', 'ipv6' or 'arp'"),
        ValueSet::DnsType => ("DNS record type", "'A', 'AAAA' or 'TXT'"),
        ValueSet::DnsRcode => ("DNS response code", "'NOERROR', 'SERVFAIL' or 'NXDOMAIN'"),
        _ => return None,
    })
}

/// The least and the greatest integer of a set, if it has such.
pub fn range_of(set: ValueSet) -> Option<RangeInclusive<i64>> {
    match set {
        ValueSet::Range(min, max) => Some(min..=max),
        ValueSet::Protocol => Some(0..=u8::MAX.into()),
        ValueSet::Port | ValueSet::EtherType | ValueSet::DnsType => Some(0..=u16::MAX.into()),
        ValueSet::DnsRcode => Some(0..=MAX_DNS_RCODE),
        _ => None,
    }
}
