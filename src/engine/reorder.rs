//! Puts a query's jobs back in order after the parallel stage, and lets one worker at a time into the ordered one.

use std::collections::BTreeMap;

/// Jobs that are through the parallel stage, and wait for the ordered one.
pub struct ReorderBuffer<J> {
    /// By sequence number.
    jobs: BTreeMap<u64, J>,
    /// The job that the ordered stage takes next.
    next_sequence: u64,
    /// Whether a worker is in the ordered stage.
    is_in_use: bool,
}

impl<J> ReorderBuffer<J> {
    pub fn new() -> Self {
        Self {
            jobs: BTreeMap::new(),
            next_sequence: 0,
            is_in_use: false,
        }
    }

    pub fn insert(&mut self, sequence: u64, job: J) {
        self.jobs.insert(sequence, job);
    }

    /// Takes the next job. `None` if it is not ready, or a worker has entered and not yet left.
    pub fn enter(&mut self) -> Option<J> {
        if self.is_in_use {
            return None;
        }
        let job = self.jobs.remove(&self.next_sequence)?;
        self.is_in_use = true;
        self.next_sequence += 1;
        Some(job)
    }

    pub fn leave(&mut self) {
        self.is_in_use = false;
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn jobs_mut(&mut self) -> impl Iterator<Item = &mut J> {
        self.jobs.values_mut()
    }
}
