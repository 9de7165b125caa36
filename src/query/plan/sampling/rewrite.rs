//! The walk that puts samples into a plan, and carries their weights up it.

use super::demand::Demand;
use super::estimates::{CarriedTotal, InputSample, WEIGHT_COLUMNS, Weighting, plan_readings};
use super::keys::{are_keys, sample_by};
use super::reach::{add_running_span, full_span};
use super::unit::{Unit, key_names, leading_distinct_count, whole_keys};
use crate::column::float_to_word;
use crate::query::plan::{
    Arithmetic, Call, CallKind, Expr, Function, LoggedFigure, LossFunction, Plan, Query, SampleKey,
    prune,
};

/// A query as it is run where packets can be lost. While none is, it gives the rows of [`Query::plan`].
pub struct SampledPlan {
    pub plan: Plan,
    /// Those of its samples, each once. The branches of a union or a join may differ.
    pub units: Vec<Unit>,
}

impl SampledPlan {
    /// Keys are ranked by `seed`. Those of running calls are forgotten after `ttl_ns` with no row.
    pub fn new(query: &Query, seed: u64, ttl_ns: Option<i64>) -> Self {
        let mut plan = query.plan_with_estimates.clone();
        let columns: Vec<usize> = (0..plan.width()).collect();
        let mut rewriter = Rewriter {
            seed,
            ttl_ns,
            units: Vec::new(),
        };
        let demand = Demand::none(&plan);
        rewriter.rewrite(&mut plan, &demand);
        Self {
            plan: prune(plan, &columns),
            units: rewriter.units,
        }
    }

    /// Whether a brief fall of the share costs it more than the packets of that moment.
    pub fn is_by_key(&self) -> bool {
        self.units.iter().any(|unit| *unit != Unit::Packet)
    }
}

struct Rewriter {
    seed: u64,
    ttl_ns: Option<i64>,
    units: Vec<Unit>,
}

impl Rewriter {
    /// Samples `plan`. If its rows then have weights, it gives [`WEIGHT_COLUMNS`] more columns, and this says how they
    /// were drawn.
    fn rewrite(&mut self, plan: &mut Plan, demand: &Demand) -> Option<Weighting> {
        if plan.is_scan_chain() {
            self.note(Unit::Packet);
            self.sample_batches(plan, Vec::new());
            return Some(Weighting::ByRow);
        }
        let keys = whole_keys(plan, demand);
        if !keys.is_empty() {
            self.keep_whole_keys(plan, keys);
            return Some(Weighting::ByKey);
        }
        if matches!(plan, Plan::Aggregate { .. }) {
            self.rewrite_aggregate(plan, demand);
            return None;
        }

        let width = plan.width();
        let mut input_widths = Vec::new();
        let mut weightings = Vec::new();
        for index in 0..plan.inputs().len() {
            let input = &plan.inputs()[index];
            input_widths.push(input.width());
            let input_demand = demand.on_input(plan, input);
            weightings.push(self.rewrite(&mut plan.inputs_mut()[index], &input_demand));
        }
        let weighting = weightings[0].clone();
        if weighting.is_some()
            && weightings.iter().all(|other| *other == weighting)
            && pass_weights_through(plan, width, input_widths[0])
        {
            return weighting;
        }
        for (input, width) in plan.inputs_mut().iter_mut().zip(input_widths) {
            *input = input.take().project(columns(0..width));
        }
        None
    }

    fn note(&mut self, unit: Unit) {
        if !self.units.contains(&unit) {
            self.units.push(unit);
        }
    }

    fn key(&self, exprs: Vec<Expr>) -> SampleKey {
        SampleKey {
            seed: self.seed,
            exprs,
        }
    }

    fn rank(&self, keys: Vec<Expr>) -> Expr {
        if keys.is_empty() {
            return Expr::NULL;
        }
        Expr::Apply(Function::Loss(LossFunction::Rank(self.seed)), keys)
    }

    /// Samples a stateless plan by `keys`, and weights each row by the share of its own batch.
    fn sample_batches(&self, plan: &mut Plan, keys: Vec<Expr>) {
        sample_by(plan, self.key(keys.clone()));
        let mut exprs = columns(0..plan.width());
        exprs.push(Expr::apply(Function::Loss(LossFunction::Weight), []));
        exprs.push(self.rank(keys));
        *plan = plan.take().project(exprs);
    }

