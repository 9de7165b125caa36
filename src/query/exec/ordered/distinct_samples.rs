//! The calls that estimate a distinct count. They have no state: each reads that of the plain count as its window
//! closes, since only then is the window's lowest share known.

use crate::column::hash_keys;
use crate::column::{Column, Table, float_to_word};
use crate::error::Result;
use crate::query::exec::aggregate::{PartialAggregate, ValueSample};
use crate::query::exec::loss_log::LossLog;
use crate::query::plan::{Call, CallKind, SampleFigure};

/// The columns of a closed group before its keys: the rowtime and the window's start.
const TIME_COLUMNS: usize = 2;

pub struct DistinctSample {
    /// Its place among all of the aggregate's calls.
    position: usize,
    /// The plain count's place among the calls that have state.
    count: usize,
    figure: SampleFigure,
    seed: u64,
}

/// Divides an aggregate's calls into those that have state, and these.
pub fn split_calls(calls: &[Call]) -> (Vec<Call>, Vec<DistinctSample>) {
    let mut stateful = calls.to_vec();
    stateful.retain(|call| !matches!(call.kind, CallKind::DistinctSample(..)));

    let mut samples = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        if let CallKind::DistinctSample(figure, seed) = call.kind {
            let count = stateful.iter().position(|plain| {
                plain.counts_distinct()
                    && plain.counts_same_values(call)
                    && plain.filter == call.filter
            });
            samples.push(DistinctSample {
                position,
                count: count.expect("the plan keeps the plain count"),
                figure,
                seed,
            });
        }
    }
    (stateful, samples)
}

impl DistinctSample {
    /// Puts its column into `results`, which has a row for each of `groups`, and every column that comes before it.
    /// The results of the calls start at the column `first_call`.
    pub fn insert_column(
        &self,
        results: &mut Table,
        first_call: usize,
        partial: &PartialAggregate,
        groups: &[u32],
        loss_log: Option<&LossLog>,
    ) -> Result<()> {
        let mut figures = vec![float_to_word(0.0); groups.len()];
        if let Some(log) = loss_log.filter(|log| !log.has_lost_nothing()) {
            let rowtimes = results.columns[0].words();
            let starts = results.columns[1].words();
            let keys = &results.columns[TIME_COLUMNS..first_call];
            let hashes = hash_keys(self.seed, groups.len(), keys);
            let mut share = 1.0;
            let mut sampled_rows = Vec::new();
            let mut samples = Vec::new();
            for (row, &group) in hashes.iter().enumerate() {
                if row == 0 || rowtimes[row] != rowtimes[row - 1] {
                    share = log.lowest_share(starts[row]..rowtimes[row] + 1);
                }
                if share < 1.0 {
                    sampled_rows.push(row);
                    samples.push(ValueSample { group, share });
                }
            }
            let sampled_groups: Vec<u32> = sampled_rows.iter().map(|&row| groups[row]).collect();
            let estimates =
                partial.accumulators[self.count].estimate_distinct(&sampled_groups, &samples)?;
            for (row, estimate) in sampled_rows.into_iter().zip(estimates) {
                figures[row] = float_to_word(estimate.figure(self.figure));
            }
        }
        results
            .columns
            .insert(first_call + self.position, Column::from(figures));
        Ok(())
    }
}
