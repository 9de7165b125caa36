//! How a comparison tells its caller how far it has come.

/// Called after each step, with the number of steps in all and the label of the one that has just ended. Simulated
/// steps run in parallel, so it may be called from any thread.
pub type Progress<'a> = &'a (dyn Fn(usize, &str) + Sync);
