//! Turns queries into a graph to place, with rates and ratios measured on a sample trace of each tap.
//!
//! Each query's plan is cut into operators. The plan up to each operator is then run as a query of its own, and the
//! bytes of its rows are counted. Filters and partial aggregates are made once for each tap, and see only its sample.
//! The other operators see all the samples merged.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::catalog::ON_TIME;
use crate::column::time::SECOND_NS;
use crate::column::zone::Zone;
use crate::column::{Table, Type};
use crate::distributed::place::{Graph, Operator, Source};
use crate::engine::{Config, Run, RunHandle};
use crate::error::{Error, Result};
use crate::input::source::{Input, PacketStream};
use crate::output::sink::Sinks;
use crate::query::plan::{Call, CallKind, Expr, Grouping, Plan, Query, WindowShape};

/// A place where traffic is captured, and a sample of that traffic.
#[derive(Clone)]
pub struct TapSample {
    /// The tap's row of the latency matrix.
    pub host: usize,
    /// It must be a file, since it is read several times.
    pub trace: Input,
}

/// The result of running queries on samples.
pub struct MeasuredGraph {
    /// Its rates are in bytes a second. Delays are not measured, and are 0.
    pub graph: Graph,
    /// Whether some of a sample could not be read.
    pub is_damaged: bool,
}

/// An operator of the graph, while it is being measured.
struct SampledOperator {
    name: String,
    /// The plan, from the packets up, that gives the rows which the operator sends.
    plan: Plan,
    upstream: Upstream,
    /// What it sends, in bytes a second. It is 0 until its plan has been run.
    rate: f64,
}

/// What an operator reads.
#[derive(PartialEq)]
enum Upstream {
    /// The packets of the tap with this index.
    Tap(usize),
    /// The rows of the operators with these indices.
    Operators(Vec<usize>),
}

/// Makes a graph with a source for each tap, and the operators of all the queries. `sink` is the host of the results.
pub fn measure(queries: &[Query], taps: &[TapSample], sink: usize) -> Result<MeasuredGraph> {
    let mut operators = Vec::new();
    for query in queries {
        let first = operators.len();
        add_operators(&query.plan, taps.len(), &mut operators);
        for (operator, number) in operators[first..].iter_mut().zip(1..) {
            operator.name = format!("{}.{number} {}", query.name, operator.name);
        }
    }

    let mut sources = Vec::new();
    let mut is_damaged = false;
    let mut max_duration_s: f64 = 0.0;
    for (index, tap) in taps.iter().enumerate() {
        let size = trace_size(&tap.trace)?;
        max_duration_s = max_duration_s.max(size.duration_s);
        sources.push(Source {
            name: format!("{}={}", tap.host, tap.trace.name()),
            host: tap.host,
            rate: size.bytes as f64 / size.duration_s,
        });
        let at_this_tap = operators
            .iter_mut()
            .filter(|operator| operator.upstream == Upstream::Tap(index))
            .collect();
        is_damaged |= measure_rates(at_this_tap, vec![tap.trace.clone()], size.duration_s)?;
    }
    let after_merge = operators
        .iter_mut()
        .filter(|operator| matches!(operator.upstream, Upstream::Operators(_)))
        .collect();
    let all_traces = taps.iter().map(|tap| tap.trace.clone()).collect();
    is_damaged |= measure_rates(after_merge, all_traces, max_duration_s)?;

    let graph = Graph {
        sink,
        operators: operators
            .iter()
            .map(|operator| operator.for_graph(&sources, &operators))
            .collect(),
        sources,
    };
    Ok(MeasuredGraph { graph, is_damaged })
}

