//! The threads that help a worker with a query's sessions, and with printing its rows. They are rayon's, and start when
//! they are first needed.
//!
//! Only a run at top speed has them. In any other, a query's time decides its share, and theirs would not be counted.
//! It must have memory to spare too, since what they make is held twice until it is put in order.

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::config::{Config, cores};
use crate::query::exec::{Partitioning, Task};

/// Dividing the rows costs time, and sessions are at most about half of a query's work. So there is one partition for
/// this many workers.
const WORKERS_PER_PARTITION: u64 = 2;

/// With more, a partition's part of a batch would be too small to pay for waking a thread.
const MAX_PARTITIONS: u64 = 8;

/// How many threads may work on one query's ordered stage at once.
pub fn threads(config: &Config) -> u64 {
    if !config.spends_memory_on_speed() {
        return 1;
    }
    let workers = config.held.workers.or(config.start.workers);
    workers.unwrap_or(cores()).min(config.workers_that_fit())
}

pub fn partitioning(config: &Config) -> Option<Partitioning> {
    let partitions = (threads(config) / WORKERS_PER_PARTITION).min(MAX_PARTITIONS);
    (partitions > 1).then_some(Partitioning {
        partitions: partitions as usize,
        seed: config.sample_seed,
        run_all,
    })
}

fn run_all(tasks: Vec<Task<'_>>) {
    tasks.into_par_iter().for_each(|task| task());
}
