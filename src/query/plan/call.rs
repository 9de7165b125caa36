//! Calls of aggregate and OVER functions.

use super::expr::Expr;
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
}

impl Call {
    /// The arguments and the filter.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter)
    }
}
