//! Messages between two parties, once each and in order. Zenoh may drop a frame without a word, so every byte is
//! numbered, and kept until it is acknowledged. It takes the time as an argument, and does no input or output.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

const FRAME_BYTES: usize = 60_000;

/// The most that is sent and not yet acknowledged.
const WINDOW_BYTES: usize = 2 << 20;

pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// How long an acknowledgement is waited for at first, and at most.
const PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(8)];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// How many bytes the sender has received.
    ack: u64,
    /// The number of the first of `bytes`.
    offset: u64,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Link {
    /// Each message after its length, from the first byte that is not acknowledged.
    outgoing: VecDeque<u8>,
    acked: u64,
    in_flight: usize,
    /// When the wait for an acknowledgement began, and how often it has been in vain.
    waiting: Option<(Instant, u32)>,
    incoming: VecDeque<u8>,
    received: u64,
    owes_ack: bool,
}

impl Link {
    pub fn send(&mut self, message: &[u8]) {
        self.outgoing.extend((message.len() as u32).to_le_bytes());
        self.outgoing.extend(message);
    }

    pub fn is_backed_up(&self) -> bool {
        self.outgoing.len() > WINDOW_BYTES
    }

    pub fn is_idle(&self) -> bool {
        self.outgoing.is_empty()
    }

    /// The next frame that is due.
    pub fn frame(&mut self, now: Instant) -> Option<Frame> {
        let is_overdue = |(since, tries): &(Instant, u32)| {
            now - *since > (PATIENCE[0] * (1 << tries.min(&8))).min(PATIENCE[1])
        };
        if let Some((_, tries)) = self.waiting.filter(is_overdue) {
            (self.in_flight, self.waiting) = (0, Some((now, tries + 1)));
        }
        let from = self.in_flight;
        self.in_flight = self
            .outgoing
            .len()
            .min(WINDOW_BYTES)
            .min(from + FRAME_BYTES);
        if self.in_flight > from {
            self.waiting.get_or_insert((now, 0));
        }
        (std::mem::take(&mut self.owes_ack) || self.in_flight > from).then(|| Frame {
            ack: self.received,
            offset: self.acked + from as u64,
            bytes: self.outgoing.range(from..self.in_flight).copied().collect(),
        })
    }

    /// Takes a frame, and returns the messages that it completes; `None` if it is malformed.
    pub fn receive(&mut self, frame: &Frame, now: Instant) -> Option<Vec<Vec<u8>>> {
        let newly_acked = usize::try_from(frame.ack.saturating_sub(self.acked))
            .ok()
            .filter(|&bytes| bytes <= self.outgoing.len())?;
        if newly_acked > 0 {
            self.outgoing.drain(..newly_acked);
            (self.acked, self.in_flight) = (frame.ack, self.in_flight.saturating_sub(newly_acked));
            self.waiting = (self.in_flight > 0).then_some((now, 0));
        }
        self.owes_ack |= !frame.bytes.is_empty();
        let known = self.received.checked_sub(frame.offset);
        let fresh = known
            .and_then(|known| frame.bytes.get(known as usize..))
            .unwrap_or_default();
        self.incoming.extend(fresh);
        self.received += fresh.len() as u64;

        let mut messages = Vec::new();
        while self.incoming.len() >= 4 {
            let length = u32::from_le_bytes(std::array::from_fn(|at| self.incoming[at])) as usize;
            if length > MAX_MESSAGE_BYTES {
                return None;
            } else if self.incoming.len() < 4 + length {
                break;
            }
            messages.push(self.incoming.drain(..4 + length).skip(4).collect());
        }
        Some(messages)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn messages_come_once_and_in_order_though_frames_are_lost_and_doubled() {
        let mut dice = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let sent = Vec::from_iter((0..40).map(|at| vec![at; dice.random_range(0..40_000)]));
        let (mut sender, mut receiver, mut got, mut now) =
            (Link::default(), Link::default(), Vec::new(), Instant::now());
        sent.iter().for_each(|message| sender.send(message));
        for _ in 0..1_000 {
            now += Duration::from_secs(1);
            while let Some(frame) = sender.frame(now) {
                (0..dice.random_range(0..3))
                    .for_each(|_| got.extend(receiver.receive(&frame, now).unwrap()));
            }
            if let Some(ack) = receiver.frame(now).filter(|_| dice.random()) {
                sender.receive(&ack, now).unwrap();
            }
        }
        assert!(got == sent && sender.is_idle());
    }

    #[test]
    fn an_acknowledgement_of_nothing_and_a_huge_length_are_malformed() {
        for (ack, bytes) in [(1, Vec::new()), (0, vec![0xff; 4])] {
            assert_eq!(
                Link::default().receive(
                    &Frame {
                        ack,
                        offset: 0,
                        bytes
                    },
                    Instant::now()
                ),
                None
            );
        }
    }
}
