//! Plans `kept()`, the share of a window's input that the query processed.
//!
//! SQL gives it no arguments. In the plan it has two: the start and the end of a span of time.

use crate::column::time::{END, START};
use crate::query::plan::{Expr, Function};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::relation::{ROWTIME, Relation, TimeRole, WindowEdge};

/// The span of time that a row stands for, over the columns of its relation.
struct TimeSpan {
    start: Expr,
    end: Expr,
}

/// Gives each `kept()` in `exprs` its arguments. Rows are then held until their window has closed,
/// since its losses are not all known before that.
pub fn supply_kept_arguments(relation: Relation, exprs: Vec<&mut Expr>) -> SqlResult<Relation> {
    let span = time_span(&relation)?;
    for expr in exprs {
        supply(expr, &span);
    }
    Ok(relation.ordered_by_rowtime())
}

/// The row's window, or all time if the row sums up the whole input.
fn time_span(relation: &Relation) -> SqlResult<TimeSpan> {
    let end = Expr::Column(ROWTIME).plus(1);
    if let Some(below_rowtime_ns) = relation.timing.edge_below_rowtime_ns(WindowEdge::Start) {
        let start = Expr::Column(ROWTIME).plus(-below_rowtime_ns);
        return Ok(TimeSpan { start, end });
    }
    // A session's start doesn't follow from its rowtime, so it must be among the columns.
    for column in &relation.scope.columns {
        if column.role == TimeRole::Edge(WindowEdge::Start) {
            let start = Expr::Column(column.position);
            return Ok(TimeSpan { start, end });
        }
    }
    if relation.timing.waits_for_end {
        return Ok(TimeSpan {
            start: Expr::word(START),
            end: Expr::word(END),
        });
    }
    Err(Diagnostic::new("kept() needs a window or an aggregate")
        .hint("use it beside count(*), with GROUP BY window_start"))
}

fn supply(expr: &mut Expr, span: &TimeSpan) {
    let Expr::Apply(function, arguments) = expr else {
        return;
    };
    if *function == Function::Kept {
        *arguments = vec![span.start.clone(), span.end.clone()];
        return;
    }
    for argument in arguments {
        supply(argument, span);
    }
}
