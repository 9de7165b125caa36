//! Reads the TLS hellos in the QUIC Initial packets that pass between two UDP endpoints.
//!
//! The endpoints may make several connections, in turn or at once, and each gives one
//! [`Hello`](super::record::Hello). A packet belongs to the handshake whose keys decrypt it. Retry and Version
//! Negotiation packets are not needed, because the client's next Initial shows their effect.

mod early;
mod frames;
mod handshake;
mod keys;
mod packet;
mod stream;
#[cfg(any(test, fuzzing))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::mem;

pub use packet::is_initial;

use super::record::{Findings, Moment, Role};
use super::tls::Reader;
use crate::column::time::END;
use early::EarlyPackets;
use handshake::{Handshake, Identity};
use keys::{Keys, Plaintext};
use packet::{Initial, next_initial};

/// The most handshakes that wait at once. One more has the oldest reported as it stands.
const MAX_OPEN_HANDSHAKES: usize = 8;

/// How many reported handshakes are remembered, so that their retransmissions give no second row.
const MAX_REPORTED_HANDSHAKES: usize = 8;

/// The most Initials read from one datagram, since each may cost a trial of every key. Senders put one or two in it.
const MAX_INITIALS_IN_DATAGRAM: usize = 8;

/// The QUIC handshakes between two endpoints.
#[derive(Debug, Default)]
pub struct Quic {
    /// Which end sent the first client Initial that decrypted.
    client_is_first_end: Option<bool>,
    /// The handshakes not yet reported, oldest first.
    open: Vec<Handshake>,
    /// The latest handshakes that gave a row, oldest first.
    reported: Vec<Identity>,
    /// The packets that wait for their keys.
    early_packets: EarlyPackets,
    /// The first name that a client gave.
    server_name: Option<String>,
}

impl Quic {
    /// Takes the payload of a UDP datagram. `from_first_end` only tells the two ends apart.
    pub fn take_datagram(
        &mut self,
        from_first_end: bool,
        datagram: &[u8],
        moment: Moment,
        findings: &mut Findings,
    ) {
        // A late packet must give the same rows whether or not the caller has yet seen a deadline pass.
        if self.deadline() != END {
            self.expire(moment.clock, findings);
        }

        let mut reader = Reader::new(datagram);
        let mut initials = 0;
        while let Some(packet) = next_initial(&mut reader) {
            if initials == MAX_INITIALS_IN_DATAGRAM {
                findings.over_limit += 1;
                break;
            }
            initials += 1;
            self.take_initial(from_first_end, &packet, moment, findings);
        }
    }

    /// Which end is the client. It is known once a client's Initial decrypts, which also proves that this is QUIC.
    pub fn client_is_first_end(&self) -> Option<bool> {
        self.client_is_first_end
    }

    /// The earliest clock time at which [`Self::expire`] has something to do. [`END`] if nothing waits.
    pub fn deadline(&self) -> i64 {
        let mut deadline = self.early_packets.deadline();
        for handshake in &self.open {
            deadline = deadline.min(handshake.deadline);
        }
        deadline
    }

    /// Gives up whatever has a deadline of `clock` or earlier. With [`END`] that is everything.
    pub fn expire(&mut self, clock: i64, findings: &mut Findings) {
        while let Some(index) = self
            .open
            .iter()
            .position(|handshake| handshake.deadline <= clock)
        {
            self.report(index, findings);
        }
        self.early_packets.expire(clock);
    }

    /// The server's name as a client first gave it.
    pub fn server_name(&self) -> Option<&str> {
        self.server_name.as_deref()
    }

    /// The bytes that it holds, with its own size.
    pub fn held_bytes(&self) -> usize {
        let mut bytes = size_of::<Self>()
            + self.open.capacity() * size_of::<Handshake>()
            + self.reported.capacity() * size_of::<Identity>()
            + self.early_packets.heap_bytes()
            + self.server_name.as_ref().map_or(0, String::capacity);
        for handshake in &self.open {
            bytes += handshake.heap_bytes();
        }
        bytes
    }

