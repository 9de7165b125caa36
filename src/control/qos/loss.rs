//! Lost packets, by cause.

use serde::{Deserialize, Serialize};

/// Why a query didn't process a packet that it was offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossCause {
    /// It passed the query's filters, and was not in the sample.
    Sampled,
    /// Its buffer was full, memory was short, or there was no time even to filter it.
    Buffer,
    /// The query was suspended, or the whole run ended first.
    Suspended,
    /// A paced reader skipped the packet to catch up, or a tap's parcels were not being read.
    Reader,
    /// The query had failed.
    Failed,
}

/// A count of packets for each [`LossCause`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LostBy {
    pub buffer: u64,
    pub suspended: u64,
    pub reader: u64,
    pub failed: u64,
    pub sampled: u64,
}

impl LostBy {
    pub fn count(&mut self, cause: LossCause, packets: u64) {
        match cause {
            LossCause::Sampled => self.sampled += packets,
            LossCause::Buffer => self.buffer += packets,
            LossCause::Suspended => self.suspended += packets,
            LossCause::Reader => self.reader += packets,
            LossCause::Failed => self.failed += packets,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.buffer += more.buffer;
        self.suspended += more.suspended;
        self.reader += more.reader;
        self.failed += more.failed;
        self.sampled += more.sampled;
    }

    pub fn total(self) -> u64 {
        self.buffer + self.suspended + self.reader + self.failed + self.sampled
    }
}
