//! Turns queries into a graph to place, with rates and ratios measured on a sample trace of each tap.
//!
//! Each operator's part of the plan is run as a query of its own, and its bytes are counted. What needs no state, and
//! the first step of an aggregate, is done for each tap apart; the rest sees the taps merged.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::catalog::ON_TIME;
use crate::column::time::SECOND_NS;
use crate::column::{Table, Type};
use crate::distributed::place::{Graph, Operator, Source};
use crate::engine::{Config, Run, RunHandle};
use crate::error::{Error, Result};
use crate::input::source::{Input, PacketStream};
use crate::output::sink::Sinks;
use crate::query::plan::{Call, Expr, Grouping, Kind, Plan, Query, Shape};

pub struct Tap {
    pub host: usize,
    pub trace: Input,
}

pub struct Sampled {
    /// Its rates are in bytes a second. Delays are not measured, and are 0.
    pub graph: Graph,
    pub is_damaged: bool,
}

/// An operator to be, and the plan that gives what it sends.
struct Step {
    name: String,
    plan: Plan,
    feed: Feed,
}

enum Feed {
    Tap(usize),
    Steps(Vec<usize>),
}

pub fn measure(queries: &[Query], taps: &[Tap], sink: usize) -> Result<Sampled> {
    let mut steps = Vec::new();
    for query in queries {
        let first = steps.len();
        split(&query.plan, taps.len(), &mut steps);
        for (step, number) in steps[first..].iter_mut().zip(1..) {
            step.name = format!("{}.{number} {}", query.name, step.name);
        }
    }
    let (mut graph, mut is_damaged) = (
        Graph {
            sink,
            ..Graph::default()
        },
        false,
    );
    let (mut rates, mut all_seconds) = (vec![0.0; steps.len()], 0f64);
    let mut run = |inputs: Vec<Input>, is_wanted: &dyn Fn(&Feed) -> bool, seconds: f64| {
        let wanted = Vec::from_iter((0..steps.len()).filter(|&at| is_wanted(&steps[at].feed)));
        let counts = Vec::from_iter(wanted.iter().map(|_| Arc::new(AtomicU64::new(0))));
        let probes = wanted.iter().zip(counts.clone()).map(|(&at, count)| {
            // A row with no columns, as count(*) reads, still has to be told of.
            (steps[at].plan.clone(), move |rows: &Table| {
                count.fetch_add(rows.heap_bytes().max(rows.rows) as u64, Relaxed);
            })
        });
        is_damaged |= probe(inputs, probes.collect())?;
        wanted
            .iter()
            .zip(counts)
            .for_each(|(&at, count)| rates[at] = count.load(Relaxed) as f64 / seconds);
        Ok::<_, Error>(())
    };
    for (at, Tap { host, trace }) in taps.iter().enumerate() {
        let (bytes, seconds) = extent(trace)?;
        graph.sources.push(Source {
            name: format!("{host}={}", trace.name()),
            host: *host,
            rate: bytes / seconds,
        });
        run(
            vec![trace.clone()],
            &|feed| matches!(feed, Feed::Tap(tap) if *tap == at),
            seconds,
        )?;
        all_seconds = all_seconds.max(seconds);
    }
    run(
        taps.iter().map(|tap| tap.trace.clone()).collect(),
        &|feed| matches!(feed, Feed::Steps(_)),
        all_seconds,
    )?;

    for (step, rate) in steps.iter().zip(&rates) {
        let (inputs, incoming): (Vec<_>, Vec<_>) = match &step.feed {
            Feed::Tap(tap) => (
                vec![graph.sources[*tap].name.clone()],
                vec![graph.sources[*tap].rate],
            ),
            Feed::Steps(earlier) => earlier
                .iter()
                .map(|&at| (steps[at].name.clone(), rates[at]))
                .unzip(),
        };
        let ratio = Some(rate / incoming.iter().sum::<f64>())
            .filter(|ratio| ratio.is_finite())
            .unwrap_or(0.0);
        graph.operators.push(Operator {
            name: step.name.clone(),
            inputs,
            ratio,
            delay_ms: 0.0,
        });
    }
    Ok(Sampled { graph, is_damaged })
}

