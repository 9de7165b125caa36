//! Chooses the unit by which a query is sampled.
//!
//! Totals over many packets are best estimated from a sample of packets: a sample of flows misses whole heavy ones.
//! But a row that rests on what a key did not send is true only if all of that key's packets were seen.

use std::fmt::{self, Display, Formatter};

use super::demand::{ColumnUse, Demand};
use super::keys::{own_keys, scanned_key};
use super::reach::Reach;
use crate::catalog::TrackedPart;
use crate::column::Value;
use crate::query::plan::node::AGGREGATE_KEYS_COLUMN;
use crate::query::plan::{
    Arithmetic, Call, CallKind, Expr, Function, Grouping, JoinKind, Plan, Reading, WindowShape,
};

/// What a sample keeps or drops together. A key is given by the names of the columns that it is made from.
#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    Packet,
    /// All the packets of a connection, in the table of connections. So that table does less, too.
    Connection,
    /// All the packets of a key, so that its rows are true.
    WholeKey(Vec<String>),
    /// All the packets of a group that have one value of what its DISTINCT counts.
    CountedValue(Vec<String>),
    /// The rows need all the packets of their time, and have no key. None is given for a time that was sampled.
    AllOrNothing,
}

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packet => f.write_str("by packet"),
            Self::Connection => f.write_str("by whole connections"),
            Self::WholeKey(names) => write!(f, "by whole keys of ({})", names.join(", ")),
            Self::CountedValue(names) => write!(f, "by distinct values of ({})", names.join(", ")),
            Self::AllOrNothing => {
                f.write_str("by packet, with no rows for a time that was sampled")
            }
        }
    }
}

/// The names of the scanned columns that `keys` of `plan` read.
pub fn key_names(plan: &Plan, keys: &[Expr]) -> Vec<String> {
    let mut names = Vec::new();
    for key in keys {
        let Some((Plan::Scan { stream, .. }, key)) = scanned_key(plan, key) else {
            continue;
        };
        for field in key.columns() {
            let name = &stream.fields()[field].name;
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
    }
    names
}

/// The keys that the root of `plan` needs whole, or `None` if it does better with a sample of something finer. An empty
/// list means that it needs all of its input.
pub fn whole_keys(plan: &Plan, demand: &Demand) -> Option<Vec<Expr>> {
    let keys = own_keys(plan);
    let is_needed = if keys.is_empty() {
        would_invent_rows(plan, demand)
    } else {
        needs_whole_keys(plan, &keys, demand)
    };
    is_needed.then_some(keys)
}

fn needs_whole_keys(plan: &Plan, keys: &[Expr], demand: &Demand) -> bool {
    match plan {
        Plan::Aggregate {
            grouping: Grouping::Sessions { .. },
            ..
        }
        | Plan::IntervalJoin { .. }
        | Plan::Running { .. } => true,
        // A row with no match says that the other side sent nothing.
        Plan::WindowJoin { kind, .. } if *kind != JoinKind::Inner => true,
        // Whoever asks for estimates below wants every large group, which a sample of keys would not give.
        Plan::WindowJoin { .. } | Plan::Over { .. } => !plan.walk().into_iter().any(has_estimates),
        Plan::Aggregate { calls, .. } => needs_whole_groups(plan, calls, keys, demand),
        _ => false,
    }
}

/// The first rule that applies decides.
fn needs_whole_groups(plan: &Plan, calls: &[Call], keys: &[Expr], demand: &Demand) -> bool {
    // `HAVING count(*) FILTER (WHERE ack) = 0`
    if !calls_that_must_be_exact(plan, demand).is_empty() {
        return true;
    }
    // Sessions that are grouped again. A group depends on all time, so a key that was cut once would never return.
    if Reach::of_inputs(plan).is_unbounded {
        return false;
    }
    // `HAVING complete()`
    if calls.iter().any(|call| call.reading == Reading::IsComplete) {
        return true;
    }
    // `GROUP BY flow_id`, unless it is to find the largest flows.
    if is_one_flow(plan, keys) && !demand.is_top_n {
        return true;
    }
    // The inner query of `SELECT n, count(*) FROM (SELECT src, count(*) AS n ...) GROUP BY n`.
    demand.is_regrouped && !has_estimates(plan)
}

/// Whether the root of `plan`, which has no key to sample by, would give untrue rows from a sample.
fn would_invent_rows(plan: &Plan, demand: &Demand) -> bool {
    // An operator over the totals of windows misses no row when packets are sampled.
    let is_over_totals = |input: &Plan| {
        let is_total =
            |node: &Plan| matches!(node, Plan::Aggregate { keys, .. } if keys.is_empty());
        input.walk().into_iter().any(is_total)
    };
    match plan {
        Plan::Aggregate {
            grouping: Grouping::Sessions { .. },
            ..
        } => !has_estimates(plan),
        // A mean of a whole window's sample is close to the true one.
        Plan::Aggregate { .. } => calls_that_must_be_exact(plan, demand).iter().any(|call| {
            !matches!(
                call.kind,
                CallKind::Avg(_)
                    | CallKind::Stddev(_)
                    | CallKind::Percentile(..)
                    | CallKind::Quantile(..)
            )
        }),
        Plan::Running { input, call, .. } => {
            let is_tested = demand.columns[input.width()] == ColumnUse::MustBeExact;
            (is_tested || matches!(call.kind, CallKind::Lag(_))) && !is_over_totals(input)
        }
        // A sample has other neighbours than the whole input has.
        Plan::Over { input, call, .. } => {
            matches!(call.kind, CallKind::Lag(_)) && !is_over_totals(input)
        }
        Plan::WindowJoin { sides, kind, .. } | Plan::IntervalJoin { sides, kind, .. } => {
            *kind != JoinKind::Inner && !sides.iter().all(is_over_totals)
        }
        _ => false,
    }
}

/// The plain calls of an aggregate whose value from a sample could let a row through that the true value would not.
fn calls_that_must_be_exact<'a>(aggregate: &'a Plan, demand: &Demand) -> Vec<&'a Call> {
    let Plan::Aggregate { calls, .. } = aggregate else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (call, &call_use) in calls.iter().zip(call_uses(aggregate, demand)) {
        let must_be_exact = match call_use {
            ColumnUse::Shown | ColumnUse::Sorts => false,
            ColumnUse::Threshold => !is_lower_bound(call),
            ColumnUse::MustBeExact => true,
        };
        if must_be_exact && call.reading == Reading::Value {
            found.push(call);
        }
    }
    found
}

