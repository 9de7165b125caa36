//! What the operators above a plan do with its rows. That decides which sample suits it.

use crate::query::plan::{Comparison, Expr, Function, Plan};

/// How much a row's fate depends on one column. Each is more than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColumnUse {
    /// It is at most shown.
    Shown,
    /// Rows are sorted by it, or it must reach a threshold. A value that is too low can only hide a row.
    Decides,
    /// It is tested in some other way, such as `= 0`. A value that is too low can invent a row.
    MustBeExact,
}

#[derive(Clone)]
pub struct Demand {
    /// By the column's position.
    pub columns: Vec<ColumnUse>,
    /// Whether only the first rows in some order are wanted.
    pub is_top_n: bool,
    /// Whether an aggregate groups the rows again.
    pub is_regrouped: bool,
}

impl Demand {
    /// The demand on a plan whose rows are only shown.
    pub fn none(plan: &Plan) -> Self {
        Self {
            columns: vec![ColumnUse::Shown; plan.width()],
            is_top_n: false,
            is_regrouped: false,
        }
    }

    /// Given this demand on `plan`, which is no aggregate, the demand on one of its inputs.
    pub fn on_input(&self, plan: &Plan, input: &Plan) -> Self {
        let mut below = Self {
            columns: vec![ColumnUse::Shown; input.width()],
            ..*self
        };
        match plan {
            Plan::Project { exprs, .. } => {
                for (expr, &column_use) in exprs.iter().zip(&self.columns) {
                    below.raise(expr, column_use);
                }
            }
            Plan::Filter {
                predicate, keep, ..
            } => {
                for (&column, &column_use) in keep.iter().zip(&self.columns) {
                    below.raise(&Expr::Column(column), column_use);
                }
                for condition in predicate.clone().conjuncts() {
                    below.raise(&condition, use_in(&condition));
                }
            }
            Plan::Sort { keys, limit, .. } => {
                below.columns.clone_from(&self.columns);
                below.is_top_n |= limit.is_some() && !keys.is_empty();
                for key in keys {
                    below.raise(&key.expr, ColumnUse::Decides);
                }
            }
            Plan::WindowJoin { .. } | Plan::IntervalJoin { .. } => return Self::none(input),
            // The others give their input's columns first.
            _ => below.columns = self.columns[..input.width()].to_vec(),
        }
        below
    }

    /// Notes a use of every column that `expr` reads.
    fn raise(&mut self, expr: &Expr, column_use: ColumnUse) {
        for column in expr.columns() {
            self.columns[column] = self.columns[column].max(column_use);
        }
    }
}

fn use_in(condition: &Expr) -> ColumnUse {
    match condition {
        Expr::Apply(Function::Compare(Comparison::Gt | Comparison::Ge), operands)
            if matches!(operands[..], [Expr::Column(_), Expr::Literal(_)]) =>
        {
            ColumnUse::Decides
        }
        _ => ColumnUse::MustBeExact,
    }
}
