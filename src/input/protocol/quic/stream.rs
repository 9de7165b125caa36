//! Puts the bytes of one end's CRYPTO frames in order.
//!
//! Frames may come in any order and may overlap. The first copy of each byte is kept.

use std::ops::Range;

use crate::input::protocol::tls::MAX_HELLO_BYTES;

/// The most runs of bytes with gaps between them. Clients that shuffle their frames on purpose make a few dozen.
const MAX_RANGES: usize = 128;

#[derive(Debug, Default)]
pub struct CryptoStream {
    /// The stream from its start, with zeros where nothing has come. At most [`MAX_HELLO_BYTES`].
    bytes: Vec<u8>,
    /// The parts of `bytes` that have come, in order. No two touch.
    ranges: Vec<Range<usize>>,
    /// Whether a frame was dropped because it would have made too many ranges.
    has_dropped_frames: bool,
}

impl CryptoStream {
    /// Takes a frame's bytes, without any that lie past the longest hello.
    pub fn insert(&mut self, offset: u64, frame: &[u8]) {
        if offset >= MAX_HELLO_BYTES as u64 || frame.is_empty() {
            return;
        }
        let start = offset as usize;
        let end = (start + frame.len()).min(MAX_HELLO_BYTES);

        // The ranges from `first` up to `last` touch or overlap the frame.
        let first = self.ranges.partition_point(|range| range.end < start);
        let last = self.ranges.partition_point(|range| range.start <= end);
        // The stream's start is always taken, since without it there is no row.
        if first == last && self.ranges.len() >= MAX_RANGES && start > 0 {
            self.has_dropped_frames = true;
            return;
        }

        if end > self.bytes.len() {
            // Powers of two keep the capacity within the limit, which is one too.
            self.bytes
                .reserve_exact(end.next_power_of_two() - self.bytes.len());
            self.bytes.resize(end, 0);
        }

        // Copy only into the gaps between those ranges, and then replace them with one.
        let mut merged = start..end;
        let mut position = start;
        for range in &self.ranges[first..last] {
            if position < range.start {
                self.bytes[position..range.start]
                    .copy_from_slice(&frame[position - start..range.start - start]);
            }
            position = range.end;
            merged = merged.start.min(range.start)..merged.end.max(range.end);
        }
        if position < end {
            self.bytes[position..end].copy_from_slice(&frame[position - start..end - start]);
        }
        self.ranges.splice(first..last, [merged]);
    }

    /// The bytes before the first gap.
    pub fn prefix(&self) -> &[u8] {
        match self.ranges.first() {
            Some(range) if range.start == 0 => &self.bytes[..range.end],
            _ => &[],
        }
    }

    pub fn has_dropped_frames(&self) -> bool {
        self.has_dropped_frames
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.ranges.capacity() * size_of::<Range<usize>>()
    }
}
