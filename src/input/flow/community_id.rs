//! Version 1 of the Community ID, with a seed of 0. Zeek, Suricata and Wireshark give a flow the same value.
//!
//! The specification is Corelight's community-id-spec.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use super::key::{End, Key};
use crate::input::packet::{ICMP, TCP, UDP};

const SEED: u16 = 0;
const PREFIX: &str = "1:";

/// Types of request, each with the type of its reply: echo, router discovery, timestamp, information and address mask.
const ICMP_PAIRS: [(u16, u16); 5] = [(8, 0), (10, 9), (13, 14), (15, 16), (17, 18)];

/// Echo, multicast listeners, routers, neighbours, node information and home agents.
const ICMP_V6_PAIRS: [(u16, u16); 6] = [
    (128, 129),
    (130, 131),
    (133, 134),
    (135, 136),
    (139, 140),
    (144, 145),
];

/// The type that goes the other way, if there is one.
fn counterpart(proto: u8, icmp_type: u16) -> Option<u16> {
    let pairs: &[(u16, u16)] = if proto == ICMP {
        &ICMP_PAIRS
    } else {
        &ICMP_V6_PAIRS
    };
    for &(request, reply) in pairs {
        if icmp_type == request {
            return Some(reply);
        }
        if icmp_type == reply {
            return Some(request);
        }
    }
    None
}

/// What stands for the source and destination ports of an ICMP message, so that a request and its reply are one flow.
pub fn icmp_ports(proto: u8, icmp_type: u16, code: u16) -> (u16, u16) {
    (icmp_type, counterpart(proto, icmp_type).unwrap_or(code))
}

/// The ID of a flow that `client` began. `None` for host numbers, and where the ports were not captured.
pub fn community_id(key: &Key, client: End) -> Option<String> {
    if !key.has_ports && (key.is_icmp() || matches!(key.proto, TCP | UDP)) {
        return None;
    }
    // A message that has no reply keeps its direction. Any other flow starts with its lesser endpoint.
    let is_one_way = key.is_icmp() && counterpart(key.proto, key.endpoint(client).port).is_none();
    let first = if is_one_way { client } else { End::Low };

    let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    hash.update(&SEED.to_be_bytes());
    hash.update(key.address_octets(first)?);
    hash.update(key.address_octets(first.other())?);
    hash.update(&[key.proto, 0]);
    if key.has_ports {
        hash.update(&key.endpoint(first).port.to_be_bytes());
        hash.update(&key.endpoint(first.other()).port.to_be_bytes());
    }
    let mut id = String::from(PREFIX);
    STANDARD.encode_string(hash.finish(), &mut id);
    Some(id)
}
