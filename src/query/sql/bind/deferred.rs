//! Aggregate and OVER calls, which need an operator of their own.
//!
//! The binder sets such a call aside, and leaves a placeholder in its expression: a column whose
//! position is beyond any real one. The planner replaces it once it has planned the operator.

use crate::query::plan::{Call, Expr, SortKey};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};

/// The placeholder for a SELECT's first aggregate call. The others follow it.
pub const FIRST_AGGREGATE: usize = 1 << 30;
/// The placeholder for a SELECT's first OVER call. The others follow it.
pub const FIRST_OVER: usize = 1 << 31;

/// What a clause may hold. Each allows what those before it do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Allowed {
    /// As in WHERE, ON and GROUP BY.
    Scalars,
    /// As in HAVING.
    Aggregates,
    /// As in the SELECT list, QUALIFY and ORDER BY.
    OverCalls,
}

impl Allowed {
    /// Fails if `expr` holds a call that is not allowed.
    pub fn check(self, expr: &Expr) -> SqlResult<()> {
        if self < Self::OverCalls && expr.reads(|position| position >= FIRST_OVER) {
            return Err(Diagnostic::new("an OVER call can't stand here")
                .hint("filter on it with QUALIFY, or compute it in a subquery"));
        }
        if self < Self::Aggregates
            && (expr.reads(|position| position >= FIRST_AGGREGATE) || reads_span(expr))
        {
            return Err(Diagnostic::new("an aggregate can't stand here")
                .hint("filter on it with HAVING, or compute it in a subquery"));
        }
        Ok(())
    }
}

/// Whether any part of `expr` is `kept()` or `covered()`. Like an aggregate, those have no value until
/// their window closes.
pub fn reads_span(expr: &Expr) -> bool {
    expr.any(&mut |part| matches!(part, Expr::Apply(function, _) if function.is_of_span()))
}

/// `call OVER (PARTITION BY partition ORDER BY order frame)`.
#[derive(Clone, PartialEq)]
pub struct OverCall {
    pub call: Call,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: OverFrame,
    /// Whether it sees the rows from the last to the first, as `lead` does.
    pub is_reversed: bool,
}

impl OverCall {
    /// Every expression in it.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.order.iter_mut().map(|key| &mut key.expr);
        self.call
            .exprs_mut()
            .chain(&mut self.partition)
            .chain(order)
    }
}

/// Where the rows that an OVER call reads end. Its call says where they start.
#[derive(Clone, Copy, PartialEq)]
pub enum OverFrame {
    /// ROWS: up to the current row.
    ToCurrentRow,
    /// RANGE: up to the last row that ties with the current one in the order.
    ToLastPeer,
    WholePartition,
}

/// The calls of one SELECT. A call that is written twice is listed, and computed, once.
#[derive(Default)]
pub struct DeferredCalls {
    pub aggregates: Vec<Call>,
    pub overs: Vec<OverCall>,
}

impl DeferredCalls {
    /// Sets the call aside, and returns its placeholder.
    pub fn add_aggregate(&mut self, call: Call) -> Expr {
        Expr::Column(FIRST_AGGREGATE + find_or_push(&mut self.aggregates, call))
    }

    /// Sets the call aside, and returns its placeholder.
    pub fn add_over(&mut self, call: OverCall) -> Expr {
        Expr::Column(FIRST_OVER + find_or_push(&mut self.overs, call))
    }
}

/// The index of `item` in `list`, to which it is added if it is new.
fn find_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    if let Some(index) = list.iter().position(|known| *known == item) {
        return index;
    }
    list.push(item);
    list.len() - 1
}
