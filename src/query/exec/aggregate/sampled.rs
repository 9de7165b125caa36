//! The figures from which the estimate of a total and its margin are made (Horvitz and Thompson, 1952).
//!
//! A row of weight w had a chance of 1/w of being seen. One of weight 1 adds nothing to any of these.

use std::collections::BTreeMap;

use super::function::{Aggregate, Input};
use super::sketch::tree_bytes;
use crate::column::KeyHash;
use crate::column::{Cell, Value, float_to_word, word_to_float};
use crate::error::Result;
use crate::query::plan::SampleFigure;

/// The argument after the weight and the value.
const CLUSTER_ARGUMENT: usize = 2;

#[inline(always)]
fn weight_and_value(input: Input<'_>) -> (f64, f64) {
    (
        word_to_float(input.word()),
        word_to_float(input.second_word()),
    )
}

/// For rows that were each drawn by themselves. The correction also holds for rows that were drawn in clusters.
#[derive(Clone, Copy)]
pub struct WeightedSample(pub SampleFigure);

impl Aggregate for WeightedSample {
    type State = f64;

    #[inline]
    fn add(self, sum: &mut f64, input: Input<'_>) {
        let (weight, value) = weight_and_value(input);
        *sum += match self.0 {
            SampleFigure::Correction => (weight - 1.0) * value,
            SampleFigure::Variance => weight * (weight - 1.0) * value * value,
        };
    }

    fn merge(self, sum: &mut f64, other: &f64) {
        *sum += other;
    }

    fn result<'a>(self, sum: &'a f64, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(Cell::Word(float_to_word(*sum)))
    }
}

/// The variance where the rows of one key are kept or dropped together: w(w − 1) times the square of each key's total.
/// Where a key's rows have several weights, it is a little more than the exact figure.
#[derive(Clone, Copy)]
pub struct ClusterVariance;

impl Aggregate for ClusterVariance {
    /// For each key's rank, the sum of its values times √(w(w − 1)).
    type State = BTreeMap<i64, f64>;

    const OWNS_MEMORY: bool = true;

    fn add(self, clusters: &mut Self::State, input: Input<'_>) {
        let (weight, value) = weight_and_value(input);
        if weight > 1.0 {
            let cluster = input.cell(CLUSTER_ARGUMENT).word().unwrap_or(0);
            *clusters.entry(cluster).or_default() += (weight * (weight - 1.0)).sqrt() * value;
        }
    }

    fn merge(self, clusters: &mut Self::State, other: &Self::State) {
        for (&cluster, sum) in other {
            *clusters.entry(cluster).or_default() += sum;
        }
    }

    fn result<'a>(self, clusters: &'a Self::State, _: &'a mut Value) -> Result<Cell<'a>> {
        let variance = clusters.values().map(|sum| sum * sum).sum();
        Ok(Cell::Word(float_to_word(variance)))
    }

    fn owned_bytes(clusters: &Self::State) -> usize {
        tree_bytes(clusters.len())
    }
}

/// The values of one group's distinct count that were in the sample throughout its window.
#[derive(Clone, Copy)]
pub struct ValueSample {
    /// The hash of the seed and the group's keys. A value's rank is that of this hash with the value added.
    pub group: KeyHash,
    /// The window's lowest share.
    pub share: f64,
}

/// A distinct count, as a [`ValueSample`] gives it.
#[derive(Clone, Copy)]
pub struct DistinctEstimate {
    /// The count of all the values that were seen, in the sample or not.
    pub seen: f64,
    pub estimate: f64,
    pub variance: f64,
}

impl ValueSample {
    /// The estimate when `sampled` of the `seen` values are in the sample.
    pub fn scale_up(self, seen: usize, sampled: usize) -> DistinctEstimate {
        let weight = 1.0 / self.share;
        DistinctEstimate {
            seen: seen as f64,
            estimate: sampled as f64 * weight,
            // An empty sample counts as one value, since it does not show that there were none.
            variance: sampled.max(1) as f64 * weight * (weight - 1.0),
        }
    }
}

impl DistinctEstimate {
    pub fn figure(self, figure: SampleFigure) -> f64 {
        match figure {
            SampleFigure::Correction => self.estimate - self.seen,
            SampleFigure::Variance => self.variance,
        }
    }
}
