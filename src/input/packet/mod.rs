//! Frame bytes to columns. It knows nothing of files.
//!
//! One pass over a frame finds where each layer starts: `link` leads to the IP header, and `ip` on to the transport
//! header. `fields` then reads a column only if it is asked for. A field that a frame lacks, or that the snap length
//! cut, is NULL.

mod bytes;
mod columns;
mod dns;
mod fields;
mod flow_id;
mod frame;
mod ip;
mod link;
mod wifi;

pub use columns::{ColumnOrigin, PacketColumn, UNTIMED, tcp_flags};
pub use fields::read;
pub use flow_id::{FiveTuple, flow_id};
pub use frame::Frame;
pub use ip::{Layers, TCP, UDP};
pub use link::{ETHERNET, is_known_link};
#[cfg(target_os = "linux")]
pub use link::{RADIOTAP, RAW_IP};
