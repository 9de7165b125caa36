//! Chooses the unit by which a query is sampled.
//!
//! Totals over many packets are best estimated from a sample of packets: a sample of flows misses whole heavy ones.
//! But a row that rests on what a key did not send is true only if all of that key's packets were seen.

use std::fmt::{self, Display, Formatter};

use super::demand::{ColumnUse, Demand};
use super::keys::{own_keys, scanned_key};
use super::reach::Reach;
use crate::query::plan::node::AGGREGATE_KEYS_COLUMN;
use crate::query::plan::{Call, Expr, Grouping, Plan, Reading, WindowShape};

/// What a sample keeps or drops together. A key is given by the names of the columns that it is made from.
#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    Packet,
    /// All the packets of a key, so that its rows are true.
    WholeKey(Vec<String>),
    /// All the packets of a group that have one value of what its DISTINCT counts.
    CountedValue(Vec<String>),
}

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packet => f.write_str("by packet"),
            Self::WholeKey(names) => write!(f, "by whole keys of ({})", names.join(", ")),
            Self::CountedValue(names) => write!(f, "by distinct values of ({})", names.join(", ")),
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

/// The keys that the root of `plan` needs whole. There are none if it does better with a sample of something finer.
pub fn whole_keys(plan: &Plan, demand: &Demand) -> Vec<Expr> {
    let keys = own_keys(plan);
    let needs_whole_keys = match plan {
        Plan::Aggregate {
            grouping: Grouping::Sessions { .. },
            ..
        }
        | Plan::IntervalJoin { .. }
        | Plan::Running { .. } => true,
        // Whoever asks for estimates below wants every large group, which a sample of keys would not give.
        Plan::WindowJoin { .. } | Plan::Over { .. } => !plan.walk().into_iter().any(has_estimates),
        Plan::Aggregate { calls, .. } => needs_whole_groups(plan, calls, &keys, demand),
        _ => false,
    };
    if needs_whole_keys { keys } else { Vec::new() }
}

fn needs_whole_groups(plan: &Plan, calls: &[Call], keys: &[Expr], demand: &Demand) -> bool {
    // After one low share, no later group of sessions could be shown to have its higher-ranked keys whole.
    if Reach::of_inputs(plan).is_unbounded {
        return false;
    }
    if calls.iter().any(|call| call.reading == Reading::IsComplete) {
        return true;
    }
    if is_one_flow(plan, keys) && !demand.is_top_n {
        return true;
    }
    let infers_from_absence = call_uses(plan, demand).contains(&ColumnUse::MustBeExact);
    !has_estimates(plan) && (infers_from_absence || demand.is_regrouped)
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
            call_use >= ColumnUse::Decides,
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