    fn take_initial(
        &mut self,
        from_first_end: bool,
        packet: &Initial,
        moment: Moment,
        findings: &mut Findings,
    ) {
        if self.give_to_known_handshake(from_first_end, packet, moment, findings) {
            return;
        }

        // It begins a handshake if it is a client's, with the keys of its own destination id.
        let keys = Keys::derive(
            packet.version,
            packet.destination_id.as_bytes(),
            Role::Client,
        );
        let Some(plaintext) = keys.decrypt(packet, 0) else {
            self.early_packets
                .hold(from_first_end, packet, moment, findings);
            return;
        };
        self.client_is_first_end.get_or_insert(from_first_end);
        if self.open.len() == MAX_OPEN_HANDSHAKES {
            findings.over_limit += 1;
            self.report(0, findings);
        }
        self.open.reserve_exact(1);
        self.open
            .push(Handshake::new(from_first_end, packet, moment));
        self.take_plaintext(
            self.open.len() - 1,
            Role::Client,
            &plaintext,
            moment,
            findings,
        );

        let mut early_packets = mem::take(&mut self.early_packets);
        early_packets.offer(|from_first_end, packet, moment| {
            self.give_to_known_handshake(from_first_end, packet, moment, findings)
        });
        self.early_packets = early_packets;
    }

    /// Returns whether `packet` is of an open handshake, which then takes it, or of one already reported.
    fn give_to_known_handshake(
        &mut self,
        from_first_end: bool,
        packet: &Initial,
        moment: Moment,
        findings: &mut Findings,
    ) -> bool {
        for index in 0..self.open.len() {
            let from = self.open[index].role_of(from_first_end);
            if let Some(plaintext) = self.open[index].decrypt(from, packet) {
                self.take_plaintext(index, from, &plaintext, moment, findings);
                return true;
            }
        }
        self.reported
            .iter()
            .any(|identity| identity.has_ids_of(from_first_end, packet))
    }

    /// Gives a decrypted packet to the open handshake at `index`, and reports that if it is then complete.
    fn take_plaintext(
        &mut self,
        mut index: usize,
        from: Role,
        plaintext: &Plaintext,
        moment: Moment,
        findings: &mut Findings,
    ) {
        let had_random = self.open[index].identity.random.is_some();
        self.open[index].take_plaintext(from, plaintext, moment, findings);

        // New keys may carry an old handshake. That can be told once the ClientHello's random has come.
        let identity = self.open[index].identity;
        if !had_random && identity.random.is_some() {
            if self
                .reported
                .iter()
                .any(|reported| reported.random == identity.random)
            {
                self.remove_open(index);
                return;
            }
            index = self.join_retried_handshake(index);
        }

        if self.server_name.is_none() {
            self.server_name = self.open[index].server_name().map(str::to_owned);
        }
        if self.open[index].has_both_hellos() {
            self.report(index, findings);
        }
    }

    /// Joins the open handshake at `index` with another that it continues, or that continues it. Returns its new index.
    fn join_retried_handshake(&mut self, index: usize) -> usize {
        for other in 0..self.open.len() {
            let earlier = index.min(other);
            let later = index.max(other);
            if earlier != later
                && self.open[earlier]
                    .identity
                    .is_continued_by(&self.open[later].identity)
            {
                let continuation = self.remove_open(later);
                self.open[earlier].continue_with(continuation);
                return earlier;
            }
        }
        index
    }

    fn remove_open(&mut self, index: usize) -> Handshake {
        let handshake = self.open.remove(index);
        self.open.shrink_to_fit();
        handshake
    }

    /// Ends the open handshake at `index` with what it has.
    fn report(&mut self, index: usize, findings: &mut Findings) {
        let handshake = self.remove_open(index);
        let identity = handshake.identity;
        let Some(row) = handshake.into_row(findings) else {
            return;
        };
        if self.server_name.is_none() {
            self.server_name = row.server_name.clone();
        }
        findings.hellos.push(row);

        if self.reported.len() == MAX_REPORTED_HANDSHAKES {
            self.reported.remove(0);
        }
        self.reported.reserve_exact(1);
        self.reported.push(identity);
    }
}

/// Reads `plaintext` as the frames of a client's Initial and then of a server's, since a fuzzer can't encrypt them.
#[cfg(any(test, fuzzing))]
pub fn fuzz_frames(plaintext: &[u8]) {
    // Version 1, with no ids, no token and no payload.
    const HEADER: [u8; 9] = [0xc0, 0, 0, 0, 1, 0, 0, 0, 0];
    let packet = next_initial(&mut Reader::new(&HEADER)).expect("the header is well formed");
    let moment = Moment { ts: 0, clock: 0 };
    let plaintext = Plaintext {
        number: 0,
        frames: plaintext.to_vec(),
    };

    let mut findings = Findings::default();
    let mut handshake = Handshake::new(true, &packet, moment);
    handshake.take_plaintext(Role::Client, &plaintext, moment, &mut findings);
    handshake.take_plaintext(Role::Server, &plaintext, moment, &mut findings);
    handshake.into_row(&mut findings);
}
