//! The parcels that a tap keeps for one query, and the flow control toward the query's host.
//!
//! A parcel is made, sent, merged by the host, and at last released by the lead. Until it is released, a new host may
//! ask for it again.

use std::collections::VecDeque;

use super::parcel::Parcel;
use crate::distributed::agent::mesh::Participant;
use crate::distributed::agent::message::malformed;
use crate::error::{Error, Result};

/// How much a host may be sent beyond what it has merged. More would keep a long path busier, but take more of the
/// host's memory.
const MAX_IN_FLIGHT_BYTES: u64 = 1 << 20;

/// Past this much that the host has not merged, the tap's input is held back. More would ride out a longer pause at
/// the host, but take more of the tap's memory.
const MAX_UNMERGED_BYTES: u64 = 4 << 20;

/// Where a query's fragment runs.
#[derive(Clone, Copy, PartialEq)]
struct Destination {
    host: Participant,
    epoch: u32,
}

struct KeptParcel {
    /// The size of all the query's earlier parcels, released ones included.
    offset_bytes: u64,
    parcel: Parcel,
}

/// A copy of a parcel, to be sent.
pub struct OutgoingParcel {
    pub host: Participant,
    pub epoch: u32,
    pub bytes: Vec<u8>,
}

/// One query's parcels at one tap.
#[derive(Default)]
pub struct Outbox {
    /// Those that are not released, oldest first.
    parcels: VecDeque<KeptParcel>,
    /// The number of the first of `parcels`.
    first_kept: u64,
    /// The number of the first parcel that the host has not merged.
    first_unmerged: u64,
    /// The number of the first parcel that the host has not been sent. It is never below `first_kept`.
    first_unsent: u64,
    /// The size of all parcels so far.
    total_bytes: u64,
    /// `None` until a host has requested parcels.
    destination: Option<Destination>,
    state: QueryState,
}

/// Whether a query's parcels are still needed.
#[derive(Clone, Copy, Default, PartialEq)]
enum QueryState {
    #[default]
    Running,
    /// It has given its last row, so new parcels are discarded.
    Closed,
    /// It has failed, here or elsewhere, so new parcels are refused.
    Cancelled,
}

impl Outbox {
    /// Adds the next parcel. It fails if the query is cancelled.
    pub fn push(&mut self, parcel: Parcel) -> Result<()> {
        match self.state {
            QueryState::Running => {}
            QueryState::Closed => return Ok(()),
            QueryState::Cancelled => {
                return Err(Error::failure("it has failed in another part of the run"));
            }
        }
        let offset_bytes = self.total_bytes;
        self.total_bytes += parcel.cost_bytes();
        self.parcels.push_back(KeptParcel {
            offset_bytes,
            parcel,
        });
        Ok(())
    }

    /// Records that a host wants the parcels from `next` on. Only the host of the latest epoch is served.
    pub fn request(&mut self, host: Participant, epoch: u32, next: u64) -> Result<()> {
        // A host that wants released parcels is behind the lead's checkpoint, so it has been replaced as well.
        let is_replaced =
            next < self.first_kept || self.destination.is_some_and(|latest| latest.epoch > epoch);
        if !self.is_running() || is_replaced {
            return Ok(());
        }
        if next > self.end() {
            return Err(malformed());
        }
        let destination = Some(Destination { host, epoch });
        if self.destination != destination {
            self.destination = destination;
            self.first_unsent = next;
        }
        self.first_unmerged = next;
        Ok(())
    }

    /// The next parcel that the host has room for. It counts as sent from now on.
    pub fn next_to_send(&mut self) -> Option<OutgoingParcel> {
        let Destination { host, epoch } = self.destination?;
        let kept = self.get(self.first_unsent)?;
        if kept.offset_bytes >= self.offset_bytes(self.first_unmerged) + MAX_IN_FLIGHT_BYTES {
            return None;
        }
        let bytes = kept.parcel.bytes.clone();
        self.first_unsent += 1;
        Some(OutgoingParcel { host, epoch, bytes })
    }

    /// Frees the parcels whose numbers are below `before`.
    pub fn release(&mut self, before: u64) {
        let first_kept = before.clamp(self.first_kept, self.end());
        let released = (first_kept - self.first_kept) as usize;
        self.parcels.drain(..released);
        self.first_kept = first_kept;
        self.first_unsent = self.first_unsent.max(first_kept);
    }

    /// Frees all parcels, and discards those that are still to come.
    pub fn close(&mut self) {
        self.release(self.end());
        self.state = QueryState::Closed;
    }

    /// Frees all parcels, and refuses those that are still to come.
    pub fn cancel(&mut self) {
        self.release(self.end());
        self.state = QueryState::Cancelled;
    }

    /// Whether the query is neither closed nor cancelled.
    pub fn is_running(&self) -> bool {
        self.state == QueryState::Running
    }

    /// Whether the host is so far behind that the input should be held back.
    pub fn is_full(&self) -> bool {
        self.total_bytes - self.offset_bytes(self.first_unmerged) > MAX_UNMERGED_BYTES
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    /// The number that the next parcel will have.
    fn end(&self) -> u64 {
        self.first_kept + self.parcels.len() as u64
    }

    /// The parcel of this number, or the first that is kept if that one is released.
    fn get(&self, number: u64) -> Option<&KeptParcel> {
        let index = number.saturating_sub(self.first_kept);
        self.parcels.get(index as usize)
    }

    fn offset_bytes(&self, number: u64) -> u64 {
        self.get(number)
            .map_or(self.total_bytes, |kept| kept.offset_bytes)
    }
}
