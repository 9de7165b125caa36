//! The functions that read many rows, with GROUP BY or with OVER: which types each takes, and which
//! it gives.

use super::functions::wrong_call;
use crate::column::Type::{self, Float, Int, Interval};
use crate::column::word_to_float;
use crate::query::plan::{Call, CallKind, Expr};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::syntax::Arguments;
use crate::query::sql::types::{Typed, unify};

/// The most rows that `lag` may look back. Each partition keeps that many values.
const MAX_LAG_ROWS: i64 = 10_000;

/// The functions that work with OVER or without it.
const AGGREGATES: [&str; 12] = [
    "count",
    "sum",
    "avg",
    "stddev",
    "stddev_samp",
    "min",
    "max",
    "bit_or",
    "first",
    "last",
    "approx_count_distinct",
    "approx_percentile",
];

/// The functions that go by a row's position in its partition, and so need OVER.
const POSITIONAL: [&str; 4] = ["row_number", "rank", "dense_rank", "lag"];

/// Whether [`aggregate`] is the one to check a call to `name`.
pub fn reads_many_rows(name: &str) -> bool {
    AGGREGATES.contains(&name) || is_positional(name)
}

pub fn is_positional(name: &str) -> bool {
    POSITIONAL.contains(&name)
}

/// A call whose arguments have been checked. It has no FILTER yet.
pub struct TypedCall {
    pub call: Call,
    pub result: Type,
}

impl TypedCall {
    fn new(kind: CallKind, arguments: Arguments<Typed>, result: Type) -> Self {
        let exprs = arguments.values.into_iter().map(|value| value.expr);
        let call = Call {
            distinct: arguments.is_distinct,
            ..Call::new(kind, exprs.collect())
        };
        Self { call, result }
    }
}

/// Checks a call to a function that [`reads_many_rows`].
pub fn aggregate(name: &str, mut arguments: Arguments<Typed>) -> SqlResult<TypedCall> {
    let is_distinct = arguments.is_distinct;
    let first_type = arguments.values.first().and_then(|value| value.kind);
    let input = first_type.unwrap_or(Int);
    let is_numeric = matches!(input, Int | Float | Interval);
    let mean = if input == Interval { Interval } else { Float };
    let (kind, result) = match (name, arguments.values.len()) {
        ("count", count) if count <= 1 || is_distinct => (CallKind::Count, Int),
        ("sum", 1) if is_numeric => (CallKind::Sum(input), input),
        ("avg", 1) if is_numeric => (CallKind::Avg(input), mean),
        ("stddev" | "stddev_samp", 1) if is_numeric => (CallKind::Stddev(input), mean),
        ("min", 1) => (CallKind::Min(input), input),
        ("max", 1) => (CallKind::Max(input), input),
        ("bit_or", 1) if input == Int => (CallKind::BitOr, Int),
        ("first", 1) if !is_distinct => (CallKind::First, input),
        ("last", 1) if !is_distinct => (CallKind::Last, input),
        ("approx_count_distinct", 1) => (CallKind::ApproxDistinct, Int),
        ("approx_percentile", 2) if is_numeric => {
            let share = arguments.values.remove(1);
            match constant_word(&share, Float).map(word_to_float) {
                Some(share @ 0.0..=1.0) => (CallKind::Percentile(input, share), input),
                _ => return Err(wrong_call(name)),
            }
        }
        // A row's number is the count of the rows up to it.
        ("row_number", 0) => (CallKind::Count, Int),
        ("rank", 0) => (CallKind::Rank { dense: false }, Int),
        ("dense_rank", 0) => (CallKind::Rank { dense: true }, Int),
        ("lag", 1..=3) if !is_distinct => return lag(&arguments.values),
        _ => return Err(wrong_call(name)),
    };
    Ok(TypedCall::new(kind, arguments, result))
}

/// `lag(value [, rows [, default]])`.
fn lag(arguments: &[Typed]) -> SqlResult<TypedCall> {
    let rows = match arguments.get(1) {
        Some(rows) => constant_word(rows, Int),
        None => Some(1),
    };
    let Some(rows @ 0..=MAX_LAG_ROWS) = rows else {
        let message = format!("lag looks back a fixed number of rows, up to {MAX_LAG_ROWS}");
        return Err(Diagnostic::new(message).hint("write lag(x, 2)"));
    };
    let value = arguments[0].clone();
    let default = arguments.get(2).cloned().unwrap_or(Typed::NULL);
    let unified = unify(vec![value, default])?;
    let call = Call::new(CallKind::Lag(rows as usize), unified.exprs);
    Ok(TypedCall {
        call,
        result: unified.kind,
    })
}

/// The stored word of an argument, if it is a constant that suits `kind` and is not NULL.
fn constant_word(argument: &Typed, kind: Type) -> Option<i64> {
    match argument.clone().coerce(kind) {
        Ok(Expr::Literal(value)) => value.cell().word(),
        _ => None,
    }
}
