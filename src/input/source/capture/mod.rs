//! Finds the records in pcap and pcapng files. This is called framing.

mod framed;
mod pcap;
mod pcapng;

pub use framed::{Framed, MAX_RECORD_BYTES, Record, Stop};
pub use pcap::{Pcap, write_header, write_record};
pub use pcapng::Pcapng;
