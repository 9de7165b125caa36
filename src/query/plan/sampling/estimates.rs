//! Plans `estimate()`, `margin()` and `complete()` for one aggregate, from plain calls and the loss log.
//!
//! The estimator is Horvitz and Thompson's (1952): a row that had a chance p of being seen counts 1/p times. It is
//! planned as the plain total plus a correction, so it costs little, and is exact, while nothing is sampled.

use std::collections::BTreeSet;

use super::reach::{full_span, usual_span};
use crate::column::{Type, float_to_word};
use crate::query::plan::node::AGGREGATE_KEYS_COLUMN;
use crate::query::plan::{
    Call, CallKind, Expr, Function, Grouping, LoggedFigure, LossFunction, Plan, Reading,
    SampleFigure, UnplannedLoss,
};

/// What the rows that an aggregate is given stand for.
#[derive(Clone)]
pub enum InputSample {
    /// Each group that comes out has had all of its rows.
    WholeGroups,
    /// They are a sample, and their last two columns are their weights and the ranks of their keys.
    Weighted(Weighting),
    /// They were computed from a sample, and no weight fits them. Only the sums of these columns can be estimated.
    Unweighted(Vec<CarriedTotal>),
}

#[derive(Clone, PartialEq)]
pub enum Weighting {
    /// Each row was drawn by itself, and its rank is NULL.
    Rows,
    /// The rows of one rank were drawn together.
    Keys,
    /// The values that this call counts were drawn for each group. For the other totals the rows are as in `Rows`.
    CountedValues { call: Call, seed: u64 },
}

/// A column that holds an inner aggregate's totals of packets, and the columns that were added to estimate their sum.
///
/// In `SELECT estimate(sum(n)) FROM (SELECT src, count(*) AS n ...)`, no weight fits an inner row. So the inner
/// aggregate also gives each row's correction and variance, and the outer one adds those up.
#[derive(Clone, Copy)]
pub struct CarriedTotal {
    column: usize,
    plain: usize,
    correction: usize,
    variance: usize,
}

impl CarriedTotal {
    /// Adds those columns to `input` for each estimated sum among `calls` whose argument is such a total. There are
    /// none if a key or a FILTER reads an inner total, since a sampled total would put rows in the wrong place.
    pub fn add_all(input: &mut Plan, keys: &[Expr], calls: &[Call]) -> Vec<Self> {
        let mut totals = Vec::new();
        let filters = calls.iter().filter_map(|call| call.filter.as_ref());
        let choosing_columns = keys.iter().chain(filters).flat_map(Expr::columns);
        if reads_call(input, choosing_columns.collect()) {
            return totals;
        }
        for call in calls.iter().filter(|call| call.is_estimated()) {
            if let Some(column) = summed_column(call)
                && let Some(total) = Self::add(input, column)
            {
                totals.push(total);
            }
        }
        totals
    }

    fn add(input: &mut Plan, column: usize) -> Option<Self> {
        let mut add = |reading| add_reading(input, column, reading);
        Some(Self {
            column,
            plain: add(Reading::Value)?,
            correction: add(Reading::Sample(SampleFigure::Correction))?,
            variance: add(Reading::Sample(SampleFigure::Variance))?,
        })
    }
}

/// Whether any of `columns` is made from a call, where `plan` is an aggregate under any number of projections.
fn reads_call(plan: &Plan, columns: BTreeSet<usize>) -> bool {
    match plan {
        Plan::Project { input, exprs } => {
            let below = columns.iter().flat_map(|&column| exprs[column].columns());
            reads_call(input, below.collect())
        }
        Plan::Aggregate { keys, .. } => columns
            .last()
            .is_some_and(|&column| column >= AGGREGATE_KEYS_COLUMN + keys.len()),
        _ => false,
    }
}

/// The column that a plain `sum` adds up, if its argument is one.
fn summed_column(call: &Call) -> Option<usize> {
    match (call.kind, &call.arguments[..]) {
        (CallKind::Sum(_), &[Expr::Column(column)]) => Some(column),
        _ => None,
    }
}

/// Appends a column with another reading of the total in `column`, and returns its position. `None` unless that is a
/// count or a sum of packets, in groups that share no packet and that no filter has chosen among.
fn add_reading(plan: &mut Plan, column: usize, reading: Reading) -> Option<usize> {
    match plan {
        Plan::Project { input, exprs } => {
            let Expr::Column(below) = exprs[column] else {
                return None;
            };
            exprs.push(Expr::Column(add_reading(input, below, reading)?));
        }
        Plan::Aggregate {
            input,
            grouping,
            keys,
            calls,
        } => {
            let call = &calls[column.checked_sub(AGGREGATE_KEYS_COLUMN + keys.len())?];
            let overlaps = matches!(grouping, Grouping::Windows { shape, .. } if shape.slide_ns < shape.size_ns);
            let is_total =
                call.is_total() && matches!(call.reading, Reading::Value | Reading::Estimate);
            if !is_total || call.counts_distinct() || overlaps || !input.is_stateless() {
                return None;
            }
            calls.push(call.with_reading(reading));
        }
        _ => return None,
    }
    Some(plan.width() - 1)
}