/// Whether a call's value for some of a group's rows is never above its value for all of them.
fn is_lower_bound(call: &Call) -> bool {
    let may_be_negative = |term: &Expr| match term {
        Expr::Literal(Value::Word(word)) => *word < 0,
        Expr::Apply(Function::Integer(operator) | Function::Float(operator), _) => {
            *operator == Arithmetic::Subtract
        }
        Expr::Apply(function, _) => matches!(function, Function::Ln | Function::Math(_)),
        _ => false,
    };
    match call.kind {
        CallKind::Count | CallKind::ApproxDistinct | CallKind::Max(_) | CallKind::BitOr => true,
        CallKind::Sum(_) => !call.arguments[0].any(&mut |term| may_be_negative(term)),
        _ => false,
    }
}

fn has_estimates(plan: &Plan) -> bool {
    matches!(plan, Plan::Aggregate { calls, .. } if calls.iter().any(Call::is_estimated))
}

/// Whether the rows that share these keys all belong to one flow.
fn is_one_flow(plan: &Plan, keys: &[Expr]) -> bool {
    let mut fields = Vec::new();
    for key in keys {
        if let Some((Plan::Scan { stream, .. }, Expr::Column(field))) = scanned_key(plan, key) {
            fields.push(field);
            if stream.is_flow_key(&fields) {
                return true;
            }
        }
    }
    false
}

/// If `plan` reads a column from the table of connections, and `keys` hold both endpoints of a packet, those keys.
pub fn endpoint_keys(plan: &Plan, keys: &[Expr]) -> Option<Vec<Expr>> {
    let scans = plan
        .walk()
        .into_iter()
        .filter(|node| matches!(node, Plan::Scan { .. }));
    let [tracked] = plan.tracked_scans()[..] else {
        return None;
    };
    let (TrackedPart::Column { endpoints, .. }, 1) = (&tracked.part, scans.count()) else {
        return None;
    };
    let key_of = |&field: &usize| {
        let is_field =
            |key: &&Expr| scanned_key(plan, key).is_some_and(|(_, key)| key == Expr::Column(field));
        keys.iter().find(is_field).cloned()
    };
    endpoints.iter().map(key_of).collect()
}

/// How each call of an aggregate is used.
fn call_uses<'a>(aggregate: &Plan, demand: &'a Demand) -> &'a [ColumnUse] {
    match aggregate {
        Plan::Aggregate { keys, .. } => &demand.columns[AGGREGATE_KEYS_COLUMN + keys.len()..],
        _ => &[],
    }
}

/// The distinct count whose values an aggregate's packets should be sampled by, if any.
///
/// A call that decides which rows come out goes before one that is estimated, and that before one that is only shown.
/// Among equals a distinct count wins, since the other totals can still be estimated from its sample.
pub fn leading_distinct_count<'a>(plan: &'a Plan, demand: &Demand) -> Option<&'a Call> {
    let Plan::Aggregate {
        input,
        grouping,
        calls,
        ..
    } = plan
    else {
        return None;
    };
    let has_own_windows = match *grouping {
        Grouping::Whole => true,
        Grouping::Windows { shape, .. } => shape != WindowShape::EACH_ROWTIME,
        Grouping::Sessions { .. } => false,
    };
    if !has_own_windows || !input.is_stateless() {
        return None;
    }

    let mut leader: Option<(&Call, _)> = None;
    for (call, &call_use) in calls.iter().zip(call_uses(plan, demand)) {
        let claim = (
            call_use > ColumnUse::Shown,
            call.is_estimated(),
            call.counts_distinct(),
        );
        if call.is_total() && leader.is_none_or(|(_, best_claim)| claim > best_claim) {
            leader = Some((call, claim));
        }
    }
    let (call, _) = leader?;
    call.counts_distinct().then_some(call)
}
