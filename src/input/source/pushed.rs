//! Frames that a program pushes. They are handed over as a pcap stream, so they are read like any other pipe.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::capture::{MAX_RECORD_BYTES, write_header, write_record};
use super::input::{Input, POLL_TIMEOUT};
use crate::error::{Error, Result};

/// A push waits while this much is unread.
const MAX_UNREAD_BYTES: usize = 1 << 20;

/// The writing end.
pub struct Pusher {
    channel: Arc<FrameChannel>,
}

/// The reading end.
struct PushedStream {
    channel: Arc<FrameChannel>,
    /// What it last took from the channel, or at first the file's header.
    taken: Cursor<Vec<u8>>,
}

#[derive(Default)]
struct FrameChannel {
    unread: Mutex<UnreadRecords>,
    /// Signalled when records are added or taken, and when the channel is closed.
    changed: Condvar,
}

#[derive(Default)]
struct UnreadRecords {
    bytes: Vec<u8>,
    is_closed: bool,
}

impl Pusher {
    /// A pusher of frames of this link type, and the input that gives them.
    pub fn new(link: u16) -> (Self, Input) {
        let channel = Arc::new(FrameChannel::default());
        let mut header = Vec::new();
        write_header(&mut header, link).expect("a vector takes any write");
        let stream = PushedStream {
            channel: channel.clone(),
            taken: Cursor::new(header),
        };
        (Self { channel }, Input::stream("the pushed frames", stream))
    }

    /// Adds a frame, and waits if too much is unread. `is_over` says whether the run has ended, after which nothing
    /// would make room.
    pub fn push(
        &self,
        time_ns: i64,
        frame: &[u8],
        wire_len: u32,
        is_over: impl Fn() -> bool,
    ) -> Result<()> {
        if frame.len() > MAX_RECORD_BYTES || wire_len == 0 || frame.len() > wire_len as usize {
            return Err(Error::usage(format!(
                "a frame of {} bytes can't have had {wire_len} on the wire; \
                 it must have had at least as many, and the limit is 16 MiB",
                frame.len()
            )));
        }
        let mut unread = self.channel.unread.lock();
        loop {
            let is_full = unread.bytes.len() >= MAX_UNREAD_BYTES;
            // The run is asked about once for each hand-over and before each wait, not for every frame.
            let should_ask = is_full || unread.bytes.is_empty();
            if unread.is_closed || (should_ask && is_over()) {
                return Err(Error::failure(
                    "the engine has stopped, and takes no more frames",
                ));
            }
            if !is_full {
                break;
            }
            self.channel.changed.wait_for(&mut unread, POLL_TIMEOUT);
        }
        self.channel.changed.notify_all();
        write_record(&mut unread.bytes, time_ns, wire_len as usize, frame)
            .map_err(|error| Error::usage(error.to_string()))
    }

    /// Ends the input, after what has been pushed.
    pub fn close(&self) {
        self.channel.unread.lock().is_closed = true;
        self.channel.changed.notify_all();
    }
}

impl Read for PushedStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.taken.position() == self.taken.get_ref().len() as u64 {
            let mut unread = self.channel.unread.lock();
            while unread.bytes.is_empty() && !unread.is_closed {
                self.channel.changed.wait(&mut unread);
            }
            // The two buffers change places, so that neither is allocated again.
            self.taken.get_mut().clear();
            self.taken.set_position(0);
            std::mem::swap(self.taken.get_mut(), &mut unread.bytes);
            self.channel.changed.notify_all();
        }
        self.taken.read(out)
    }
}
