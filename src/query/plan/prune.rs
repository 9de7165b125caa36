//! Drops the columns that nothing reads, so that a query pays only for those that it names.

use std::collections::BTreeSet;

use super::{Expr, Grouping, Plan};

/// Old column positions, rising. A column's new position is its place in the list.
type Kept = Vec<usize>;

/// The plan with exactly these of its columns, in this order.
pub fn prune(plan: Plan, columns: &[usize]) -> Plan {
    let (plan, kept) = narrow(plan, columns.iter().copied().collect());
    if kept == columns {
        return plan;
    }
    plan.project(
        columns
            .iter()
            .map(|&column| Expr::Column(place(&kept, column)))
            .collect(),
    )
}

fn place(kept: &Kept, column: usize) -> usize {
    kept.binary_search(&column)
        .expect("a column that is read is kept")
}

/// Narrows `input` to the `passed` columns and those that the references read, and renumbers the references.
fn narrow_for<'a>(
    input: Plan,
    mut passed: BTreeSet<usize>,
    exprs: impl IntoIterator<Item = &'a mut Expr>,
    mut column: Option<&mut usize>,
) -> (Box<Plan>, Kept) {
    let mut exprs: Vec<_> = exprs.into_iter().collect();
    passed.extend(column.as_deref());
    exprs
        .iter_mut()
        .for_each(|expr| expr.visit_columns(&mut |column| _ = passed.insert(*column)));
    let (input, kept) = narrow(input, passed);
    let mut renumber = |column: &mut usize| *column = place(&kept, *column);
    exprs
        .iter_mut()
        .for_each(|expr| expr.visit_columns(&mut renumber));
    column.take().map(renumber);
    (input.into(), kept)
}

fn pick<T: Clone>(items: &[T], wanted: &BTreeSet<usize>) -> Vec<T> {
    wanted.iter().map(|&at| items[at].clone()).collect()
}

