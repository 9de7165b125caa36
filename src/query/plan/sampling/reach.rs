//! Which packets a row can depend on, as a span of event time.
//!
//! Take sessions with a gap of 10 s that are counted in windows of a minute. The row for 12:00 to 12:01 usually depends
//! on the packets from 11:59:50 to 12:01:10, which is its *usual* span. A long session can start at any time before, so
//! its *full* span is all time. Whether a row is whole goes by the full span, and an estimate by the usual one.
//!
//! A span may be wider than it need be, which costs a few rows after a loss. It is never too narrow.

use super::keys::joined_key;
use crate::column::time::{END, START};
use crate::column::{Type, float_to_word};
use crate::query::plan::node::{AGGREGATE_ROWTIME_COLUMN, AGGREGATE_START_COLUMN};
use crate::query::plan::{
    Call, CallKind, Expr, Function, Grouping, LoggedFigure, LossFunction, Plan, Widening,
    WindowShape,
};

/// A span of time for each row.
#[derive(Clone)]
pub struct Span {
    start: Expr,
    end: Expr,
    widening: Widening,
}

impl Span {
    fn all_time() -> Self {
        Self {
            start: Expr::word(START),
            end: Expr::word(END),
            widening: Widening::default(),
        }
    }

    /// From `first` to `last`, both included, and so much further each way.
    fn new(first: Expr, last: Expr, before_ns: i64, after_ns: i64) -> Self {
        Self {
            start: first,
            end: last,
            widening: Widening {
                before_ns,
                after_ns: after_ns.saturating_add(1),
            },
        }
    }

    /// The expression that looks a figure up for this span.
    pub fn logged(&self, figure: LoggedFigure) -> Expr {
        let function = LossFunction::Logged(figure, self.widening);
        Expr::apply(
            Function::Loss(function),
            [self.start.clone(), self.end.clone()],
        )
    }

    /// The condition that nothing in this span was sampled.
    pub fn is_unsampled(&self) -> Expr {
        let one = Expr::word(float_to_word(1.0));
        Expr::apply(
            Function::Same,
            [self.logged(LoggedFigure::LowestShare), one],
        )
    }
}

/// How far the packets behind a plan's rows lie from those rows' times.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    /// The length of the rows' own windows, which end at their rowtimes. It is 0 if they have none.
    window_ns: i64,
    /// How much further they may lie, either way.
    beyond_ns: i64,
    /// Whether some may lie at any distance, as in a long session. The two lengths then give only the usual distance.
    pub is_unbounded: bool,
    /// Whether the rows' times say nothing of their packets', as after an aggregate over the whole input.
    is_timeless: bool,
}

impl Reach {
    /// That of the rows which the root of `plan` is given.
    pub fn of_inputs(plan: &Plan) -> Self {
        let mut widest = Self::default();
        for input in plan.inputs() {
            let reach = Self::of(input);
            widest.window_ns = widest.window_ns.max(reach.window_ns);
            widest.beyond_ns = widest.beyond_ns.max(reach.beyond_ns);
            widest.is_unbounded |= reach.is_unbounded;
            widest.is_timeless |= reach.is_timeless;
        }
        widest
    }

    fn of(plan: &Plan) -> Self {
        let mut reach = Self::of_inputs(plan);
        match plan {
            Plan::Scan { stream, columns } => {
                reach.beyond_ns = stream
                    .tracked_among(columns)
                    .map_or(0, |tracked| tracked.reach_ns);
            }
            Plan::Aggregate {
                grouping: Grouping::Whole,
                ..
            }
            | Plan::Sort { rowtime: None, .. } => reach.is_timeless = true,
            // The planner gives rows this rowtime to make them wait for the end of the input.
            Plan::Project { exprs, .. } if exprs.contains(&Expr::word(END - 1)) => {
                reach.is_timeless = true;
            }
            Plan::Aggregate {
                grouping: Grouping::Sessions { gap_ns, .. },
                ..
            } => {
                reach.beyond_ns = reach.total_ns();
                reach.window_ns = *gap_ns;
                reach.is_unbounded = true;
            }
            Plan::Running { .. } => reach.is_unbounded = true,
            Plan::IntervalJoin { range_ns, .. } => {
                // A later operator may go by either side's time.
                let from_ns = *range_ns.start().min(&0);
                let to_ns = *range_ns.end().max(&0);
                reach.beyond_ns = reach
                    .total_ns()
                    .saturating_add(to_ns.saturating_sub(from_ns));
                reach.window_ns = 0;
            }
            _ => {
                if let Some(shape) = plan.own_shape()
                    && shape != WindowShape::EACH_ROWTIME
                {
                    reach.beyond_ns = reach.total_ns();
                    reach.window_ns = shape.size_ns;
                }
            }
        }
        reach
    }

    /// The most that a packet lies from any of its row's times.
    fn total_ns(self) -> i64 {
        self.window_ns.saturating_add(self.beyond_ns)
    }

