//! The other threads that an ordered stage may use for its largest pieces of work.

pub type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// A plan that is given these must not be one that samples.
#[derive(Clone, Copy)]
pub struct Helpers {
    /// How many tasks can run at once.
    pub threads: usize,
    /// For the ranks by which keys are divided among them.
    pub seed: u64,
    /// Runs the tasks, at the same time if it can, and returns when all are done.
    pub run_all: fn(Vec<Task<'_>>),
}