impl SampledOperator {
    /// The operator with its inputs by name, and its rate as a ratio to theirs.
    fn for_graph(&self, sources: &[Source], operators: &[Self]) -> Operator {
        let mut inputs = Vec::new();
        let mut input_rate = 0.0;
        match &self.upstream {
            Upstream::Tap(tap) => {
                inputs.push(sources[*tap].name.clone());
                input_rate += sources[*tap].rate;
            }
            Upstream::Operators(indices) => {
                for &index in indices {
                    inputs.push(operators[index].name.clone());
                    input_rate += operators[index].rate;
                }
            }
        }
        // An operator that got no rows has no ratio.
        let ratio = self.rate / input_rate;
        Operator {
            name: self.name.clone(),
            inputs,
            ratio: if ratio.is_finite() { ratio } else { 0.0 },
            delay_ms: 0.0,
        }
    }
}

/// Adds the operators of a plan, each after its inputs. Gives the indices of those that send the plan's rows.
fn add_operators(
    plan: &Plan,
    tap_count: usize,
    operators: &mut Vec<SampledOperator>,
) -> Vec<usize> {
    if plan.is_stateless() {
        return add_for_each_tap("filter", plan, tap_count, operators);
    }
    // A node that only filters or computes is counted with the stateful node that it reads.
    let mut stateful = plan;
    while let Plan::Filter { input, .. }
    | Plan::Project { input, .. }
    | Plan::Windows { input, .. } = stateful
    {
        stateful = input;
    }

    let mut inputs = Vec::new();
    if let Some(partial) = partial_aggregate(stateful) {
        inputs = add_for_each_tap("partial aggregate", &partial, tap_count, operators);
    } else {
        for input in stateful.inputs() {
            inputs.extend(add_operators(input, tap_count, operators));
        }
    }
    let name = match stateful {
        Plan::Aggregate { .. } => "aggregate",
        Plan::WindowJoin { .. } | Plan::IntervalJoin { .. } => "join",
        Plan::Over { .. } | Plan::Running { .. } => "over",
        Plan::Sort { .. } | Plan::Interleave { .. } => "sort",
        Plan::Limit { .. } => "limit",
        _ => "number",
    };
    operators.push(SampledOperator {
        name: name.into(),
        plan: plan.clone(),
        upstream: Upstream::Operators(inputs),
        rate: 0.0,
    });
    vec![operators.len() - 1]
}

/// Adds a copy of one operator for each tap, and gives their indices.
fn add_for_each_tap(
    name: &str,
    plan: &Plan,
    tap_count: usize,
    operators: &mut Vec<SampledOperator>,
) -> Vec<usize> {
    let first = operators.len();
    for tap in 0..tap_count {
        operators.push(SampledOperator {
            name: name.into(),
            plan: plan.clone(),
            upstream: Upstream::Tap(tap),
            rate: 0.0,
        });
    }
    (first..operators.len()).collect()
}

/// If `plan` is an aggregate that each tap can begin alone, a plan whose rows are about as large as the state that a
/// tap would send: one row for each pane, group and distinct value.
fn partial_aggregate(plan: &Plan) -> Option<Plan> {
    let Plan::Aggregate {
        input,
        grouping,
        keys,
        calls,
    } = plan
    else {
        return None;
    };
    if !input.is_stateless() {
        return None;
    }
    let mut grouping = *grouping;
    match &mut grouping {
        Grouping::Whole => {}
        Grouping::Windows { shape, fill, .. } => {
            *fill = None;
            *shape = WindowShape::tumbling(shape.pane_ns());
        }
        // Where a session ends depends on the packets of every tap.
        Grouping::Sessions { .. } => return None,
    }

    let mut keys = keys.clone();
    let mut plain_calls = Vec::new();
    for call in calls {
        if call.distinct {
            keys.extend(call.arguments.iter().cloned());
        } else {
            plain_calls.push(call.clone());
        }
    }
    Some(Plan::Aggregate {
        input: input.clone(),
        grouping,
        keys,
        calls: plain_calls,
    })
}

/// Sets each operator's rate by running its plan on `traces`, which last `duration_s`. Says whether one was damaged.
fn measure_rates(
    operators: Vec<&mut SampledOperator>,
    traces: Vec<Input>,
    duration_s: f64,
) -> Result<bool> {
    let plans = operators.iter().map(|operator| operator.plan.clone());
    // A row with no columns, such as count(*) reads, must still be sent. It counts as one byte.
    let bytes_of = |rows: &Table| rows.heap_bytes().max(rows.rows) as u64;
    let totals = run_plans(plans.collect(), traces, bytes_of)?;
    for (operator, bytes) in operators.into_iter().zip(totals.by_plan) {
        operator.rate = bytes as f64 / duration_s;
    }
    Ok(totals.is_damaged)
}

