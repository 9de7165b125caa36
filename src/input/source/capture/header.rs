//! What captures declare before their first packets. A pcap file that is written from them declares the same.

use parking_lot::Mutex;

use crate::input::packet::ETHERNET;

pub(super) const MICROSECOND_NS: i64 = 1_000;

/// tcpdump's default.
const DEFAULT_SNAP_LEN: u32 = 256 << 10;

/// The fields of a pcap file's header, or their like among a pcapng file's interfaces.
#[derive(Clone, Copy)]
pub struct CaptureHeader {
    /// The link type. The upper half tells only of a frame check sequence.
    pub link_field: u32,
    /// The most bytes that are captured of a frame.
    pub snap_len: u32,
    /// Whether every time is a whole number of microseconds.
    pub has_microseconds: bool,
}

impl CaptureHeader {
    /// A header that suits any packet of this link type.
    pub fn of_link(link: u16) -> Self {
        Self {
            link_field: link.into(),
            snap_len: DEFAULT_SNAP_LEN,
            has_microseconds: false,
        }
    }

    pub fn link(self) -> u16 {
        self.link_field as u16
    }

    /// The unit of a record's fraction of a second.
    pub(super) fn tick_ns(self) -> i64 {
        if self.has_microseconds {
            MICROSECOND_NS
        } else {
            1
        }
    }

    /// Widens `header` to suit this one's packets too. Of two link types the lower is kept, so that the result doesn't
    /// depend on which input is read first.
    pub(super) fn merge_into(self, header: &mut Option<Self>) {
        let other = header.unwrap_or(self);
        *header = Some(Self {
            link_field: self.link_field.min(other.link_field),
            snap_len: self.snap_len.max(other.snap_len),
            has_microseconds: self.has_microseconds && other.has_microseconds,
        });
    }
}

/// The headers of a run's inputs, merged. The readers add to it, and whoever writes packets asks it.
pub struct InputHeaders {
    /// How many inputs the run has.
    inputs: usize,
    /// Whether the run shifts the packets' times, as a loop does, by any number of nanoseconds.
    shifts_times: bool,
    found: Mutex<FoundHeaders>,
}

#[derive(Default)]
struct FoundHeaders {
    merged: Option<CaptureHeader>,
    /// How many inputs have reached their first packet or their end. An interface has no header, and never counts.
    complete_inputs: usize,
}

impl InputHeaders {
    pub fn new(inputs: usize, shifts_times: bool) -> Self {
        Self {
            inputs,
            shifts_times,
            found: Mutex::default(),
        }
    }

    /// Adds what an input has declared before its first packet.
    pub fn add(&self, header: CaptureHeader) {
        header.merge_into(&mut self.found.lock().merged);
    }

    /// Notes that an input has no more to add.
    pub fn complete_input(&self) {
        self.found.lock().complete_inputs += 1;
    }

    /// A header that suits all the inputs. If none has declared a link type, it is Ethernet.
    pub fn merged(&self) -> CaptureHeader {
        let found = self.found.lock();
        let mut header = found.merged.unwrap_or(CaptureHeader::of_link(ETHERNET));
        if found.complete_inputs < self.inputs {
            header.snap_len = header.snap_len.max(DEFAULT_SNAP_LEN);
            header.has_microseconds = false;
        }
        if self.shifts_times {
            header.has_microseconds = false;
        }
        header
    }
}
