//! Plans UNION ALL, and the DISTINCT that UNION adds to it.
//!
//! Branches that only filter and project the input merge in the input's order. Branches that wait
//! for the watermark merge in order of their rowtimes. Any other mixture comes out at the end of the
//! input, branch by branch.

use super::group::group;
use super::window::FromItem;
use crate::catalog::ValueSet;
use crate::column::Type;
use crate::query::plan::{Expr, Plan};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::relation::{
    ProjectedColumn, ROWTIME, Relation, Scope, TimeRole, Timing, WindowKind,
};
use crate::query::sql::types::{Typed, common_type, common_values};

/// What one column is in every branch.
struct UnionColumn {
    /// The first branch's name for it.
    name: String,
    /// `None` if it is a bare NULL in every branch.
    kind: Option<Type>,
    role: TimeRole,
    values: ValueSet,
    is_from_window: bool,
}

/// The rows of two or more branches.
pub fn union_all(mut branches: Vec<Relation>) -> SqlResult<Relation> {
    check_widths(&branches)?;
    let is_stateless = branches.iter().all(|branch| branch.plan.is_stateless());
    let has_late_rows = branches.iter().any(|branch| branch.timing.has_late_rows);
    let any_waits_for_end = branches.iter().any(|branch| branch.timing.waits_for_end);
    if !is_stateless && (has_late_rows || any_waits_for_end) {
        branches = branches
            .into_iter()
            .map(Relation::with_last_rowtime)
            .collect();
    }

    let window = shared_window(&branches);
    let lags_ns = branches.iter().map(|branch| branch.timing.lag_ns);
    let lag_ns = lags_ns.max().unwrap_or(0);
    let waits_for_end = branches[0].timing.waits_for_end;
    let is_bucketed = branches.iter().all(|branch| branch.timing.is_bucketed);
    let columns = union_columns(&branches, window)?;
    let mut inputs = Vec::new();
    let mut scope = Scope::default();
    for branch in branches {
        let converted = convert_branch(branch, &columns)?;
        inputs.push(converted.plan);
        // Once converted, every branch has the same scope.
        scope = converted.scope;
    }

    if is_stateless {
        let plan = Plan::Interleave { inputs };
        let timing = Timing {
            window,
            lag_ns,
            has_late_rows,
            ..Timing::default()
        };
        return Ok(Relation {
            plan,
            scope,
            timing,
        });
    }
    let plan = Plan::Sort {
        inputs,
        rowtime: Some(ROWTIME),
        lag_ns,
        keys: Vec::new(),
        skip: 0,
        limit: None,
    };
    let timing = Timing {
        window,
        lag_ns,
        waits_for_end,
        is_bucketed,
        ..Timing::ORDERED
    };
    Ok(Relation {
        plan,
        scope,
        timing,
    })
}

/// Each row once. Rows that have the edge of a window come as it closes, and any others at the end of the input.
pub fn distinct_rows(relation: Relation) -> SqlResult<Relation> {
    let scope = relation.scope.clone();
    let mut exprs: Vec<Expr> = scope
        .columns
        .iter()
        .map(|column| column.typed().expr)
        .collect();
    let grouped = group(FromItem::Ready(relation), None, exprs.clone(), Vec::new())?;
    if grouped.rewrite_all(&mut exprs).is_err() {
        unreachable!("each column is a key");
    }
    let mut columns = Vec::new();
    for (column, expr) in scope.columns.iter().zip(exprs) {
        let role = grouped.relation.scope.role(&expr);
        columns.push(ProjectedColumn {
            is_from_window: column.is_from_window,
            ..ProjectedColumn::new(
                &column.name,
                Typed {
                    expr,
                    ..column.typed()
                },
                role,
            )
        });
    }
    Ok(grouped.relation.project(columns))
}

fn check_widths(branches: &[Relation]) -> SqlResult<()> {
    let first_width = branches[0].scope.columns.len();
    for branch in branches {
        let width = branch.scope.columns.len();
        if width != first_width {
            let message = format!("one branch has {first_width} columns and another has {width}");
            return Err(Diagnostic::new(message).hint("fill the gap with NULL"));
        }
    }
    Ok(())
}

/// The kind of window that every branch has, if there is one.
fn shared_window(branches: &[Relation]) -> Option<WindowKind> {
    let window = branches[0].timing.window;
    if branches.iter().all(|branch| branch.timing.window == window) {
        window
    } else {
        None
    }
}

/// Gives each column the branches' common type, and their role if they agree on it.
fn union_columns(branches: &[Relation], window: Option<WindowKind>) -> SqlResult<Vec<UnionColumn>> {
    let mut columns = Vec::new();
    for (index, first) in branches[0].scope.columns.iter().enumerate() {
        let mut values: Vec<Typed> = Vec::new();
        // An edge means nothing without the window that it belongs to.
        let mut keeps_role = window.is_some() || matches!(first.role, TimeRole::EventTime { .. });
        for branch in branches {
            let column = &branch.scope.columns[index];
            values.push(column.typed());
            keeps_role &= column.role == first.role;
        }
        columns.push(UnionColumn {
            name: first.name.clone(),
            kind: common_type(&values)?,
            values: common_values(&values),
            is_from_window: first.is_from_window,
            role: if keeps_role {
                first.role
            } else {
                TimeRole::Plain
            },
        });
    }
    Ok(columns)
}

/// Gives a branch the union's names and types.
fn convert_branch(branch: Relation, columns: &[UnionColumn]) -> SqlResult<Relation> {
    let mut converted = Vec::new();
    for (wanted, own) in columns.iter().zip(&branch.scope.columns) {
        converted.push(ProjectedColumn {
            table: None,
            name: wanted.name.clone(),
            kind: wanted.kind,
            role: wanted.role,
            is_by_name: false,
            values: wanted.values,
            is_from_window: wanted.is_from_window,
            expr: own.typed().coerce(wanted.kind.unwrap_or(Type::Text))?,
        });
    }
    Ok(branch.project(converted))
}
