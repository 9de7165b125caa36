//! The threads that help a worker with a query's sessions, its large windows and the printing of its rows. They are
//! rayon's, and start when they are first needed.
//!
//! Only a run at top speed has them. In any other, a query's time decides its share, and theirs would not be counted.
//! It must have memory to spare too, since what they make is held twice until it is put in order.

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::config::{Config, cores};
use crate::query::exec::{Helpers, Task};

/// How many threads may work on one query's ordered stage at once.
pub fn threads(config: &Config) -> u64 {
    if !config.spends_memory_on_speed() {
        return 1;
    }
    let workers = config.held.workers.or(config.start.workers);
    workers.unwrap_or(cores()).min(config.workers_that_fit())
}

pub fn of_stages(config: &Config) -> Option<Helpers> {
    let threads = threads(config) as usize;
    (threads > 1).then_some(Helpers {
        threads,
        seed: config.sample_seed,
        run_all,
    })
}

fn run_all(tasks: Vec<Task<'_>>) {
    tasks.into_par_iter().for_each(|task| task());
}