/// How large and how long a trace is.
struct TraceSize {
    /// The size of its file.
    bytes: u64,
    /// The seconds from its first packet to its last. It is never 0.
    duration_s: f64,
}

fn trace_size(trace: &Input) -> Result<TraceSize> {
    let totals = run_plans(vec![time_range_plan()], vec![trace.clone()], time_range_ns)?;
    let Some(bytes) = trace.size() else {
        let error = Error::failure("a sample is read several times, so it must be a file");
        return Err(error.within(trace.name()));
    };
    let duration_ns = totals.by_plan[0];
    if duration_ns == 0 {
        let error = Error::failure("a sample needs packets at two times or more to have a rate");
        return Err(error.within(trace.name()));
    }
    Ok(TraceSize {
        bytes,
        duration_s: duration_ns as f64 / SECOND_NS as f64,
    })
}

/// A plan that gives one row, whose last two columns are the first and the last time of the packets that are not late.
fn time_range_plan() -> Plan {
    let scan = Plan::Scan {
        stream: PacketStream::Packets.schema(),
        columns: vec![ON_TIME],
    };
    let call = |kind| Call::new(kind, vec![Expr::Column(0)]);
    Plan::Aggregate {
        input: scan.into(),
        grouping: Grouping::Whole,
        keys: Vec::new(),
        calls: vec![
            call(CallKind::Min(Type::Time)),
            call(CallKind::Max(Type::Time)),
        ],
    }
}

/// The time between the two in the row of [`time_range_plan`], or 0 if no packet had a time.
fn time_range_ns(rows: &Table) -> u64 {
    if let [.., first, last] = &rows.columns[..]
        && let Some(first_ns) = first.cells().next().and_then(|cell| cell.word())
        && let Some(last_ns) = last.cells().next().and_then(|cell| cell.word())
    {
        last_ns.abs_diff(first_ns)
    } else {
        0
    }
}

/// What [`run_plans`] found.
struct PlanTotals {
    /// A sum for each plan, in the order of the plans.
    by_plan: Vec<u64>,
    /// Whether some of a trace could not be read.
    is_damaged: bool,
}

/// Runs the plans on the merged traces, and sums `amount_of` over the tables of rows that each gives.
fn run_plans(
    plans: Vec<Plan>,
    traces: Vec<Input>,
    amount_of: fn(&Table) -> u64,
) -> Result<PlanTotals> {
    if plans.is_empty() {
        return Ok(PlanTotals {
            by_plan: Vec::new(),
            is_damaged: false,
        });
    }
    let mut queries = Vec::new();
    let mut totals = Vec::new();
    for (plan, number) in plans.into_iter().zip(1..) {
        queries.push(Query {
            name: format!("step {number}"),
            priority: 1,
            plan_with_estimates: plan.clone(),
            plan,
            outputs: Vec::new(),
            metrics: None,
            zone: Zone::UTC,
        });
        totals.push(Arc::new(AtomicU64::new(0)));
    }
    // The engine opens one sink for each query, in the order of the queries.
    let mut unassigned = totals.clone().into_iter();
    let sinks: Sinks = Box::new(move |_| {
        let total = unassigned.next().expect("each query opens one sink");
        Ok(Box::new(move |rows: &Table| {
            total.fetch_add(amount_of(rows), Relaxed);
        }))
    });
    let config = Config {
        inputs: traces,
        ..Config::default()
    };

    let outcome = Run::start(config, queries, sinks)?.finish();
    if let Some(error) = outcome.first_error() {
        return Err(error);
    }
    Ok(PlanTotals {
        by_plan: totals.iter().map(|total| total.load(Relaxed)).collect(),
        is_damaged: outcome.counts.damaged,
    })
}
