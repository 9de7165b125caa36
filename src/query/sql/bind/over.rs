//! Binds what follows OVER.

use sqlparser::ast::{
    self, NamedWindowDefinition, NamedWindowExpr, OrderBySort, Spanned, WindowFrameBound,
    WindowFrameUnits, WindowSpec, WindowType,
};

use super::aggregate::{MAX_REACHED_ROWS, OrderKey, is_positional};
use super::binder::Binder;
use super::deferred::{OverCall, OverFrame};
use crate::column::{Direction, Type};
use crate::query::plan::{Call, CallKind, Expr, Extent, SortKey};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};

/// A window's clauses, once they are bound.
pub struct BoundWindow {
    partition: Vec<Expr>,
    pub order: Vec<OrderKey>,
    frame: OverFrame,
    /// How many rows the frame has, if it doesn't start at the partition's first.
    frame_rows: Option<usize>,
}

impl BoundWindow {
    /// A call to the function `name` over this window.
    pub fn apply(mut self, name: &str, mut call: Call) -> SqlResult<OverCall> {
        if is_positional(name) {
            // In SQL only `first_value` heeds the frame, and only where that starts.
            self.frame = OverFrame::ToCurrentRow;
            self.frame_rows = self
                .frame_rows
                .filter(|_| call.kind == CallKind::FirstValue);
        }
        let sees_all_rows = self.frame == OverFrame::WholePartition
            || (self.frame == OverFrame::ToLastPeer && self.order.is_empty());
        call.extent = match self.frame_rows {
            Some(_) if call.distinct => {
                return Err(
                    Diagnostic::new("a frame of the last so many rows takes no DISTINCT")
                        .hint("for distinct values in a moving span of time, use HOP"),
                );
            }
            Some(rows) => Extent::Last(rows),
            None if sees_all_rows => Extent::Whole,
            None => Extent::Growing,
        };
        let order = self.order.into_iter().map(|key| SortKey {
            expr: key.value.expr,
            direction: key.direction,
            has_nulls_first_unasked: false,
        });
        Ok(OverCall {
            call,
            partition: self.partition,
            order: order.collect(),
            frame: self.frame,
            is_reversed: name == "lead",
        })
    }
}

impl<'a> Binder<'a> {
    pub(super) fn bind_window(&mut self, window: &WindowType) -> SqlResult<BoundWindow> {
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
        let partition = self.bind_all(partition_by)?;
        let mut bound = BoundWindow {
            partition: partition.into_iter().map(|key| key.expr).collect(),
            order: self.bind_order_keys(order_by)?,
            // With no clause, SQL's default is RANGE up to the current row.
            frame: OverFrame::ToLastPeer,
            frame_rows: None,
        };
        if let Some(frame) = window_frame {
            self.bind_frame(frame, &mut bound)?;
        }
        Ok(bound)
    }

    pub(super) fn bind_order_keys(
        &mut self,
        keys: &[ast::OrderByExpr],
    ) -> SqlResult<Vec<OrderKey>> {
        let mut bound = Vec::new();
        for key in keys {
            bound.push(OrderKey {
                value: self.bind(&key.expr)?,
                direction: sort_direction(key)?,
            });
        }
        Ok(bound)
    }

    /// Reads a ROWS or RANGE clause. A bound with no count of rows is UNBOUNDED.
    fn bind_frame(&mut self, frame: &ast::WindowFrame, window: &mut BoundWindow) -> SqlResult<()> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let end = frame.end_bound.as_ref().unwrap_or(&CurrentRow);
        window.frame = match (frame.units, &frame.start_bound, end) {
            (WindowFrameUnits::Range, Preceding(None), CurrentRow) => OverFrame::ToLastPeer,
            (WindowFrameUnits::Rows, Preceding(None), CurrentRow) => OverFrame::ToCurrentRow,
            (_, Preceding(None), Following(None)) => OverFrame::WholePartition,
            (WindowFrameUnits::Rows, Preceding(Some(count)), CurrentRow) => {
                let Some(earlier_rows @ 0..=MAX_REACHED_ROWS) =
                    self.bind(count)?.constant_word(Type::Int)
                else {
                    let message = format!(
                        "a frame goes back a fixed number of rows, up to {MAX_REACHED_ROWS}"
                    );
                    return Err(Diagnostic::new(message)
                        .hint("write ROWS BETWEEN 9 PRECEDING AND CURRENT ROW"));
                };
                window.frame_rows = Some(earlier_rows as usize + 1);
                OverFrame::ToCurrentRow
            }
            _ => {
                let message = "a frame must be ROWS BETWEEN n PRECEDING AND CURRENT ROW, \
                               or go from UNBOUNDED PRECEDING to CURRENT ROW or UNBOUNDED FOLLOWING";
                return Err(Diagnostic::new(message).hint("for a moving span of time, use HOP"));
            }
        };
        Ok(())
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
