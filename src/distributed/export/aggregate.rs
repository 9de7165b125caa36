//! GROUP BY, as Flink's window aggregation.
//!
//! The input is first cut down to what is aggregated: the time, then the keys, and then one column for each call.

use super::relation::{OrderKey, ROW_TIME, Relation, Term};
use super::translator::Translator;
use crate::column::Value;
use crate::error::Result;
use crate::query::plan::{Call, Expr, WindowShape};

/// The table that has one row and no columns but its time.
pub const ONE_ROW_TABLE: &str = "one_row";

/// Where the time is in the input, once that has been cut down.
const TIME_INDEX: usize = 0;

/// Flink knows a window aggregation by these in its GROUP BY. The last keeps a time attribute for later operators.
const WINDOW_GROUP_COLUMNS: &str = "window_start, window_end, window_time";

/// The windows of an aggregate.
#[derive(Clone, Copy)]
pub struct AggregateWindows {
    /// The input's column that they go by.
    pub time: usize,
    pub shape: WindowShape,
}

/// Rows that are in their windows, and the terms that tell a group's window.
struct WindowedRows {
    rows: Relation,
    /// The window's last nanosecond.
    rowtime: Term,
    /// The window's first nanosecond.
    start: Term,
}

impl Translator {
    /// Gives the rowtime, the window's start, the keys and the calls. With no `windows`, it covers the whole input.
    pub fn aggregate(
        &mut self,
        input: Relation,
        windows: Option<AggregateWindows>,
        keys: &[Expr],
        calls: &[Call],
    ) -> Result<Relation> {
        let mut input = self.with_named_columns(input);
        let time = match windows {
            Some(windows) => input.columns[windows.time].clone(),
            None => self.end_of_input_rowtime(),
        };
        let mut columns = vec![time];
        columns.extend(self.exprs(keys, &input.columns)?);
        let first_call_index = columns.len();
        let mut value_forms = Vec::new();
        for call in calls {
            let call_input = self.call_input(call, &input.columns)?;
            columns.push(call_input.column);
            value_forms.push(call_input.value_form);
        }
        input.columns = columns;
        input.order.clear();
        if windows.is_none() && keys.is_empty() {
            input = self.with_row_of_nulls(input)?;
        }

        let WindowedRows {
            rows,
            rowtime,
            start,
        } = match windows {
            Some(AggregateWindows { shape, .. }) if shape != WindowShape::EACH_ROWTIME => {
                self.group_by_window(input, shape)?
            }
            _ => self.group_by_rowtime(input)?,
        };
        let mut group_by = format!("\nGROUP BY {WINDOW_GROUP_COLUMNS}");
        let mut order = vec![OrderKey::ascending(rowtime.clone())];
        let mut columns = vec![rowtime, start];
        for key in &rows.columns[TIME_INDEX + 1..first_call_index] {
            group_by += &format!(", {}", key.sql);
            order.push(OrderKey::ascending(key.clone()));
            columns.push(key.clone());
        }
        for (index, call) in calls.iter().enumerate() {
            let column = &rows.columns[first_call_index + index];
            columns.push(self.call_result(call, column, value_forms[index], "")?);
        }
        let groups = Relation {
            columns,
            order,
            ..rows
        };
        Ok(self.view_with_clause(groups, &group_by))
    }

    /// Puts the rows in windows of this shape.
    fn group_by_window(&mut self, input: Relation, shape: WindowShape) -> Result<WindowedRows> {
        let mut rows = self.assign_windows(input, TIME_INDEX, shape)?;
        let start = rows.columns.pop().expect("it was just appended");
        let last_nanosecond = Expr::Column(0).plus(shape.size_ns - 1);
        let rowtime = self.expr(&last_nanosecond, std::slice::from_ref(&start))?;
        Ok(WindowedRows {
            rows,
            rowtime,
            start,
        })
    }

    /// Puts the rows in one window for each value of their time, which is a rowtime already.
    fn group_by_rowtime(&mut self, input: Relation) -> Result<WindowedRows> {
        let rows = self.window_by_rowtime(input, Some(TIME_INDEX), "this GROUP BY")?;
        // A group's rows all have the same rowtime, but it is not in the GROUP BY, so SQL needs an aggregate of it.
        let mut rowtime = rows.columns[TIME_INDEX].clone();
        rowtime.sql = format!("MAX({})", rowtime.sql);
        let start = rowtime.clone();
        Ok(WindowedRows {
            rows,
            rowtime,
            start,
        })
    }

    /// Adds a row that every call skips. An aggregate of the whole input gives a row even if the input has none, but
    /// a window of Flink's with no row gives nothing.
    fn with_row_of_nulls(&mut self, input: Relation) -> Result<Relation> {
        let mut columns = vec![input.columns[TIME_INDEX].clone()];
        while columns.len() < input.columns.len() {
            columns.push(self.constant(&Value::Null));
        }
        let row_of_nulls = Relation {
            from: ONE_ROW_TABLE.into(),
            columns,
            time_attribute: Some(ROW_TIME.into()),
            ..Relation::default()
        };
        let mut union = self.union(vec![input, row_of_nulls])?;
        union.order.clear();
        Ok(union)
    }
}