/// Adds the steps of a plan, and gives those that send its rows.
fn split(plan: &Plan, taps: usize, steps: &mut Vec<Step>) -> Vec<usize> {
    let at_taps = |name: &str, plan: &Plan, steps: &mut Vec<Step>| {
        steps.extend((0..taps).map(|tap| Step {
            name: name.into(),
            plan: plan.clone(),
            feed: Feed::Tap(tap),
        }));
        Vec::from_iter(steps.len() - taps..steps.len())
    };
    if plan.is_stateless() {
        return at_taps("filter", plan, steps);
    }
    // What only filters or computes goes with the operator below it.
    let mut core = plan;
    while let Plan::Filter { input, .. }
    | Plan::Project { input, .. }
    | Plan::Windows { input, .. } = core
    {
        core = input;
    }
    let inputs = match partial(core) {
        Some(partial) => at_taps("partial aggregate", &partial, steps),
        None => core
            .inputs()
            .iter()
            .flat_map(|input| split(input, taps, steps))
            .collect(),
    };
    let name = match core {
        Plan::Aggregate { .. } => "aggregate",
        Plan::WindowJoin { .. } | Plan::IntervalJoin { .. } => "join",
        Plan::Over { .. } | Plan::Running { .. } => "over",
        Plan::Sort { .. } | Plan::Interleave { .. } => "sort",
        Plan::Limit { .. } => "limit",
        _ => "number",
    };
    steps.push(Step {
        name: name.into(),
        plan: plan.clone(),
        feed: Feed::Steps(inputs),
    });
    vec![steps.len() - 1]
}

/// Rows about as large as an aggregate's state: one for each pane, group and distinct value.
fn partial(plan: &Plan) -> Option<Plan> {
    let Plan::Aggregate {
        input,
        grouping,
        keys,
        calls,
    } = plan
    else {
        return None;
    };
    let grouping = match *grouping {
        _ if !input.is_stateless() => return None,
        Grouping::Sessions { .. } => return None,
        Grouping::Whole => Grouping::Whole,
        Grouping::Windows {
            time,
            shape,
            lag_ns,
        } => Grouping::Windows {
            time,
            shape: Shape {
                slide_ns: shape.pane_ns(),
                size_ns: shape.pane_ns(),
            },
            lag_ns,
        },
    };
    let (distinct, calls): (Vec<_>, _) = calls.iter().cloned().partition(|call| call.distinct);
    let keys = keys
        .iter()
        .cloned()
        .chain(distinct.into_iter().flat_map(|call| call.arguments))
        .collect();
    Some(Plan::Aggregate {
        input: input.clone(),
        grouping,
        keys,
        calls,
    })
}

/// A trace's bytes, and the seconds from its first packet to its last.
fn extent(trace: &Input) -> Result<(f64, f64)> {
    let call = |kind| Call {
        kind,
        arguments: vec![Expr::Column(0)],
        distinct: false,
        filter: None,
    };
    let plan = Plan::Aggregate {
        input: Plan::Scan {
            stream: PacketStream::Packets.schema(),
            columns: vec![ON_TIME],
        }
        .into(),
        grouping: Grouping::Whole,
        keys: Vec::new(),
        calls: vec![call(Kind::Min(Type::Time)), call(Kind::Max(Type::Time))],
    };
    let span_ns = Arc::new(AtomicU64::new(0));
    let seen = span_ns.clone();
    let note = move |rows: &Table| {
        if let [Some(first), Some(last)] =
            [2, 3].map(|at| rows.columns[at].cells().next().and_then(|cell| cell.word()))
        {
            seen.store(last.abs_diff(first), Relaxed);
        }
    };
    probe(vec![trace.clone()], vec![(plan, note)])?;
    match (trace.size(), span_ns.load(Relaxed)) {
        (None, _) => Err(
            Error::failure("a sample is read several times, so it must be a file")
                .within(trace.name()),
        ),
        (_, 0) => Err(
            Error::failure("a sample needs packets at two times or more to have a rate")
                .within(trace.name()),
        ),
        (Some(bytes), span_ns) => Ok((bytes as f64, span_ns as f64 / SECOND_NS as f64)),
    }
}

/// Runs each plan into its sink, and says whether an input was damaged.
fn probe(
    inputs: Vec<Input>,
    probes: Vec<(Plan, impl FnMut(&Table) + Send + 'static)>,
) -> Result<bool> {
    if probes.is_empty() {
        return Ok(false);
    }
    let (plans, sinks): (Vec<_>, Vec<_>) = probes.into_iter().unzip();
    let query = |(plan, number): (Plan, u32)| Query {
        name: format!("step {number}"),
        priority: 1,
        plan,
        outputs: Vec::new(),
    };
    let mut sinks = sinks.into_iter();
    let sinks: Sinks =
        Box::new(move |_| Ok(Box::new(sinks.next().expect("each query opens one sink"))));
    let (config, queries) = (
        Config {
            inputs,
            ..Config::default()
        },
        plans.into_iter().zip(1..).map(query).collect(),
    );
    let outcome = Run::start(config, queries, sinks)?.finish();
    outcome
        .first_error()
        .map_or(Ok(outcome.counts.damaged), Err)
}
