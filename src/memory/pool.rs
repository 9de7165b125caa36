//! The pool's totals, and the choice of which query fails when they reach the ceiling.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use parking_lot::Mutex;

use super::huge_pages;
use super::resident::ResidentCheck;
use crate::error::{Error, Result};

/// Overhead and batches may take this much on top of the ceiling. So the smallest ceiling still lets a trace be read.
const INPUT_ALLOWANCE_BYTES: usize = 16 << 20;

/// Batches may take half of the allowance, and one part in this many of the memory that is otherwise free.
const BATCH_PARTS: usize = 4;

/// How long a failed query's memory is waited for. It is normally freed at once, but its worker may be blocked on
/// a write.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);
const RELEASE_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The memory of one run.
pub struct Pool {
    ceiling_bytes: usize,
    query_bytes: AtomicUsize,
    overhead_bytes: AtomicUsize,
    batch_bytes: AtomicUsize,
    /// Locked only to add a query, and when a request doesn't fit.
    queries: Mutex<Vec<Weak<QueryUsage>>>,
    resident: ResidentCheck,
}

/// Whose bytes a charge is.
#[derive(Clone)]
pub(super) enum Owner {
    Query(Arc<QueryUsage>),
    Overhead,
    Batches,
}

/// What the pool knows of one query.
#[derive(Default)]
pub(super) struct QueryUsage {
    bytes: AtomicUsize,
    /// Set when the pool has chosen this query to fail. All its later requests are refused.
    pub eviction: OnceLock<Eviction>,
    /// Frees the query's state, if it is evicted by a request that is not its own.
    pub on_eviction: OnceLock<Box<dyn Fn(Error) + Send + Sync>>,
}

pub(super) struct Eviction {
    pub error: Error,
    at: Instant,
}

/// What to do about a request that doesn't fit.
enum Remedy {
    Refuse(Error),
    /// Fail this other query.
    Evict(Arc<QueryUsage>, Error),
    /// It will fit once the queries that have failed are freed.
    Wait,
    /// As `Wait`, but they have taken too long, so the request is granted now.
    Overdraw,
}

impl Pool {
    pub fn new(ceiling_bytes: u64) -> Arc<Self> {
        Arc::new(Self {
            // Sums of a few such sizes must not overflow.
            ceiling_bytes: ceiling_bytes.min(usize::MAX as u64 / 4) as usize,
            query_bytes: AtomicUsize::new(0),
            overhead_bytes: AtomicUsize::new(0),
            batch_bytes: AtomicUsize::new(0),
            queries: Mutex::default(),
            resident: ResidentCheck::default(),
        })
    }

    /// A pool that refuses nothing.
    pub fn unlimited() -> Arc<Self> {
        Self::new(u64::MAX)
    }

    /// Keeps the process's peak near what the queries hold, at the price of pauses that a timed run can't afford.
    pub fn return_outgrown_pages(&self) {
        self.resident.follow_growth();
    }

    /// The bytes that count against the ceiling.
    pub fn used_bytes(&self) -> usize {
        self.query_bytes.load(Relaxed) + self.counted_input_bytes(0)
    }

    /// What all queries hold.
    pub fn query_bytes(&self) -> usize {
        self.query_bytes.load(Relaxed)
    }

    pub(super) fn held_by(&self, owner: &Owner) -> usize {
        match owner {
            Owner::Query(query) => query.bytes.load(Relaxed),
            Owner::Overhead | Owner::Batches => self.total_of(owner).load(Relaxed),
        }
    }

    pub fn part_of_ceiling(&self, bytes: usize) -> f64 {
        bytes as f64 / self.ceiling_bytes as f64
    }

    /// Whether over half of the ceiling is in use. Memory that only buys speed should then not be taken.
    pub fn is_tight(&self) -> bool {
        self.used_bytes() > self.ceiling_bytes / 2
    }

    /// The most that batches should hold now.
    pub fn batch_budget_bytes(&self) -> usize {
        let taken_bytes = self.query_bytes.load(Relaxed) + self.overhead_bytes.load(Relaxed);
        INPUT_ALLOWANCE_BYTES / 2 + self.ceiling_bytes.saturating_sub(taken_bytes) / BATCH_PARTS
    }

    /// Whether batches have used up their budget, so that no more should be read or buffered than is needed to go on.
    /// They have none while the pool is overdrawn.
    pub fn is_short_for_batches(&self) -> bool {
        self.batch_bytes.load(Relaxed) > self.batch_budget_bytes()
            || self.query_bytes.load(Relaxed) > self.ceiling_bytes
    }

    fn counted_input_bytes(&self, more_bytes: usize) -> usize {
        let input_bytes = self.overhead_bytes.load(Relaxed) + self.batch_bytes.load(Relaxed);
        input_bytes
            .saturating_add(more_bytes)
            .saturating_sub(INPUT_ALLOWANCE_BYTES)
    }

    pub(super) fn add_query(&self) -> Arc<QueryUsage> {
        let usage = Arc::new(QueryUsage::default());
        let mut queries = self.queries.lock();
        queries.retain(|known| known.strong_count() > 0);
        queries.push(Arc::downgrade(&usage));
        usage
    }

    fn total_of(&self, owner: &Owner) -> &AtomicUsize {
        match owner {
            Owner::Query(_) => &self.query_bytes,
            Owner::Overhead => &self.overhead_bytes,
            Owner::Batches => &self.batch_bytes,
        }
    }

    /// Adds a charge, whether or not it fits.
    pub(super) fn charge(&self, owner: &Owner, bytes: usize) {
        self.total_of(owner).fetch_add(bytes, Relaxed);
        if let Owner::Query(query) = owner {
            query.bytes.fetch_add(bytes, Relaxed);
        }
    }

