//! Frame bytes to columns. It knows nothing of files.
//!
//! One pass over a frame finds where each layer starts: `link` leads to the IP header, and `ip` on to the transport
//! header. `ordinary` is a short cut for most packets. Where tunnels are opened, `nesting` repeats that pass for the
//! contents of each `tunnel`. `fields` then reads a column only if it is asked for, and `common` keeps the usual columns
//! of ordinary packets. A field that a frame lacks, or that the snap length cut, is NULL.

mod addresses;
mod bytes;
mod columns;
mod common;
mod copies;
mod dns;
mod fields;
mod flow_id;
mod fragment;
mod frame;
mod ip;
mod link;
mod nesting;
mod ordinary;
#[cfg(test)]
mod samples;
mod tunnel;

pub use addresses::{StoredAddress, address_columns};
pub use columns::{ColumnOrigin, PacketColumn, UNTIMED, tcp_flags};
pub use common::CommonColumns;
pub use dns::{HEADER_BYTES as DNS_HEADER_BYTES, is_dns_port, read_records as read_dns_records};
pub use fields::read;
pub use flow_id::{FiveTuple, flow_id};
pub use fragment::{Fragment, FragmentKey};
pub use frame::{Frame, ICMP, ICMP_V6, Side};
pub use ip::{Layers, TCP, UDP};
#[cfg(target_os = "linux")]
pub use link::RADIOTAP;
pub use link::{ETHERNET, Link, RAW_IP, is_known_link};
pub use ordinary::{CommonFields, Ipv6Pair};
