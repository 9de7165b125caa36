//! Parsers of DNS, TLS, QUIC and HTTP/1. They know nothing of TCP's segments, or of which connection they read.
//!
//! Each is given bytes and times, and adds what it finds to some [`Findings`]. `record` has what they share.

mod dns;
mod http;
mod quic;
mod record;
mod ssh;
mod tls;

pub use dns::{
    DnsOverTcp, Lookups, Message as DnsMessage, QUIET_NS as DNS_QUIET_NS,
    TIMEOUT_NS as DNS_TIMEOUT_NS,
};
pub use http::{Http, TIMEOUT_NS as HTTP_TIMEOUT_NS, recognize as recognize_http};
pub use quic::{Quic, is_initial as is_quic_initial};
pub use record::{
    Findings, Hello, Lookup, Moment, Recognition, Request, Role, StreamParser, elapsed_ns,
};
pub use ssh::recognize as recognize_ssh;
pub use tls::{
    TIMEOUT_NS as TLS_TIMEOUT_NS, Tls, is_data_record as is_tls_record, recognize as recognize_tls,
};
#[cfg(test)]
pub use {
    quic::testing::{client_initials, server_initial},
    tls::testing::CLIENT_JA4,
};
#[cfg(any(test, fuzzing))]
pub use {
    quic::{fuzz_frames as fuzz_quic_frames, testing::sealed_initial},
    tls::testing::{client_hello, server_hello},
};
