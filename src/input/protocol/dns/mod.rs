//! Reads DNS messages from UDP or TCP, and gives a row for each lookup.
//!
//! A [`Lookups`] serves one end that asks, on one pair of ports. It is given that end's requests and the responses sent
//! to it. [`DnsOverTcp`] finds the messages in a connection's streams and does the same for its client.

mod lookups;
mod message;
mod table;
mod tcp;
#[cfg(test)]
mod tests;
mod text;

pub use lookups::Lookups;
pub use message::Message;
pub use tcp::DnsOverTcp;

use crate::column::time::SECOND_NS;

/// A lookup with no response is given up this long after its last request.
pub const QUIET_NS: i64 = 5 * SECOND_NS;
/// However often it is repeated, a lookup is given up this long after its first request.
pub const TIMEOUT_NS: i64 = 30 * SECOND_NS;
