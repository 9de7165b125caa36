//! Finds the records in pcap and pcapng files. This is called framing. `writer` writes such files.

mod block;
mod drop_counts;
mod framed;
mod header;
mod pcap;
mod pcapng;
mod writer;

pub use block::ends_with_drops;
pub use framed::{Framed, MAX_RECORD_BYTES, Record, Stop};
pub use header::InputHeaders;
pub use pcap::{Pcap, write_header, write_record};
pub use pcapng::Pcapng;
pub use writer::{CaptureFormat, CaptureWriter, CapturedPacket};
