//! Chooses the implementation of each call.

use std::cmp::Ordering::{Greater, Less};
use std::mem::discriminant;

use super::accumulator::Accumulators;
use super::distinct::Distinct;
use super::function::Aggregate;
use super::group_states::GroupStates;
use super::moving::Moving;
use super::numeric::{Count, FloatSum, IntegerMean, IntegerSum, Reduce, Stddev};
use super::pick::{ByExtremeKey, Extreme, FirstOrLast};
use super::positional::{FirstValue, Lag, Previous, Rank};
use super::quantile::{Quantile, RunningQuantile};
use super::sampled::{ClusterVariance, WeightedSample};
use super::sketch::{ApproxDistinct, Percentile};
use super::string_agg::StringAgg;
use crate::column::Type;
use crate::memory::Account;
use crate::query::plan::{Call, CallKind, Extent};

/// The accumulators of a call, with no groups yet.
pub fn new_accumulators(account: &Account, call: &Call) -> Box<dyn Accumulators> {
    let plain = match call.kind {
        CallKind::Count => framed(account, call, Count),
        CallKind::Sum(Type::Float) => framed(account, call, FloatSum::Sum),
        CallKind::Avg(Type::Float) => framed(account, call, FloatSum::Mean),
        CallKind::Sum(_) => framed(account, call, IntegerSum),
        CallKind::Avg(Type::Interval) => framed(account, call, IntegerMean::Interval),
        CallKind::Avg(_) => framed(account, call, IntegerMean::Float),
        CallKind::Stddev(input_type) => framed(account, call, Stddev { input_type }),
        CallKind::Min(Type::Address | Type::Text | Type::Bytes) => {
            framed(account, call, Extreme { wanted: Less })
        }
        CallKind::Max(Type::Address | Type::Text | Type::Bytes) => {
            framed(account, call, Extreme { wanted: Greater })
        }
        CallKind::Min(_) => framed(account, call, Reduce { combine: i64::min }),
        CallKind::Max(_) => framed(account, call, Reduce { combine: i64::max }),
        CallKind::BitOr => {
            let combine = |a, b| a | b;
            framed(account, call, Reduce { combine })
        }
        CallKind::First => framed(account, call, FirstOrLast { wanted: Less }),
        CallKind::Last => framed(account, call, FirstOrLast { wanted: Greater }),
        CallKind::FirstValue => framed(account, call, FirstValue),
        CallKind::ArgMin => framed(account, call, ByExtremeKey { wanted: Less }),
        CallKind::ArgMax => framed(account, call, ByExtremeKey { wanted: Greater }),
        CallKind::StringAgg { distinct } => framed(account, call, StringAgg { distinct }),
        CallKind::Quantile(input_type, share) if call.extent == Extent::Growing => {
            GroupStates::boxed(account, RunningQuantile(Quantile { input_type, share }))
        }
        CallKind::Quantile(input_type, share) => {
            framed(account, call, Quantile { input_type, share })
        }
        CallKind::ApproxDistinct => framed(account, call, ApproxDistinct),
        CallKind::Percentile(input_type, share) => {
            framed(account, call, Percentile { input_type, share })
        }
        CallKind::Lag(1) => GroupStates::boxed(account, Previous),
        CallKind::Lag(rows) => GroupStates::boxed(account, Lag { rows }),
        CallKind::WeightedSample(figure) => GroupStates::boxed(account, WeightedSample(figure)),
        CallKind::ClusterVariance => GroupStates::boxed(account, ClusterVariance),
        CallKind::DistinctSample(..) => unreachable!("it reads the state of another call"),
        CallKind::Rank { dense } => GroupStates::boxed(account, Rank { dense }),
    };
    if call.distinct {
        Distinct::boxed(account, plain)
    } else {
        plain
    }
}

/// The accumulators of a function that may have a moving frame.
fn framed(account: &Account, call: &Call, function: impl Aggregate) -> Box<dyn Accumulators> {
    let Extent::Last(rows) = call.extent else {
        return GroupStates::boxed(account, function);
    };
    let moving = Moving {
        inner: function,
        rows,
        counted_argument: call.arguments.len(),
    };
    GroupStates::boxed(account, moving)
}

/// The first call that keeps the same state as the one at `position`. Quantiles of the same kind and values do.
pub fn source_of(calls: &[Call], position: usize) -> usize {
    let call = &calls[position];
    if !matches!(call.kind, CallKind::Percentile(..) | CallKind::Quantile(..)) {
        return position;
    }
    let is_alike = |other: &Call| {
        discriminant(&other.kind) == discriminant(&call.kind)
            && other.counts_same_values(call)
            && other.filter == call.filter
    };
    calls.iter().position(is_alike).unwrap_or(position)
}
