//! Plans `kept()` and `covered()`, which tell what became of a window's input.
//!
//! SQL gives them no arguments. In the plan they have two: the start and the end of a span of time.

use sqlparser::tokenizer::Span;

use crate::column::time::{END, START};
use crate::query::plan::{Expr, Function};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::relation::{ROWTIME, Relation, TimeRole, WindowEdge};

/// The span of time that a row stands for, over the columns of its relation.
struct TimeSpan {
    start: Expr,
    end: Expr,
}

/// Gives each such call in `exprs` its arguments. Rows are then held until their window has closed,
/// since its losses are not all known before that. `locate` finds a function by its name, for a diagnostic.
pub fn supply_span_arguments(
    relation: Relation,
    exprs: Vec<&mut Expr>,
    locate: impl FnOnce(&str) -> Span,
) -> SqlResult<Relation> {
    let Some(span) = time_span(&relation) else {
        let is_kept = &mut |part: &Expr| matches!(part, Expr::Apply(Function::Kept, _));
        let has_kept = exprs.iter().any(|expr| expr.any(is_kept));
        let name = if has_kept { "kept" } else { "covered" };
        return Err(
            Diagnostic::new(format!("{name}() needs a window or an aggregate"))
                .at(locate(name))
                .hint("use it beside count(*), with GROUP BY window_start"),
        );
    };
    for expr in exprs {
        supply(expr, &span);
    }
    Ok(relation.ordered_by_rowtime())
}

/// The row's window, or all time if the row sums up the whole input.
fn time_span(relation: &Relation) -> Option<TimeSpan> {
    let end = Expr::Column(ROWTIME).plus(1);
    if let Some(below_rowtime_ns) = relation.timing.edge_below_rowtime_ns(WindowEdge::Start) {
        let start = Expr::Column(ROWTIME).plus(-below_rowtime_ns);
        return Some(TimeSpan { start, end });
    }
    // The start of a session or a bucket doesn't follow from its rowtime, so it must be among the columns.
    for column in &relation.scope.columns {
        if matches!(
            column.role,
            TimeRole::Edge(WindowEdge::Start) | TimeRole::BucketStart
        ) {
            let start = Expr::Column(column.position);
            return Some(TimeSpan { start, end });
        }
    }
    if relation.timing.waits_for_end {
        return Some(TimeSpan {
            start: Expr::word(START),
            end: Expr::word(END),
        });
    }
    None
}

fn supply(expr: &mut Expr, span: &TimeSpan) {
    let Expr::Apply(function, arguments) = expr else {
        return;
    };
    if function.is_of_span() {
        *arguments = vec![span.start.clone(), span.end.clone()];
        return;
    }
    for argument in arguments {
        supply(argument, span);
    }
}
