//! Rewrites a plan for a run that can lose packets: where it is sampled, by what unit, and how its estimates are made.
//!
//! Each scan gets one [`Plan::Sample`], above its filters. The rewrite goes down from the root until an operator needs
//! whole keys, as `unit` decides. Everything below that operator is then sampled by those keys (`keys`), and it gives
//! only the rows whose key was in the sample for all the time that they depend on (`reach`). Where no operator needs
//! whole keys, the sample is of packets, or of the values that a DISTINCT counts. An operator that needs whole keys and
//! has none gives no rows for a time that was sampled.
//!
//! Where a sample of packets would do, a stream from the table of connections is sampled by that table, in whole
//! connections. Its scan then has no [`Plan::Sample`].
//!
//! Sampled rows carry their weights up to the next aggregate, whose estimates `estimates` plans.

mod demand;
mod estimates;
mod keys;
mod reach;
mod rewrite;
mod unit;

pub use rewrite::SampledPlan;
