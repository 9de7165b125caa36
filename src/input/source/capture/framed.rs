//! What framing a buffer gives, whichever format it is in.

use super::header::CaptureHeader;
use crate::input::packet::{Frame, Layers, Link};
use crate::input::source::drops::Drops;

/// The largest record or block. Real frames reach 512 KiB, with segmentation offload.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// Few records are shorter: a pcap record's header, and 40 bytes of IP and TCP headers.
const SHORT_RECORD_BYTES: usize = 56;

/// One captured frame.
#[derive(Clone, Copy)]
pub struct Record {
    /// Where the frame starts and ends in its chunk's bytes.
    pub start: u32,
    pub end: u32,
    /// Its length on the wire, which is more than was captured if the snap length cut it.
    pub wire_len: u32,
    /// The number of the interface that it was captured on.
    pub iface: u32,
    pub link: Link,
}

impl Record {
    /// The frame, given its chunk's bytes.
    #[inline]
    pub fn frame<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..self.end as usize]
    }

    /// The frame whose bytes and layers are these.
    #[inline]
    pub fn with_layers<'a>(&self, bytes: &'a [u8], layers: &'a Layers) -> Frame<'a> {
        Frame {
            bytes,
            layers,
            wire_len: self.wire_len,
            link: self.link,
            iface: self.iface,
        }
    }
}

/// The whole records at the front of a buffer.
#[derive(Default)]
pub struct Framed {
    /// Each record's time in nanoseconds, or `UNTIMED`.
    pub times: Vec<i64>,
    pub records: Vec<Record>,
    /// Where the first record that was not taken starts.
    pub used_bytes: usize,
    /// How many bytes from there will hold that record, or 0 if its length has not been read.
    pub next_record_bytes: usize,
    /// What is wrong with that record, unless it merely lacks its end.
    pub stop: Option<Stop>,
    /// The link types that the buffer declares.
    pub links: Vec<u16>,
    /// What the buffer declares before its first record.
    pub header: Option<CaptureHeader>,
    /// The byte order of the machine that wrote it.
    pub is_big_endian: bool,
    /// The drops that it records, in order, each with the number of records before it.
    pub drops: Vec<(usize, Drops)>,
}

impl Framed {
    /// No records yet, and room for as many as a buffer of this size is likely to hold at most.
    pub fn for_buffer(buffer_bytes: usize) -> Self {
        let records = buffer_bytes / SHORT_RECORD_BYTES;
        Self {
            times: Vec::with_capacity(records),
            records: Vec::with_capacity(records),
            ..Self::default()
        }
    }

    /// Adds drops after the records so far.
    pub fn add_drops(&mut self, drops: Drops) {
        self.drops.push((self.records.len(), drops));
    }
}

/// Why an input can't be read past some record.
pub enum Stop {
    /// The input ends there with a warning.
    Damage(String),
    /// The record may be sound, so ending there would hide packets. The run fails.
    Limit(String),
    /// Another file starts there, as `cat` joins them, and needs a framer of its own.
    NextFile,
}

impl Stop {
    pub fn damage(what: &str) -> Self {
        Self::Damage(what.into())
    }

    /// For a record that claims more than [`MAX_RECORD_BYTES`].
    pub fn too_large(length: usize) -> Self {
        Self::Damage(format!(
            "a record claims {length} bytes, and the limit is 16 MiB"
        ))
    }
}