/// The columns that a weighted relation has after its own.
pub const WEIGHT_COLUMNS: usize = 2;

/// Replaces an aggregate with one that has only plain calls, and a projection that gives the same columns.
pub fn plan_readings(plan: &mut Plan, sample: &InputSample) {
    let Plan::Aggregate { calls, keys, .. } = &*plan else {
        return;
    };
    if calls.iter().all(|call| call.reading == Reading::Value) {
        return;
    }
    let asked = calls.clone();
    let first_call = AGGREGATE_KEYS_COLUMN + keys.len();
    let mut planner = ReadingPlanner {
        aggregate: plan,
        sample,
        first_call,
        calls: Vec::new(),
    };
    let mut exprs: Vec<Expr> = (0..first_call).map(Expr::Column).collect();
    for call in &asked {
        exprs.push(planner.reading(call));
    }

    let planned = planner.calls;
    if let Plan::Aggregate { calls, .. } = plan {
        *calls = planned;
    }
    *plan = plan.take().project(exprs);
}

struct ReadingPlanner<'a> {
    aggregate: &'a Plan,
    sample: &'a InputSample,
    /// The column of the aggregate's first call.
    first_call: usize,
    /// The plain calls that are needed so far.
    calls: Vec<Call>,
}

impl ReadingPlanner<'_> {
    /// The expression that gives what `asked` asks for, over the aggregate's columns.
    fn reading(&mut self, asked: &Call) -> Expr {
        let plain = asked.with_reading(Reading::Value);
        let survived = usual_span(self.aggregate).logged(LoggedFigure::Survived);
        match asked.reading {
            Reading::Value => self.column_of(plain),
            Reading::Sample(figure) => self.sample_figure(&plain, figure),
            Reading::Estimate => {
                let function = LossFunction::Estimate(plain.total_type(), self.unplanned(&plain));
                let total = match self.carried_total(&plain) {
                    Some(carried) => self.sum_of(&plain, plain.total_type(), carried.plain),
                    None => self.column_of(plain.clone()),
                };
                let correction = self.sample_figure(&plain, SampleFigure::Correction);
                let mut survived = survived;
                if self.is_changed_wholly_by_loss() {
                    let is_intact = usual_span(self.aggregate).logged(LoggedFigure::IsIntact);
                    let may_be_intact = Expr::apply(Function::Coalesce, [is_intact, Expr::word(1)]);
                    survived = Expr::apply(Function::Case, [may_be_intact, survived]);
                }
                Expr::apply(Function::Loss(function), [total, correction, survived])
            }
            Reading::Margin => {
                let function = LossFunction::Margin(plain.total_type());
                let variance = self.sample_figure(&plain, SampleFigure::Variance);
                let lowest_share = usual_span(self.aggregate).logged(LoggedFigure::LowestShare);
                let unseen = self.unseen_value(&plain);
                Expr::apply(
                    Function::Loss(function),
                    [variance, survived, lowest_share, unseen],
                )
            }
            Reading::IsComplete => full_span(self.aggregate).logged(match self.sample {
                InputSample::WholeGroups => LoggedFigure::IsIntact,
                InputSample::Weighted(_) | InputSample::Unweighted(_) => LoggedFigure::IsLossless,
            }),
        }
    }

    fn input(&self) -> &Plan {
        &self.aggregate.inputs()[0]
    }

    fn column_of(&mut self, call: Call) -> Expr {
        let known = self.calls.iter().position(|known| *known == call);
        let index = known.unwrap_or_else(|| {
            self.calls.push(call);
            self.calls.len() - 1
        });
        Expr::Column(self.first_call + index)
    }

    fn carried_total(&self, call: &Call) -> Option<CarriedTotal> {
        let InputSample::Unweighted(totals) = self.sample else {
            return None;
        };
        let column = summed_column(call)?;
        totals.iter().copied().find(|total| total.column == column)
    }

    /// The sum of a column over the rows that `call` reads.
    fn sum_of(&mut self, call: &Call, kind: Type, column: usize) -> Expr {
        self.column_of(Call {
            filter: call.filter.clone(),
            ..Call::new(CallKind::Sum(kind), vec![Expr::Column(column)])
        })
    }

    /// What one more row would add to a total. A margin is at least that of one such row, or it would be 0 where
    /// the sample missed them all. This is 0 where the variance needs no such allowance.
    fn unseen_value(&mut self, call: &Call) -> Expr {
        if !matches!(self.sample, InputSample::Weighted(_)) || call.counts_distinct() {
            return Expr::word(float_to_word(0.0));
        }
        if call.kind == CallKind::Count {
            return Expr::word(float_to_word(1.0));
        }
        // The mean of an interval would be an interval.
        let kind = match call.total_type() {
            Type::Float => Type::Float,
            _ => Type::Int,
        };
        self.column_of(Call {
            filter: call.filter.clone(),
            ..Call::new(CallKind::Avg(kind), call.arguments.clone())
        })
    }

    /// Only a total of single packets falls in proportion to the packets that are lost.
    fn unplanned(&self, call: &Call) -> UnplannedLoss {
        let only_orders_packets = |node: &Plan| {
            node.is_stateless()
                || matches!(
                    node,
                    Plan::Sort { limit: None, .. } | Plan::Resample { .. } | Plan::Number { .. }
                )
        };
        let is_of_packets = self.input().walk().into_iter().all(only_orders_packets);
        let is_proportional =
            (is_of_packets && !call.counts_distinct()) || self.carried_total(call).is_some();
        if is_proportional && !self.is_changed_wholly_by_loss() {
            UnplannedLoss::Proportional
        } else {
            UnplannedLoss::Unknown
        }
    }

    /// Whether the least loss can take away all of the input's rows, as it does the groups that are `complete()`.
    fn is_changed_wholly_by_loss(&self) -> bool {
        let is_complete = |function: &Function| {
            matches!(
                function,
                Function::Loss(LossFunction::Logged(
                    LoggedFigure::IsIntact | LoggedFigure::IsLossless,
                    _
                ))
            )
        };
        self.input().calls(is_complete) || self.input().scans_tracked_rows()
    }

    fn sample_figure(&mut self, call: &Call, figure: SampleFigure) -> Expr {
        let zero = Expr::word(float_to_word(0.0));
        if let Some(carried) = self.carried_total(call) {
            let column = match figure {
                SampleFigure::Correction => carried.correction,
                SampleFigure::Variance => carried.variance,
            };
            let sum = self.sum_of(call, Type::Float, column);
            return Expr::apply(Function::Coalesce, [sum, zero]);
        }
        match self.sample {
            InputSample::WholeGroups => return zero,
            InputSample::Weighted(weighting) if !call.counts_distinct() => {
                return self.weighted_figure(call, weighting, figure);
            }
            InputSample::Weighted(Weighting::CountedValues {
                call: sampled,
                seed,
            }) if sampled.counts_same_values(call) => {
                // It reads the plain call's state, so that must be kept although its result may not be wanted.
                let total = self.column_of(call.clone());
                let figure = self.column_of(Call {
                    kind: CallKind::DistinctSample(figure, *seed),
                    ..call.clone()
                });
                return Expr::apply(Function::Case, [total.not_null(), figure]);
            }
            InputSample::Weighted(_) | InputSample::Unweighted(_) => {}
        }
        // There is no sound estimate, unless nothing was sampled.
        let is_unsampled = usual_span(self.aggregate).is_unsampled();
        Expr::apply(Function::Case, [is_unsampled, zero])
    }

    fn weighted_figure(
        &mut self,
        call: &Call,
        weighting: &Weighting,
        figure: SampleFigure,
    ) -> Expr {
        let weight_column = self.input().width() - WEIGHT_COLUMNS;
        let mut arguments = vec![Expr::Column(weight_column), added_value(call)];
        let kind = if figure == SampleFigure::Variance && *weighting == Weighting::Keys {
            arguments.push(Expr::Column(weight_column + 1));
            CallKind::ClusterVariance
        } else {
            CallKind::WeightedSample(figure)
        };
        self.column_of(Call {
            filter: call.filter.clone(),
            ..Call::new(kind, arguments)
        })
    }
}

/// What a row adds to a count or a sum, as a double.
fn added_value(call: &Call) -> Expr {
    let one = Expr::word(float_to_word(1.0));
    match (call.kind, call.arguments.first()) {
        (CallKind::Sum(Type::Float), Some(value)) => value.clone(),
        (CallKind::Sum(_), Some(value)) => {
            Expr::apply(Function::Cast(Type::Int, Type::Float), [value.clone()])
        }
        (_, Some(counted)) => Expr::apply(Function::Case, [counted.clone().not_null(), one]),
        (_, None) => one,
    }
}
