//! Finds the records in pcap and pcapng files.

mod pcap;
mod pcapng;

pub use pcap::{Pcap, write_header, write_record};
pub use pcapng::Pcapng;

use super::chunk::Record;

/// The largest record or block. Real frames reach 512 KiB, with segmentation offload.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// The whole records at the front of some bytes.
#[derive(Default)]
pub struct Framed {
    pub times: Vec<i64>,
    pub records: Vec<Record>,
    /// Where the first record that was not taken starts.
    pub used: usize,
    /// What is wrong with that record, unless it merely lacks its end.
    pub stop: Option<Stop>,
    /// The link types that were declared.
    pub links: Vec<u16>,
}

pub enum Stop {
    Damage(String),
    Limit(String),
}

fn too_large(length: usize) -> Option<Stop> {
    (length > MAX_RECORD_BYTES).then(|| {
        Stop::Damage(format!(
            "a record claims {length} bytes, and the limit is 16 MiB"
        ))
    })
}