    /// Samples all of `plan` by `keys`, and keeps only the rows whose key was in the sample for all of their span.
    fn keep_whole_keys(&mut self, plan: &mut Plan, keys: Vec<Expr>) {
        self.note(Unit::WholeKey(key_names(plan, &keys)));
        let width = plan.width();
        let span = match plan {
            Plan::Running { .. } => add_running_span(plan, self.ttl_ns),
            _ => full_span(plan),
        };
        sample_by(plan, self.key(keys.clone()));
        plan_whole_readings(plan);

        // The share is looked up once, so that the test and the weight agree.
        let share = Expr::Column(width);
        let mut with_share = columns(0..width);
        with_share.push(span.logged(LoggedFigure::LowestShare));
        let is_whole = Expr::Apply(
            Function::Loss(LossFunction::IsInSample(self.seed)),
            [vec![share.clone()], keys.clone()].concat(),
        );
        let mut weighted = columns(0..width);
        let one = Expr::word(float_to_word(1.0));
        weighted.push(Expr::apply(
            Function::Float(Arithmetic::Divide),
            [one, share],
        ));
        weighted.push(self.rank(keys));
        *plan = plan
            .take()
            .project(with_share)
            .filter(is_whole)
            .project(weighted);
    }

    /// Samples the input of an aggregate whose groups need not be whole.
    fn rewrite_aggregate(&mut self, plan: &mut Plan, demand: &Demand) {
        let leader = leading_distinct_count(plan, demand).cloned();
        let Plan::Aggregate {
            input, keys, calls, ..
        } = plan
        else {
            unreachable!("the caller has matched an aggregate")
        };

        // With the group in the key, a value that many groups have is kept in some of them, and not in all or none.
        let sample = if let Some(call) = leader
            && let counted_key = [keys.clone(), counted_values(&call)].concat()
            && are_keys(input, &counted_key)
        {
            self.note(Unit::CountedValue(key_names(input, &counted_key)));
            self.sample_batches(input, counted_key);
            InputSample::Weighted(Weighting::ByCountedValue {
                call,
                seed: self.seed,
            })
        } else {
            let totals = CarriedTotal::add_all(input, calls);
            let input_demand = Demand {
                is_regrouped: true,
                ..Demand::none(input)
            };
            match self.rewrite(input, &input_demand) {
                Some(weighting) => InputSample::Weighted(weighting),
                None => InputSample::Unweighted(totals),
            }
        };
        plan_readings(plan, &sample);
    }
}

fn columns(positions: std::ops::Range<usize>) -> Vec<Expr> {
    positions.map(Expr::Column).collect()
}

/// What tells a distinct count's values apart. A sketch forgets its values, and keeps only its registers apart.
fn counted_values(call: &Call) -> Vec<Expr> {
    if call.kind == CallKind::ApproxDistinct && !call.distinct {
        let register = Function::Loss(LossFunction::SketchRegister);
        return vec![Expr::Apply(register, call.arguments.clone())];
    }
    call.arguments.clone()
}

/// Plans the readings of every aggregate in a plan that is sampled by whole keys.
fn plan_whole_readings(plan: &mut Plan) {
    for input in plan.inputs_mut() {
        plan_whole_readings(input);
    }
    plan_readings(plan, &InputSample::WholeGroups);
}

/// Makes the root of `plan` give its inputs' weights after its own `width` columns. Returns false, and changes
/// nothing, if its rows depend on each other, so that the weights would not fit them.
fn pass_weights_through(plan: &mut Plan, width: usize, input_width: usize) -> bool {
    let weights = input_width..input_width + WEIGHT_COLUMNS;
    match plan {
        Plan::Filter { keep, .. } => keep.extend(weights),
        Plan::Project { exprs, .. } => exprs.extend(columns(weights)),
        Plan::Interleave { .. }
        | Plan::Sort {
            skip: 0,
            limit: None,
            ..
        } => {}
        Plan::Windows { .. } | Plan::Number { .. } => {
            // The column that it appends has come after the weights.
            let mut exprs = columns(0..width - 1);
            exprs.push(Expr::Column(weights.end));
            exprs.extend(columns(weights));
            *plan = plan.take().project(exprs);
        }
        _ => return false,
    }
    true
}
