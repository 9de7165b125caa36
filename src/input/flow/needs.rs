//! What queries need of the table, and so which packets it must look at.

use std::hint::select_unpredictable;

use super::key::{End, Key};
use super::streams::FlowStream;
use crate::catalog::Stream;
use crate::input::packet::{TCP, UDP, is_dns_port};

/// The streams that are read, and whether the column `retransmitted` is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Needs {
    /// Indexed by [`FlowStream`].
    streams: [bool; FlowStream::ALL.len()],
    pub retransmitted: bool,
}

/// A kind of packet that some streams need and others don't. Each is sampled at its own share, so that a cheap query
/// on DNS doesn't keep the table from shedding TCP.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    DnsOverTcp,
    OtherTcp,
    DnsOverUdp,
    Other,
}

/// One value for each [`Class`].
pub type ByClass<T> = [T; Class::ALL.len()];

impl Class {
    pub const ALL: [Self; 4] = [
        Self::DnsOverTcp,
        Self::OtherTcp,
        Self::DnsOverUdp,
        Self::Other,
    ];

    #[inline]
    pub fn of(key: &Key) -> Self {
        Self::of_ports(key.proto, End::BOTH.map(|end| key.endpoint(end).port))
    }

    #[inline]
    pub fn of_ports(proto: u8, ports: [u16; 2]) -> Self {
        // Packets of each class come in any order, so a branch would often be mispredicted.
        let is_dns = is_dns_port(ports[0]) | is_dns_port(ports[1]);
        let of_tcp = select_unpredictable(is_dns, Self::DnsOverTcp, Self::OtherTcp);
        let is_dns_over_udp = is_dns & (proto == UDP);
        let of_other = select_unpredictable(is_dns_over_udp, Self::DnsOverUdp, Self::Other);
        select_unpredictable(proto == TCP, of_tcp, of_other)
    }
}

/// An end that has one of DNS's ports, if any has.
#[inline]
pub fn dns_end(key: &Key) -> Option<End> {
    let has_dns_port = |end: &End| is_dns_port(key.endpoint(*end).port);
    End::BOTH.into_iter().find(has_dns_port)
}

impl Needs {
    /// Adds what a scan of these columns needs.
    pub fn add_scan(&mut self, stream: &Stream, columns: &[usize]) {
        match FlowStream::of(stream) {
            Some(stream) => self.streams[stream as usize] = true,
            None => self.retransmitted |= stream.tracked_among(columns).is_some(),
        }
    }

    pub fn add(&mut self, more: Self) {
        for stream in FlowStream::ALL {
            self.streams[stream as usize] |= more.reads(stream);
        }
        self.retransmitted |= more.retransmitted;
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// Whether any of the five streams is read.
    pub fn has_streams(self) -> bool {
        self.streams.contains(&true)
    }

    #[inline]
    pub fn reads(self, stream: FlowStream) -> bool {
        self.streams[stream as usize]
    }

    /// Whether a stream needs the parser that gives it, as `connections` needs them all.
    #[inline]
    pub(super) fn parses(self, stream: FlowStream) -> bool {
        self.reads(stream) || self.reads(FlowStream::Connections)
    }

    /// The longest lag among the streams that are read.
    pub fn lag_ns(self) -> i64 {
        let read = FlowStream::ALL.into_iter().filter(|&each| self.reads(each));
        read.map(FlowStream::lag_ns).max().unwrap_or(0)
    }

    /// Whether each class of packet is needed.
    pub fn classes(self) -> ByClass<bool> {
        // QUIC is told by its content, on any port.
        let needs_all = self.parses(FlowStream::Tls);
        let needs_tcp = self.retransmitted
            || self.reads(FlowStream::Handshakes)
            || self.reads(FlowStream::Http);
        let needs_dns = self.reads(FlowStream::Dns);
        Class::ALL.map(|class| match class {
            Class::DnsOverTcp => needs_all || needs_tcp || needs_dns,
            Class::OtherTcp => needs_all || needs_tcp,
            Class::DnsOverUdp => needs_all || needs_dns,
            Class::Other => needs_all,
        })
    }
}
