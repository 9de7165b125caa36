//! How a plan relates to event time: its lags, its windows, and a start in the middle of the input.

use super::expr::{Comparison, Expr, Function};
use super::functions::CalendarFunction;
use super::node::{AGGREGATE_START_COLUMN, Plan};
use super::window::{Grouping, WindowShape};
use crate::column::calendar::Buckets;
use crate::column::time::HOUR_NS;

/// The offset of every zone today is a multiple of this.
const CALENDAR_STEP_NS: i64 = HOUR_NS / 4;

/// If a projection puts rows into the buckets of a calendar, those, and the time that it goes by.
fn assigned_buckets(exprs: &[Expr]) -> Option<(&Buckets, &Expr)> {
    exprs
        .iter()
        .find_map(|expr| match expr.as_calendar_call()? {
            (CalendarFunction::BucketRowtime(buckets), time) => Some((buckets, time)),
            _ => None,
        })
}

impl Plan {
    /// How far behind the watermark this operator works.
    pub fn lag_ns(&self) -> i64 {
        match self {
            Self::Aggregate {
                grouping: Grouping::Windows { lag_ns, .. } | Grouping::Sessions { lag_ns, .. },
                ..
            }
            | Self::Sort { lag_ns, .. }
            | Self::WindowJoin { lag_ns, .. }
            | Self::IntervalJoin { lag_ns, .. }
            | Self::Over { lag_ns, .. } => *lag_ns,
            _ => 0,
        }
    }

    /// The shapes of the tumbling and hopping windows in the whole plan.
    pub fn shapes(&self) -> Vec<WindowShape> {
        let shapes = self.walk().into_iter().filter_map(Self::own_shape);
        shapes
            .filter(|&shape| shape != WindowShape::EACH_ROWTIME)
            .collect()
    }

    /// The shape of the windows that this operator assigns, if it assigns any.
    pub(super) fn own_shape(&self) -> Option<WindowShape> {
        match self {
            Self::Windows { shape, .. }
            | Self::Aggregate {
                grouping: Grouping::Windows { shape, .. },
                ..
            } => Some(*shape),
            // A row has only one tumbling window, so a projection can assign it.
            Self::Project { exprs, .. } => match exprs.iter().find_map(Expr::window_start) {
                Some(&Expr::Apply(Function::Align(size_ns), _)) => {
                    Some(WindowShape::tumbling(size_ns))
                }
                // Each bucket of a calendar lies in one of these windows.
                _ => assigned_buckets(exprs).map(|(buckets, _)| WindowShape {
                    slide_ns: CALENDAR_STEP_NS,
                    ..WindowShape::tumbling(buckets.max_length_ns())
                }),
            },
            _ => None,
        }
    }

    /// Whether it waits for the watermark anywhere, so that it can't go on once time has stepped back.
    pub fn follows_time(&self) -> bool {
        let waits = |plan: &Self| match plan {
            Self::Aggregate { grouping, .. } => *grouping != Grouping::Whole,
            Self::Sort { rowtime, .. } => rowtime.is_some(),
            Self::WindowJoin { .. }
            | Self::IntervalJoin { .. }
            | Self::Over { .. }
            | Self::Running { .. } => true,
            _ => false,
        };
        self.walk().into_iter().any(waits)
    }

    /// The windows for which this operator gives a row even if they are empty.
    pub fn filled_windows(&self) -> Option<WindowShape> {
        match self {
            Self::Aggregate {
                grouping: Grouping::Windows { fill, .. },
                ..
            } => *fill,
            _ => None,
        }
    }

    /// Leaves out the windows that a query which starts at `time` would see only part of.
    pub fn start_at(&mut self, time: i64) {
        for input in self.inputs_mut() {
            input.start_at(time);
        }
        match self {
            Self::Aggregate { grouping, .. } => {
                let min_start = match *grouping {
                    Grouping::Whole => return,
                    // Where the rows already had their windows, the start's column holds the rowtime.
                    Grouping::Windows {
                        shape: WindowShape::EACH_ROWTIME,
                        fill: Some(filled),
                        ..
                    } => time.saturating_add(filled.size_ns - 1),
                    Grouping::Windows { .. } => time,
                    // A session that seems to start within one gap may have started before `time`.
                    Grouping::Sessions { gap_ns, .. } => time.saturating_add(gap_ns),
                };
                self.keep_windows_from(Expr::Column(AGGREGATE_START_COLUMN), min_start);
            }
            Self::Windows { input, .. } => {
                let start = Expr::Column(input.width());
                self.keep_windows_from(start, time);
            }
            Self::Project { input, exprs } => {
                if let Some(start) = exprs.iter().find_map(Expr::window_start) {
                    input.keep_windows_from(start.clone(), time);
                } else if let Some((buckets, row_time)) = assigned_buckets(exprs) {
                    let function = CalendarFunction::BucketStart(buckets.clone());
                    input.keep_windows_from(Expr::apply(function.into(), [row_time.clone()]), time);
                }
            }
            _ => {}
        }
    }

    /// Adds a filter for the rows whose window's `start` is at least `min_start`.
    fn keep_windows_from(&mut self, start: Expr, min_start: i64) {
        let at_least = Function::Compare(Comparison::Ge);
        let predicate = Expr::apply(at_least, [start, Expr::word(min_start)]);
        *self = self.take().filter(predicate);
    }
}
