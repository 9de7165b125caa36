//! The parts of a plan that only a run which can lose packets has. `sampling` puts them in.
//!
//! Every key has a *rank* from 0 to 1, which is a seeded hash of it. A key is in the sample while its rank is below
//! the query's admitted share. So samples nest: a lower share keeps some of the keys that a higher one kept.

use super::expr::Expr;
use crate::column::Type;

/// What a sample keeps or drops together.
#[derive(Clone, Debug, PartialEq)]
pub struct SampleKey {
    /// The same for a whole run, on all of its machines.
    pub seed: u64,
    /// Rows with equal values have the same rank. With no expressions, each row has a random rank of its own.
    pub exprs: Vec<Expr>,
    /// Whether the rows of the keys that are out of the sample are drawn too, each by itself and at the same share.
    pub adds_packets: bool,
}

/// A function that depends on what the run has lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossFunction {
    /// One over the share at which the present batch was admitted. It has no arguments.
    Weight,
    /// The weight in a sample that adds packets to its keys: 1 where the arguments' key is in it, and otherwise `Weight`.
    WeightBesideKeys(u64),
    /// The rank of the key that the arguments make, with this seed.
    Rank(u64),
    /// Whether the first argument, a share, is above the rank of the key that the others make.
    IsInSample(u64),
    /// A key that is the same for both directions of a connection, with this seed. The arguments are one end's address
    /// and port, and then the other's. It has the rank that the table of connections gives that connection.
    Connection(u64),
    /// Which register of `approx_count_distinct` the argument goes to.
    SketchRegister,
    /// A figure for a span of event time. The arguments are its start and its end, before they are widened.
    Logged(LoggedFigure, Widening),
    /// The arguments are a total of this type, what sampling took from it, and the share that survived unplanned loss.
    Estimate(Type, UnplannedLoss),
    /// Half the width of a 95% interval, in this type. The arguments are the variance, the share that survived, the
    /// lowest admitted share, and what a row that was not seen would add to the total.
    Margin(Type),
}

/// What the loss log can tell of a span of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoggedFigure {
    /// The lowest admitted share. A key whose rank is below it was in the sample throughout.
    LowestShare,
    /// The share of the packets that survived unplanned loss, or NULL if that is unknown.
    Survived,
    /// Whether there is known to have been no unplanned loss. It is NULL if the only loss may lie elsewhere.
    IsIntact,
    /// Whether there was no sampling either.
    IsLossless,
    /// Whether no packet is known to have been dropped. Late packets don't count, since they belong to no window.
    HasNoDrops,
}

/// How much further than a row's own span the packets lie that it depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Widening {
    pub before_ns: i64,
    pub after_ns: i64,
}

/// What unplanned loss does to a total.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnplannedLoss {
    /// It falls in proportion, as a count of packets does.
    Proportional,
    /// It changes by an unknown amount, as a count of keys or of groups does.
    Unknown,
}

/// The two figures from which an estimate and its margin are made. Both are 0 if nothing was sampled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleFigure {
    /// The estimate less the plain total.
    Correction,
    /// The variance of the estimate.
    Variance,
}
