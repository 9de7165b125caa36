//! Puts IP fragments together, for IPv4 and IPv6.
//!
//! Where fragments overlap, the bytes that came first win, as they do for TCP segments.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::column::time::SECOND_NS;
use crate::input::packet::{Fragment, FragmentKey};

/// Fragments wait this long for the rest, as they do in Linux.
const TIMEOUT_NS: i64 = 30 * SECOND_NS;

/// No IP packet has more data.
const MAX_PACKET_BYTES: usize = 65_535;

/// That much needs 118 fragments at IPv4's least reassembly size of 576 bytes.
const MAX_FRAGMENTS: usize = 128;

/// What a packet that is being put together takes, beside its fragments.
const OVERHEAD_BYTES: usize = 512;

/// A packet that has been put together.
pub struct Datagram {
    /// From its IP header on, as far as it was captured.
    pub bytes: Vec<u8>,
    /// Its length with nothing cut.
    pub ip_len: u32,
    /// How many frames it came in, and their bytes on the wire.
    pub frames: u32,
    pub wire_len: u32,
}

pub struct Defragmenter {
    partial: HashMap<FragmentKey, PartialPacket>,
    /// Their keys, by their numbers, and so with the oldest first.
    by_age: BTreeMap<u64, FragmentKey>,
    next_number: u64,
    held_bytes: usize,
    /// Beyond this the oldest are given up.
    max_bytes: usize,
    /// The fragments that have been given up since this was last taken.
    pub dropped: u64,
}

#[derive(Default)]
struct PartialPacket {
    number: u64,
    /// The clock time of its first fragment.
    since: i64,
    /// In order of arrival.
    pieces: Vec<Piece>,
    /// The IP header of the whole, once the first fragment has come.
    header: Option<Vec<u8>>,
    /// The length of all its data, once the last fragment has come.
    data_len: Option<usize>,
    /// The frames that it has come in, and their bytes on the wire.
    frames: u32,
    wire_len: u32,
    held_bytes: usize,
}

struct Piece {
    offset: usize,
    /// Its length on the wire.
    len: usize,
    captured: Box<[u8]>,
}

impl Defragmenter {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            partial: HashMap::new(),
            by_age: BTreeMap::new(),
            next_number: 0,
            held_bytes: 0,
            max_bytes,
            dropped: 0,
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Takes a fragment that came in so many frames, and returns the whole packet if that completes it.
    pub fn take(
        &mut self,
        fragment: Fragment<'_>,
        frames: u32,
        wire_len: u32,
        clock: i64,
    ) -> Option<Datagram> {
        self.expire(clock);
        if fragment.offset + fragment.len > MAX_PACKET_BYTES {
            self.dropped += 1;
            return None;
        }
        let key = fragment.key;
        let packet = self.partial.entry(key).or_insert_with(|| {
            self.next_number += 1;
            self.by_age.insert(self.next_number, key);
            PartialPacket {
                number: self.next_number,
                since: clock,
                ..PartialPacket::default()
            }
        });
        self.held_bytes -= packet.held_bytes;
        packet.add(fragment, frames, wire_len);
        self.held_bytes += packet.held_bytes;

        let datagram = packet.assemble();
        if datagram.is_some() {
            self.remove(key);
        } else if packet.pieces.len() >= MAX_FRAGMENTS {
            self.give_up(key);
        }
        while self.held_bytes > self.max_bytes
            && let Some((_, &oldest)) = self.by_age.first_key_value()
        {
            self.give_up(oldest);
        }
        datagram
    }

    /// Gives up the packets that have waited too long by `clock`.
    pub fn expire(&mut self, clock: i64) {
        while let Some((_, &oldest)) = self.by_age.first_key_value()
            && self.partial[&oldest].since.saturating_add(TIMEOUT_NS) <= clock
        {
            self.give_up(oldest);
        }
    }

    fn give_up(&mut self, key: FragmentKey) {
        self.dropped += self.remove(key).pieces.len() as u64;
    }

    fn remove(&mut self, key: FragmentKey) -> PartialPacket {
        let packet = self.partial.remove(&key).expect("it is being put together");
        self.by_age.remove(&packet.number);
        self.held_bytes -= packet.held_bytes;
        packet
    }
}

impl PartialPacket {
    fn add(&mut self, fragment: Fragment<'_>, frames: u32, wire_len: u32) {
        if self.pieces.is_empty() {
            self.held_bytes = OVERHEAD_BYTES;
        }
        if fragment.offset == 0 && self.header.is_none() {
            // The length is not known yet. One that is too great is written as 0, which stands for the wire length.
            self.header = Some(fragment.whole_header(usize::MAX));
        }
        if fragment.is_last {
            self.data_len.get_or_insert(fragment.offset + fragment.len);
        }
        self.frames += frames;
        self.wire_len = self.wire_len.saturating_add(wire_len);
        self.held_bytes += 2 * size_of::<Piece>() + fragment.data.len();
        self.pieces.push(Piece {
            offset: fragment.offset,
            len: fragment.len,
            captured: fragment.data.into(),
        });
    }

    /// The whole packet, if no fragment is missing.
    fn assemble(&self) -> Option<Datagram> {
        let header = self.header.as_ref()?;
        let data_len = self.data_len?;
        if self.covered_len(|piece| piece.len) < data_len {
            return None;
        }
        let captured_len = self.covered_len(|piece| piece.captured.len()).min(data_len);
        let mut bytes = header.clone();
        bytes.resize(header.len() + captured_len, 0);
        let data = &mut bytes[header.len()..];
        // The first to come is written last.
        for piece in self.pieces.iter().rev() {
            if let Some(place) = data.get_mut(piece.offset..) {
                let len = piece.captured.len().min(place.len());
                place[..len].copy_from_slice(&piece.captured[..len]);
            }
        }
        Some(Datagram {
            bytes,
            ip_len: (header.len() + data_len) as u32,
            frames: self.frames,
            wire_len: self.wire_len,
        })
    }

    /// How far the pieces reach from the start with no hole, if each has the length that `len_of` gives.
    fn covered_len(&self, len_of: impl Fn(&Piece) -> usize) -> usize {
        let mut pieces: Vec<&Piece> = self.pieces.iter().collect();
        pieces.sort_unstable_by_key(|piece| piece.offset);
        let mut covered = 0;
        for piece in pieces {
            if piece.offset > covered {
                break;
            }
            covered = covered.max(piece.offset + len_of(piece));
        }
        covered
    }
}