    pub(super) fn release(&self, owner: &Owner, bytes: usize) {
        self.total_of(owner).fetch_sub(bytes, Relaxed);
        if let Owner::Query(query) = owner {
            query.bytes.fetch_sub(bytes, Relaxed);
        }
    }

    /// Adds a charge if it fits, or if it can be made to fit by failing other queries.
    pub(super) fn try_charge(&self, owner: &Owner, bytes: usize) -> Result<()> {
        loop {
            if let Owner::Query(query) = owner
                && let Some(eviction) = query.eviction.get()
            {
                return Err(eviction.error.clone());
            }
            if self.charge_if_it_fits(owner, bytes) {
                self.resident
                    .before_growth(bytes, self.ceiling_bytes + INPUT_ALLOWANCE_BYTES);
                self.resident.after_growth(self.query_bytes());
                huge_pages::after_growth(self.query_bytes());
                return Ok(());
            }
            match self.choose_remedy(owner, bytes) {
                Remedy::Refuse(error) => return Err(error),
                Remedy::Evict(query, error) => {
                    if let Some(on_eviction) = query.on_eviction.get() {
                        on_eviction(error);
                    }
                }
                Remedy::Wait => std::thread::sleep(RELEASE_POLL_INTERVAL),
                Remedy::Overdraw => {
                    self.charge(owner, bytes);
                    return Ok(());
                }
            }
        }
    }

    fn charge_if_it_fits(&self, owner: &Owner, bytes: usize) -> bool {
        let Owner::Query(query) = owner else {
            let fits = self.used_bytes_after(owner, bytes) <= self.ceiling_bytes;
            if fits {
                self.charge(owner, bytes);
            }
            return fits;
        };
        // One atomic step, so that two large requests can't both be given the same room.
        let room_bytes = self
            .ceiling_bytes
            .saturating_sub(self.counted_input_bytes(0));
        let add = |held: usize| held.checked_add(bytes).filter(|&sum| sum <= room_bytes);
        let fits = self.query_bytes.fetch_update(Relaxed, Relaxed, add).is_ok();
        if fits {
            query.bytes.fetch_add(bytes, Relaxed);
        }
        fits
    }

    fn used_bytes_after(&self, owner: &Owner, bytes: usize) -> usize {
        match owner {
            Owner::Query(_) => self.used_bytes().saturating_add(bytes),
            Owner::Overhead | Owner::Batches => self
                .query_bytes
                .load(Relaxed)
                .saturating_add(self.counted_input_bytes(bytes)),
        }
    }

    /// The request that meets the ceiling is often a small query's, so the one that fails is chosen by size.
    fn choose_remedy(&self, owner: &Owner, bytes: usize) -> Remedy {
        let known_queries = self.queries.lock();
        let mut evicted_bytes = 0;
        let mut is_release_overdue = false;
        let mut largest: Option<Arc<QueryUsage>> = None;
        for query in known_queries.iter().filter_map(Weak::upgrade) {
            let held_bytes = query.bytes.load(Relaxed);
            if let Some(eviction) = query.eviction.get() {
                evicted_bytes += held_bytes;
                is_release_overdue |= held_bytes > 0 && eviction.at.elapsed() > RELEASE_TIMEOUT;
            } else if largest
                .as_ref()
                .is_none_or(|largest| held_bytes > largest.bytes.load(Relaxed))
            {
                largest = Some(query);
            }
        }
        if self
            .used_bytes_after(owner, bytes)
            .saturating_sub(evicted_bytes)
            <= self.ceiling_bytes
        {
            return if is_release_overdue {
                Remedy::Overdraw
            } else {
                Remedy::Wait
            };
        }

        // A query is evicted for one that would hold less. Any query is evicted for the inputs, which all need.
        let (needed_bytes, evict_above_bytes) = match owner {
            Owner::Query(query) => {
                let needed_bytes = query.bytes.load(Relaxed).saturating_add(bytes);
                (needed_bytes, needed_bytes)
            }
            Owner::Overhead | Owner::Batches => {
                let needed_bytes = self.total_of(owner).load(Relaxed).saturating_add(bytes);
                let fits_alone = self.counted_input_bytes(bytes) <= self.ceiling_bytes;
                (needed_bytes, if fits_alone { 0 } else { usize::MAX })
            }
        };
        if let Some(query) = largest
            && let largest_bytes = query.bytes.load(Relaxed)
            && largest_bytes > evict_above_bytes
        {
            let error = self.evict(&query, largest_bytes);
            return Remedy::Evict(query, error);
        }
        match owner {
            Owner::Query(query) => Remedy::Refuse(self.evict(query, needed_bytes)),
            Owner::Overhead | Owner::Batches => Remedy::Refuse(Error::failure(format!(
                "reading the inputs takes {}, which doesn't fit under the ceiling of {}; \
                 raise --max-memory, or decompress or merge the files first",
                ByteSize(needed_bytes as u64),
                ByteSize(self.ceiling_bytes as u64),
            ))),
        }
    }

    /// Marks a query as failed, and returns the reason.
    fn evict(&self, query: &QueryUsage, needed_bytes: usize) -> Error {
        let error = Error::failure(format!(
            "it needs {} of memory, and the run would pass its ceiling of {}; \
             raise --max-memory, or use shorter windows, fewer keys, less --lateness or a --state-ttl",
            ByteSize(needed_bytes as u64),
            ByteSize(self.ceiling_bytes as u64),
        ));
        let eviction = query.eviction.get_or_init(|| Eviction {
            error,
            at: Instant::now(),
        });
        eviction.error.clone()
    }
}
