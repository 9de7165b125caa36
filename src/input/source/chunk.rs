//! Consecutive packets of one input, framed but not decoded.

use super::text::Lines;
use crate::column::time::END;

/// In place of a time that is missing or beyond 64-bit nanoseconds. Being the greatest, it is never a least time.
pub const UNTIMED: i64 = END;

#[derive(Default)]
pub struct Chunk {
    pub times: Vec<i64>,
    pub body: Body,
    pub faults: Vec<Fault>,
    /// How many lines of text it covers, blank ones too.
    pub lines: u64,
}

pub enum Body {
    Frames {
        bytes: Vec<u8>,
        records: Vec<Record>,
    },
    Lines(Box<Lines>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Frames {
            bytes: Vec::new(),
            records: Vec::new(),
        }
    }
}

impl Body {
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Frames { bytes, records } => {
                bytes.capacity() + records.capacity() * size_of::<Record>()
            }
            Self::Lines(lines) => lines.heap_bytes(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Record {
    /// Where the frame lies in the chunk's bytes.
    pub start: u32,
    pub end: u32,
    pub wire_len: u32,
    pub iface: u32,
    pub link: u16,
}

/// Something wrong with the input, to be told once the packets before it have been read.
pub struct Fault {
    /// How many of the chunk's packets come before it.
    pub row: u64,
    /// Its line, counted from the chunk's start.
    pub line: Option<u64>,
    pub message: String,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FaultKind {
    Notice,
    /// This many bad lines, from the one named.
    BadLines(u64),
    Damage,
}
