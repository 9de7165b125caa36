//! Binds function calls, with their DISTINCT, FILTER and OVER.

use sqlparser::ast::{
    self, NamedWindowDefinition, NamedWindowExpr, OrderBySort, Spanned, WindowFrameBound,
    WindowFrameUnits, WindowSpec, WindowType,
};

use super::aggregate::{TypedCall, aggregate, is_positional, reads_many_rows};
use super::binder::Binder;
use super::deferred::{Allowed, OverCall, OverFrame};
use super::estimate::reading_named;
use super::functions::wrong_call;
use super::scalar::scalar;
use crate::column::Direction;
use crate::query::plan::{Call, SortKey};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::names::plain_name;
use crate::query::sql::syntax::{Arguments, call_arguments};
use crate::query::sql::types::Typed;

impl<'a> Binder<'a> {
    pub(super) fn bind_call(&mut self, syntax: &ast::Function) -> SqlResult<Typed> {
        let name = plain_name(&syntax.name)?.value.to_lowercase();
        let arguments = call_arguments(syntax, &name).ok_or_else(|| wrong_call(&name))?;
        let value = if reads_many_rows(&name) {
            // Aggregates don't nest. An OVER call runs after them, so it can read one.
            let allowed_outside = self.allowed;
            self.allowed = if syntax.over.is_some() && allowed_outside >= Allowed::Aggregates {
                Allowed::Aggregates
            } else {
                Allowed::Scalars
            };
            let result = self.bind_aggregate_call(syntax, &name, arguments);
            self.allowed = allowed_outside;
            result?
        } else if let Some(reading) = reading_named(&name) {
            self.bind_reading(syntax, &name, reading, arguments)?
        } else {
            self.bind_scalar_call(syntax, &name, arguments)?
        };
        self.allowed.check(&value.expr)?;
        Ok(value)
    }

    fn bind_scalar_call(
        &mut self,
        syntax: &ast::Function,
        name: &str,
        arguments: Arguments<&ast::Expr>,
    ) -> SqlResult<Typed> {
        let value = scalar(name, self.bind_all(arguments.values)?)?;
        if arguments.is_distinct || syntax.filter.is_some() || syntax.over.is_some() {
            let message =
                format!("{name} is no aggregate, so it takes no DISTINCT, FILTER or OVER");
            return Err(Diagnostic::new(message));
        }
        Ok(value)
    }

    /// Sets an aggregate or OVER call aside, and returns its placeholder.
    fn bind_aggregate_call(
        &mut self,
        syntax: &ast::Function,
        name: &str,
        arguments: Arguments<&ast::Expr>,
    ) -> SqlResult<Typed> {
        let arguments = Arguments {
            values: self.bind_all(arguments.values)?,
            is_distinct: arguments.is_distinct,
        };
        let TypedCall { mut call, result } = aggregate(name, arguments)?;
        call.filter = self.bind_condition(syntax.filter.as_deref())?;
        if is_positional(name) && (call.filter.is_some() || call.distinct || syntax.over.is_none())
        {
            let hint = format!("write {name}(…) OVER (PARTITION BY src ORDER BY ts)");
            return Err(
                Diagnostic::new(format!("{name} needs OVER, and takes no FILTER")).hint(hint),
            );
        }
        let Some(window) = &syntax.over else {
            return Ok(Typed::new(self.calls.add_aggregate(call), result));
        };
        let mut over = self.bind_over(call, window)?;
        if is_positional(name) {
            // In SQL these functions ignore the frame.
            over.frame = OverFrame::ToCurrentRow;
        }
        Ok(Typed::new(self.calls.add_over(over), result))
    }

    /// Binds what follows OVER.
    fn bind_over(&mut self, call: Call, window: &WindowType) -> SqlResult<OverCall> {
        let spec = match window {
            WindowType::WindowSpec(spec) => spec,
            WindowType::NamedWindow(name) => self.named_window(name)?,
        };
        let WindowSpec {
            window_name: None,
            partition_by,
            order_by,
            window_frame,
        } = spec
        else {
            return Err(Diagnostic::new("one window can't extend another")
                .hint("write OVER name, or spell the window out"));
        };
        let frame = over_frame(window_frame.as_ref())?;
        let mut partition = Vec::new();
        for key in partition_by {
            partition.push(self.bind(key)?.expr);
        }
        let mut order = Vec::new();
        for key in order_by {
            order.push(SortKey {
                expr: self.bind(&key.expr)?.expr,
                direction: sort_direction(key)?,
            });
        }
        Ok(OverCall {
            call,
            partition,
            order,
            frame,
        })
    }

    /// The definition of `name` in the WINDOW clause.
    fn named_window(&self, name: &ast::Ident) -> SqlResult<&'a WindowSpec> {
        let definition = self
            .named_windows
            .iter()
            .find(|NamedWindowDefinition(defined, _)| {
                defined.value.eq_ignore_ascii_case(&name.value)
            });
        match definition {
            Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(spec))) => Ok(spec),
            _ => Err(Diagnostic::new(format!("there is no WINDOW {name}"))
                .at(name.span)
                .hint("define it: WINDOW w AS (PARTITION BY src ORDER BY ts)")),
        }
    }
}

/// Reads a ROWS or RANGE clause. With none, SQL's default is RANGE up to the current row.
fn over_frame(frame: Option<&ast::WindowFrame>) -> SqlResult<OverFrame> {
    let Some(frame) = frame else {
        return Ok(OverFrame::ToLastPeer);
    };
    // A bound with no count of rows is UNBOUNDED.
    if frame.start_bound == WindowFrameBound::Preceding(None) {
        let end = frame
            .end_bound
            .as_ref()
            .unwrap_or(&WindowFrameBound::CurrentRow);
        match (frame.units, end) {
            (WindowFrameUnits::Range, WindowFrameBound::CurrentRow) => {
                return Ok(OverFrame::ToLastPeer);
            }
            (WindowFrameUnits::Rows, WindowFrameBound::CurrentRow) => {
                return Ok(OverFrame::ToCurrentRow);
            }
            (_, WindowFrameBound::Following(None)) => return Ok(OverFrame::WholePartition),
            _ => {}
        }
    }
    let message = "a frame must start at UNBOUNDED PRECEDING, \
                   and end at CURRENT ROW or UNBOUNDED FOLLOWING";
    Err(Diagnostic::new(message).hint("for a moving aggregate, use HOP"))
}

/// The direction of a key of ORDER BY. By default NULL sorts above every value, as in PostgreSQL.
pub fn sort_direction(key: &ast::OrderByExpr) -> SqlResult<Direction> {
    if key.with_fill.is_some() || matches!(key.options.sort, Some(OrderBySort::Using(_))) {
        let message = "ORDER BY takes only ASC, DESC, NULLS FIRST and NULLS LAST";
        return Err(Diagnostic::new(message).at(key.span()));
    }
    let descending = key.options.sort == Some(OrderBySort::Desc);
    Ok(Direction {
        descending,
        nulls_first: key.options.nulls_first.unwrap_or(descending),
    })
}
