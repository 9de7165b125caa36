//! A pipe, read and decompressed on a thread of its own so that waiting for it can be cut short.
//!
//! The thread sends blocks of bytes through a bounded queue. The input has ended when the thread has gone without
//! sending an error, so even a panic must be sent as one.

use std::io::{self, ErrorKind, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::codecs::ByteStream;
use super::decompress::decode_pipe;
use crate::error::Error;
use crate::input::source::budget::InputBudget;
use crate::input::source::input::POLL_TIMEOUT;
use crate::memory::Reservation;

const THREAD_NAME: &str = "pipe";

/// The most that is read at once, which is what a pipe holds on Linux.
const MAX_BLOCK_BYTES: usize = 64 << 10;

/// A small queue still has this many blocks, so that the thread can fill one while another is taken.
const MIN_QUEUED_BLOCKS: usize = 2;

/// The blocks outside the queue: the thread's buffer, the copy that it waits to send, and the one being taken.
const UNQUEUED_BLOCKS: usize = 3;

/// An estimate of what a thread touches of its stack and of the allocator's pages.
const THREAD_BYTES: usize = 64 << 10;

/// The receiving end of a pipe's thread.
pub struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    /// The block that was received last.
    block: Vec<u8>,
    /// How much of `block` has been passed on.
    taken_bytes: usize,
    /// Covers the thread and a full queue.
    _memory: Reservation,
}

impl Pipe {
    /// Starts a thread that calls `open`, and then reads to the end or until this is dropped.
    pub fn start(
        open: impl FnOnce() -> io::Result<ByteStream> + Send + 'static,
        budget: &InputBudget,
    ) -> io::Result<Self> {
        let queue_bytes = budget.pipe_queue_bytes();
        let block_bytes = (queue_bytes / MIN_QUEUED_BLOCKS).min(MAX_BLOCK_BYTES);
        let memory = budget
            .overhead
            .try_reserve(THREAD_BYTES + queue_bytes + UNQUEUED_BLOCKS * block_bytes)
            .map_err(io::Error::other)?;

        let (sender, blocks) = crossbeam_channel::bounded(queue_bytes / block_bytes);
        let account = budget.overhead.clone();
        let work = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                send_blocks(decode_pipe(open()?, &account)?, block_bytes, &sender)
            }));
            let error = match outcome {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error,
                Err(panic) => io::Error::other(Error::from_panic(THREAD_NAME, &*panic)),
            };
            // If the receiver has gone, the run no longer needs this input.
            sender.send(Err(error)).ok();
        };
        std::thread::Builder::new()
            .name(THREAD_NAME.into())
            .spawn(work)?;
        Ok(Self {
            blocks,
            block: Vec::new(),
            taken_bytes: 0,
            _memory: memory,
        })
    }

    /// Appends up to `max_bytes` of what is ready, after a short wait if nothing is. Returns how many bytes that was,
    /// or `None` at the end of the input.
    pub fn read_ready(
        &mut self,
        buffer: &mut Vec<u8>,
        max_bytes: usize,
    ) -> io::Result<Option<usize>> {
        let mut read_bytes = 0;
        while read_bytes < max_bytes {
            if self.taken_bytes == self.block.len() {
                let block = if read_bytes == 0 {
                    match self.blocks.recv_timeout(POLL_TIMEOUT) {
                        Ok(block) => block,
                        Err(RecvTimeoutError::Timeout) => break,
                        Err(RecvTimeoutError::Disconnected) => return Ok(None),
                    }
                } else if let Ok(block) = self.blocks.try_recv() {
                    block
                } else {
                    break;
                };
                self.block = block?;
                self.taken_bytes = 0;
            }
            let unread = &self.block[self.taken_bytes..];
            let count = unread.len().min(max_bytes - read_bytes);
            buffer.extend_from_slice(&unread[..count]);
            self.taken_bytes += count;
            read_bytes += count;
        }
        Ok(Some(read_bytes))
    }
}

/// Sends the stream's bytes as they come, until it ends or the receiver has gone.
fn send_blocks(
    mut stream: ByteStream,
    block_bytes: usize,
    sender: &Sender<io::Result<Vec<u8>>>,
) -> io::Result<()> {
    let mut buffer = vec![0; block_bytes];
    loop {
        let count = match stream.read(&mut buffer) {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        if count == 0 || sender.send(Ok(buffer[..count].to_vec())).is_err() {
            return Ok(());
        }
    }
}
