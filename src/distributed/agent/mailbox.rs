//! The queue in which frames wait for the thread of one lead or member. Delivery never blocks.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

/// Past this many frames in a mailbox, more are dropped, and their senders repeat them.
const MAX_FRAMES: usize = 4_096;

enum Mail {
    Frame(Vec<u8>),
    /// Only ends the reader's wait.
    Wake,
}

/// The receiving end.
pub struct Mailbox {
    sender: MailSender,
    receiver: Receiver<Mail>,
}

/// The sending end. What is sent after the mailbox is dropped is discarded.
#[derive(Clone)]
pub struct MailSender(Sender<Mail>);

impl Mailbox {
    pub fn new() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(MAX_FRAMES);
        Self {
            sender: MailSender(sender),
            receiver,
        }
    }

    pub fn sender(&self) -> MailSender {
        self.sender.clone()
    }

    /// Waits up to `timeout` for a frame or a wake-up, and returns the frames that are there by then.
    pub fn receive(&self, timeout: Duration) -> Vec<Vec<u8>> {
        let mut frames = Vec::new();
        let Ok(first) = self.receiver.recv_timeout(timeout) else {
            return frames;
        };
        // Later frames are left for the next call, so that a fast sender can't keep the reader here.
        let rest = self.receiver.try_iter().take(self.receiver.len());
        for mail in std::iter::once(first).chain(rest) {
            if let Mail::Frame(frame) = mail {
                frames.push(frame);
            }
        }
        frames
    }
}

impl MailSender {
    /// Adds a frame, or drops it if the mailbox is full.
    pub fn deliver(&self, frame: Vec<u8>) {
        self.0.try_send(Mail::Frame(frame)).ok();
    }

    /// Ends the reader's present or next wait.
    pub fn wake(&self) {
        if self.0.is_empty() {
            self.0.try_send(Mail::Wake).ok();
        }
    }
}
