//! Frames that a program pushes. They are handed over as a pcap stream, so they take the way of any other pipe.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::Input;
use super::bytes::PATIENCE;
use super::capture::{MAX_RECORD_BYTES, write_header, write_record};
use crate::error::{Error, Result};

/// A push waits while this much is unread.
const MAX_WAITING_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Queue {
    bytes: Mutex<Waiting>,
    change: Condvar,
}

#[derive(Default)]
struct Waiting {
    bytes: Vec<u8>,
    is_closed: bool,
}

pub struct Pusher(Arc<Queue>);

/// The reading end, with what it last took from the queue.
struct Taker(Arc<Queue>, io::Cursor<Vec<u8>>);

impl Pusher {
    pub fn new(link: u16) -> (Self, Input) {
        let (queue, mut header) = (Arc::<Queue>::default(), Vec::new());
        write_header(&mut header, link).expect("a vector takes any write");
        (
            Self(queue.clone()),
            Input::stream("the pushed frames", Taker(queue, io::Cursor::new(header))),
        )
    }

    /// `is_over` says whether the run has ended, after which nothing would make room.
    pub fn push(
        &self,
        time_ns: i64,
        frame: &[u8],
        wire_len: u32,
        is_over: impl Fn() -> bool,
    ) -> Result<()> {
        if frame.len() > MAX_RECORD_BYTES || wire_len == 0 || frame.len() > wire_len as usize {
            return Err(Error::usage(format!(
                "a frame of {} bytes can't have had {wire_len} on the wire; it must have had at least as many, and the limit is 16 MiB",
                frame.len()
            )));
        }
        let mut waiting = self.0.bytes.lock();
        loop {
            let is_full = waiting.bytes.len() >= MAX_WAITING_BYTES;
            if waiting.is_closed || ((is_full || waiting.bytes.is_empty()) && is_over()) {
                return Err(Error::failure(
                    "the engine has stopped, and takes no more frames",
                ));
            } else if !is_full {
                break;
            }
            self.0.change.wait_for(&mut waiting, PATIENCE);
        }
        self.0.change.notify_all();
        write_record(&mut waiting.bytes, time_ns, wire_len as usize, frame)
            .map_err(|error| Error::usage(error.to_string()))
    }

    /// Ends the input, after what has been pushed.
    pub fn close(&self) {
        self.0.bytes.lock().is_closed = true;
        self.0.change.notify_all();
    }
}

impl Read for Taker {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Self(queue, taken) = self;
        if taken.position() == taken.get_ref().len() as u64 {
            let mut waiting = queue.bytes.lock();
            queue.change.wait_while(&mut waiting, |waiting| {
                waiting.bytes.is_empty() && !waiting.is_closed
            });
            taken.get_mut().clear();
            taken.set_position(0);
            std::mem::swap(taken.get_mut(), &mut waiting.bytes);
            queue.change.notify_all();
        }
        taken.read(out)
    }
}