    /// The span of the rows that have this rowtime.
    fn around_rowtime(self, rowtime: Expr) -> Span {
        let before_ns = (self.window_ns - 1).max(0).saturating_add(self.beyond_ns);
        Span::new(rowtime.clone(), rowtime, before_ns, self.beyond_ns)
    }
}

/// The span in which any loss can change a row of `plan`. Its root is an aggregate, a join or an OVER call.
pub fn full_span(plan: &Plan) -> Span {
    if Reach::of_inputs(plan).is_unbounded {
        return Span::all_time();
    }
    usual_span(plan)
}

/// As [`full_span`], but without the early parts of long sessions among the input's rows.
pub fn usual_span(plan: &Plan) -> Span {
    let below = Reach::of_inputs(plan);
    if below.is_timeless {
        return Span::all_time();
    }
    let beyond_ns = below.total_ns();
    match plan {
        Plan::Aggregate { grouping, .. } => {
            let start = Expr::Column(AGGREGATE_START_COLUMN);
            let rowtime = Expr::Column(AGGREGATE_ROWTIME_COLUMN);
            match *grouping {
                Grouping::Whole => Span::all_time(),
                Grouping::Windows {
                    shape: WindowShape::EACH_ROWTIME,
                    ..
                } => below.around_rowtime(rowtime),
                Grouping::Windows { .. } => Span::new(start, rowtime, beyond_ns, beyond_ns),
                // A packet that was lost up to one gap before the start would have belonged to the session.
                Grouping::Sessions { gap_ns, .. } => {
                    Span::new(start, rowtime, gap_ns.saturating_add(beyond_ns), beyond_ns)
                }
            }
        }
        Plan::WindowJoin { .. } => below.around_rowtime(joined_key(plan, 0)),
        Plan::Over { rowtime, .. } => below.around_rowtime(Expr::Column(*rowtime)),
        Plan::IntervalJoin { range_ns, .. } => {
            let time = joined_key(plan, 0);
            let before_ns = beyond_ns.saturating_sub(*range_ns.start().min(&0));
            let after_ns = beyond_ns.saturating_add(*range_ns.end().max(&0));
            Span::new(time.clone(), time, before_ns, after_ns)
        }
        _ => Span::all_time(),
    }
}

/// The span of a running call's rows. Where it can be told how far back they look, `plan` gets a column for that.
///
/// A running total with no `ttl_ns` depends on every earlier packet of its key, so its span is all time.
pub fn add_running_span(plan: &mut Plan, ttl_ns: Option<i64>) -> Span {
    let Plan::Running {
        time, partition, ..
    } = &*plan
    else {
        unreachable!("the caller has matched a running call")
    };
    let (time, partition) = (*time, partition.clone());

    // The calls of one SELECT lie directly on each other.
    let mut lowest = &*plan;
    let mut max_lag_rows = Some(0);
    let mut below = &*plan;
    while let Plan::Running {
        input,
        time: its_time,
        partition: its_partition,
        call,
        ..
    } = below
        && (*its_time, its_partition) == (time, &partition)
    {
        max_lag_rows = match call.kind {
            CallKind::Lag(rows) => max_lag_rows.map(|max_rows: usize| max_rows.max(rows)),
            _ => None,
        };
        lowest = below;
        below = input;
    }
    let reach = Reach::of_inputs(lowest);
    let reads_earlier_call = |node: &&Plan| match node {
        Plan::Running { call, .. } => call
            .exprs()
            .any(|expr| expr.reads(|at| at >= below.width())),
        _ => false,
    };
    if reach.is_unbounded || reach.is_timeless || plan.walk().iter().any(reads_earlier_call) {
        return Span::all_time();
    }

    let (earliest_time, idle_ns) = match (max_lag_rows, ttl_ns) {
        (Some(rows), _) => {
            // Where too few rows were seen, one that was missed matters only if its key would still be remembered.
            let when_missing = match ttl_ns {
                Some(ttl_ns) => {
                    let memory_ns = ttl_ns.saturating_mul(rows as i64).min(END / 2);
                    Expr::Column(time).plus(-memory_ns)
                }
                None => Expr::word(START),
            };
            let arguments = vec![Expr::Column(time), when_missing];
            (Call::new(CallKind::Lag(rows), arguments), 0)
        }
        (None, Some(ttl_ns)) => {
            let kind = CallKind::Min(Type::Time);
            (Call::new(kind, vec![Expr::Column(time)]), ttl_ns)
        }
        (None, None) => return Span::all_time(),
    };
    let first = Expr::Column(plan.width());
    *plan = Plan::Running {
        input: plan.take().into(),
        time,
        partition,
        call: earliest_time,
        peers: false,
    };
    let before_ns = reach.total_ns().saturating_add(idle_ns);
    Span::new(first, Expr::Column(time), before_ns, reach.total_ns())
}