/// A plan that gives at least the `wanted` columns.
fn narrow(plan: Plan, mut wanted: BTreeSet<usize>) -> (Plan, Kept) {
    let exactly: Kept = wanted.iter().copied().collect();
    // The operators that append a column pass the others through.
    let appended = plan.width().saturating_sub(1);
    let passed: BTreeSet<usize> = wanted.range(..appended).copied().collect();
    let with_appended = |plan, kept: Kept| (plan, kept.into_iter().chain([appended]).collect());
    match plan {
        Plan::Scan { stream, columns } => (
            Plan::Scan {
                stream,
                columns: pick(&columns, &wanted),
            },
            exactly,
        ),
        Plan::Filter {
            input,
            mut predicate,
            keep,
        } => {
            let keep = pick(&keep, &wanted);
            let (input, kept) = narrow_for(
                *input,
                keep.iter().copied().collect(),
                [&mut predicate],
                None,
            );
            (
                Plan::Filter {
                    input,
                    predicate,
                    keep: keep.iter().map(|&column| place(&kept, column)).collect(),
                },
                exactly,
            )
        }
        Plan::Project { input, exprs } => {
            let mut exprs = pick(&exprs, &wanted);
            let (input, kept) = narrow_for(*input, BTreeSet::new(), &mut exprs, None);
            let is_identity = exprs.iter().cloned().eq((0..kept.len()).map(Expr::Column));
            (
                if is_identity {
                    *input
                } else {
                    Plan::Project { input, exprs }
                },
                exactly,
            )
        }
        Plan::Windows {
            input,
            mut time,
            shape,
        } => {
            let (input, kept) = narrow_for(*input, passed, [], Some(&mut time));
            with_appended(Plan::Windows { input, time, shape }, kept)
        }
        Plan::Number { input } if !wanted.contains(&appended) => narrow(*input, wanted),
        Plan::Number { input } => {
            let (input, kept) = narrow(*input, passed);
            with_appended(
                Plan::Number {
                    input: input.into(),
                },
                kept,
            )
        }
        Plan::Over {
            input,
            mut mark,
            lag_ns,
            mut partition,
            mut order,
            mut call,
            peers,
        } => {
            let exprs = partition
                .iter_mut()
                .chain(order.iter_mut().map(|key| &mut key.expr))
                .chain(call.exprs_mut());
            let (input, kept) = narrow_for(*input, passed, exprs, Some(&mut mark));
            with_appended(
                Plan::Over {
                    input,
                    mark,
                    lag_ns,
                    partition,
                    order,
                    call,
                    peers,
                },
                kept,
            )
        }
        Plan::Running {
            input,
            mut time,
            mut partition,
            mut call,
            peers,
        } => {
            let (input, kept) = narrow_for(
                *input,
                passed,
                partition.iter_mut().chain(call.exprs_mut()),
                Some(&mut time),
            );
            with_appended(
                Plan::Running {
                    input,
                    time,
                    partition,
                    call,
                    peers,
                },
                kept,
            )
        }
        Plan::Limit { input, skip, limit } => {
            let (input, kept) = narrow(*input, wanted);
            (
                Plan::Limit {
                    input: input.into(),
                    skip,
                    limit,
                },
                kept,
            )
        }
        Plan::Aggregate {
            input,
            mut grouping,
            mut keys,
            calls,
        } => {
            let first_call = 2 + keys.len();
            let mut calls = pick(
                &calls,
                &wanted
                    .range(first_call..)
                    .map(|column| column - first_call)
                    .collect(),
            );
            let time = match &mut grouping {
                Grouping::Whole => None,
                Grouping::Windows { time, .. } | Grouping::Sessions { time, .. } => Some(time),
            };
            let exprs = keys
                .iter_mut()
                .chain(calls.iter_mut().flat_map(|call| call.exprs_mut()));
            let (input, _) = narrow_for(*input, BTreeSet::new(), exprs, time);
            wanted.extend(0..first_call);
            (
                Plan::Aggregate {
                    input,
                    grouping,
                    keys,
                    calls,
                },
                wanted.into_iter().collect(),
            )
        }
        Plan::Interleave { inputs } => {
            wanted.insert(0);
            let kept: Kept = wanted.into_iter().collect();
            (
                Plan::Interleave {
                    inputs: inputs
                        .into_iter()
                        .map(|input| prune(input, &kept))
                        .collect(),
                },
                kept,
            )
        }
        Plan::Sort {
            inputs,
            mark,
            lag_ns,
            mut keys,
            skip,
            limit,
        } => {
            wanted.extend(mark);
            keys.iter_mut().for_each(|key| {
                key.expr
                    .visit_columns(&mut |column| _ = wanted.insert(*column))
            });
            let kept: Kept = wanted.into_iter().collect();
            keys.iter_mut().for_each(|key| {
                key.expr
                    .visit_columns(&mut |column| *column = place(&kept, *column))
            });
            let inputs = inputs
                .into_iter()
                .map(|input| prune(input, &kept))
                .collect();
            (
                Plan::Sort {
                    inputs,
                    mark: mark.map(|mark| place(&kept, mark)),
                    lag_ns,
                    keys,
                    skip,
                    limit,
                },
                kept,
            )
        }
        Plan::WindowJoin {
            sides,
            mut keys,
            kind,
            mut residual,
            lag_ns,
        } => {
            let (sides, kept) = narrow_join(*sides, wanted, &mut keys, &mut residual);
            (
                Plan::WindowJoin {
                    sides,
                    keys,
                    kind,
                    residual,
                    lag_ns,
                },
                kept,
            )
        }
        Plan::IntervalJoin {
            sides,
            mut keys,
            kind,
            mut residual,
            range_ns,
            lag_ns,
        } => {
            let (sides, kept) = narrow_join(*sides, wanted, &mut keys, &mut residual);
            (
                Plan::IntervalJoin {
                    sides,
                    keys,
                    kind,
                    residual,
                    range_ns,
                    lag_ns,
                },
                kept,
            )
        }
    }
}

fn narrow_join(
    [left, right]: [Plan; 2],
    mut wanted: BTreeSet<usize>,
    [left_keys, right_keys]: &mut [Vec<Expr>; 2],
    residual: &mut Option<Expr>,
) -> (Box<[Plan; 2]>, Kept) {
    residual
        .iter_mut()
        .for_each(|expr| expr.visit_columns(&mut |column| _ = wanted.insert(*column)));
    let border = left.width();
    let wanted_right = wanted
        .split_off(&border)
        .into_iter()
        .map(|column| column - border)
        .collect();
    let (left, mut kept) = narrow_for(left, wanted, left_keys, None);
    let (right, kept_right) = narrow_for(right, wanted_right, right_keys, None);
    kept.extend(kept_right.iter().map(|column| column + border));
    residual
        .iter_mut()
        .for_each(|expr| expr.visit_columns(&mut |column| *column = place(&kept, *column)));
    ([*left, *right].into(), kept)
}
