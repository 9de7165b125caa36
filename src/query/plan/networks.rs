//! A list of addresses and networks, which tells in logarithmic time whether it holds an address.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use crate::column::Address;

#[derive(Clone, Debug, PartialEq)]
pub struct NetworkSet {
    /// As they were listed, in the order of [`sort_key`].
    members: Vec<Address>,
    /// The stored words of the host numbers and the IPv4 addresses that it holds. The ranges rise and don't overlap.
    words: Vec<RangeInclusive<i64>>,
    /// The same for IPv6.
    ipv6: Vec<RangeInclusive<u128>>,
}

impl NetworkSet {
    pub fn new(mut members: Vec<Address>) -> Self {
        let mut words = Vec::new();
        let mut ipv6 = Vec::new();
        members.sort_by_key(|&member| sort_key(member));
        for &member in &members {
            match member {
                Address::Host(host) => add_range(&mut words, host.into(), host.into()),
                Address::Ip(IpNet::V4(net)) => {
                    let first = Address::v4_word(net.network().octets());
                    add_range(
                        &mut words,
                        first,
                        Address::v4_word(net.broadcast().octets()),
                    );
                }
                Address::Ip(IpNet::V6(net)) => {
                    add_range(&mut ipv6, net.network().into(), net.broadcast().into());
                }
            }
        }
        Self {
            members,
            words,
            ipv6,
        }
    }

    pub fn members(&self) -> &[Address] {
        &self.members
    }

    /// Whether a member holds this address. A network must itself be a member.
    pub fn matches(&self, address: Address) -> bool {
        let net = match address {
            Address::Host(host) => return self.holds_word(host.into()),
            Address::Ip(net) => net,
        };
        if address.is_network() {
            let key = sort_key(address);
            let search = self
                .members
                .binary_search_by_key(&key, |&member| sort_key(member));
            return search.is_ok();
        }
        match net.addr() {
            IpAddr::V4(ip) => self.holds_word(Address::v4_word(ip.octets())),
            IpAddr::V6(ip) => is_in_ranges(&self.ipv6, ip.into()),
        }
    }

    /// As [`Self::matches`], for the stored word of a host number or an IPv4 address.
    #[inline]
    pub fn holds_word(&self, word: i64) -> bool {
        is_in_ranges(&self.words, word)
    }
}

/// Host numbers come first, and then networks by their first addresses.
fn sort_key(address: Address) -> (Option<IpNet>, u32) {
    match address {
        Address::Host(host) => (None, host),
        Address::Ip(net) => (Some(net.trunc()), 0),
    }
}

/// Adds a range that starts no sooner than the others.
fn add_range<T: Copy + Ord>(ranges: &mut Vec<RangeInclusive<T>>, first: T, last: T) {
    match ranges.last_mut() {
        Some(latest) if first <= *latest.end() => {
            *latest = *latest.start()..=last.max(*latest.end())
        }
        _ => ranges.push(first..=last),
    }
}

#[inline]
fn is_in_ranges<T: Copy + Ord>(ranges: &[RangeInclusive<T>], value: T) -> bool {
    let earlier = ranges.partition_point(|range| *range.end() < value);
    ranges
        .get(earlier)
        .is_some_and(|range| *range.start() <= value)
}
