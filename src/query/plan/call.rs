//! Calls of aggregate and OVER functions.

use super::expr::Expr;
use super::loss::SampleFigure;
use crate::column::Type;

/// What an aggregate or OVER call computes. A [`Type`] in a variant is that of the argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallKind {
    /// With no argument it counts rows, which over a frame of ROWS is also `row_number`.
    Count,
    Sum(Type),
    Avg(Type),
    Stddev(Type),
    Min(Type),
    Max(Type),
    BitOr,
    /// The earliest value. The arguments are the value, then the time and the number that order it.
    First,
    /// The latest value, with the arguments of `First`.
    Last,
    /// The value in the first row that an OVER call sees.
    FirstValue,
    /// The value in the row of the least or greatest key, and in the earliest of several. The arguments are the value,
    /// the key, and then the time and the number of the row.
    ArgMin,
    ArgMax,
    /// The arguments are the text, the separator, a sort key, and then the time and the number of the row.
    StringAgg {
        /// Whether only the first of equal texts is kept.
        distinct: bool,
    },
    /// The exact quantile at this share, interpolated between two values.
    Quantile(Type, f64),
    /// An estimate of the number of distinct values.
    ApproxDistinct,
    /// The value below which this share of the values lies, from 0 to 1.
    Percentile(Type, f64),
    /// The value this many rows back. The arguments are the value, and what to give where no row lies that far back.
    Lag(usize),
    /// The one argument is the row's peer group.
    Rank {
        /// Whether ties leave no gap in the ranks that follow them.
        dense: bool,
    },
    /// A figure for a total of rows that were each drawn by themselves. The arguments are the weight and the value.
    WeightedSample(SampleFigure),
    /// The variance where rows were drawn in clusters. The arguments are the weight, the value and the cluster.
    ClusterVariance,
    /// A figure for the distinct count of the same arguments and filter, whose values were ranked with this seed. It
    /// has no state, and reads that call's.
    DistinctSample(SampleFigure, u64),
}

impl CallKind {
    /// Whether its last two arguments are the time and the number of the row, which the planner supplies.
    pub fn needs_row_order(self) -> bool {
        matches!(
            self,
            Self::First | Self::Last | Self::ArgMin | Self::ArgMax | Self::StringAgg { .. }
        )
    }

    /// Of so many arguments, how many at the front make it skip a row in which they are NULL.
    pub fn strict_arguments(self, arguments: usize) -> usize {
        match self {
            Self::First | Self::Last | Self::FirstValue | Self::Lag(_) => 0,
            Self::StringAgg { .. } => 1,
            Self::ArgMin | Self::ArgMax => 2,
            _ => arguments,
        }
    }
}

/// Which rows each of a call's results covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// A whole group or partition.
    Whole,
    /// The rows so far, so that there is a result after each.
    Growing,
    /// The last so many rows, with the current one.
    Last(usize),
}

/// What is wanted of an aggregate call. A plan that is run has only [`Reading::Value`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// Its result for the packets that were processed.
    Value,
    /// `estimate(call)`.
    Estimate,
    /// `margin(call)`.
    Margin,
    /// `complete()`, which is bound as a reading of `count(*)`.
    IsComplete,
    /// A part of its estimate, for an outer aggregate to add up.
    Sample(SampleFigure),
}

/// One use of such a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub kind: CallKind,
    /// Expressions over the operator's input.
    pub arguments: Vec<Expr>,
    /// Whether repeated values of the arguments count only once in each group.
    pub distinct: bool,
    /// The condition of `FILTER (WHERE ...)`. The call ignores rows for which it is not true.
    pub filter: Option<Expr>,
    pub reading: Reading,
    pub extent: Extent,
}

impl Call {
    /// A plain call, with no DISTINCT or FILTER.
    pub fn new(kind: CallKind, arguments: Vec<Expr>) -> Self {
        Self {
            kind,
            arguments,
            distinct: false,
            filter: None,
            reading: Reading::Value,
            extent: Extent::Whole,
        }
    }

    pub fn with_reading(&self, reading: Reading) -> Self {
        Self {
            reading,
            ..self.clone()
        }
    }

    /// Whether it is a count or a sum, of the kinds that can be estimated.
    pub fn is_total(&self) -> bool {
        match self.kind {
            CallKind::Count | CallKind::ApproxDistinct => self.reading != Reading::IsComplete,
            CallKind::Sum(_) => !self.distinct,
            _ => false,
        }
    }

    /// The type of a total's result.
    pub fn total_type(&self) -> Type {
        match self.kind {
            CallKind::Sum(kind) => kind,
            _ => Type::Int,
        }
    }

    pub fn is_estimated(&self) -> bool {
        matches!(self.reading, Reading::Estimate | Reading::Margin)
    }

    pub fn counts_distinct(&self) -> bool {
        self.kind == CallKind::ApproxDistinct || (self.kind == CallKind::Count && self.distinct)
    }

    /// Whether two distinct counts tell the same values apart in the same way, whatever their filters.
    pub fn counts_same_values(&self, other: &Self) -> bool {
        self.arguments == other.arguments && self.distinct == other.distinct
    }

    /// The arguments and the filter.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter)
    }

    /// The arguments and the filter.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter)
    }
}
