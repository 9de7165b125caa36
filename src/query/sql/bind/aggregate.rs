//! The functions that read many rows, with GROUP BY or with OVER: which types each takes, and which
//! it gives.

use super::functions::wrong_call;
use crate::catalog::ValueSet;
use crate::column::Type::{
    self, Address, Bool, Bytes, Float, Int, Interval, Text, Time, WallClock,
};
use crate::column::{Direction, word_to_float};
use crate::query::plan::{Call, CallKind, Function, SortKeyPart};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::syntax::Arguments;
use crate::query::sql::types::{Typed, unify};

/// The most rows that `lag`, `lead` or a frame may reach. Each partition keeps that many values.
pub const MAX_REACHED_ROWS: i64 = 10_000;

/// The functions that work with OVER or without it.
const AGGREGATES: [&str; 21] = [
    "count",
    "sum",
    "avg",
    "stddev",
    "stddev_samp",
    "min",
    "max",
    "bit_or",
    "bool_and",
    "bool_or",
    "first",
    "last",
    "any_value",
    "arg_min",
    "arg_max",
    "string_agg",
    "median",
    "quantile_cont",
    "percentile_cont",
    "approx_count_distinct",
    "approx_percentile",
];

/// The functions that go by a row's position in its partition, and so need OVER.
const POSITIONAL: [&str; 6] = [
    "row_number",
    "rank",
    "dense_rank",
    "lag",
    "lead",
    "first_value",
];

/// Whether [`aggregate`] is the one to check a call to `name`.
pub fn reads_many_rows(name: &str) -> bool {
    AGGREGATES.contains(&name) || is_positional(name)
}

pub fn is_positional(name: &str) -> bool {
    POSITIONAL.contains(&name)
}

/// One key of the ORDER BY within a call, or within its OVER.
#[derive(Clone)]
pub struct OrderKey {
    pub value: Typed,
    pub direction: Direction,
}

/// A call whose arguments have been checked.
pub struct TypedCall {
    pub call: Call,
    pub result: Type,
    /// What is known of its results.
    pub values: ValueSet,
}

impl TypedCall {
    fn new(kind: CallKind, arguments: Arguments<Typed>, result: Type) -> Self {
        let picks_a_value = matches!(
            kind,
            CallKind::Min(_)
                | CallKind::Max(_)
                | CallKind::First
                | CallKind::Last
                | CallKind::FirstValue
                | CallKind::ArgMin
                | CallKind::ArgMax
        );
        let values = if picks_a_value {
            arguments.values[0].values
        } else {
            ValueSet::Any
        };
        let exprs = arguments.values.into_iter().map(|value| value.expr);
        let call = Call {
            distinct: arguments.is_distinct,
            ..Call::new(kind, exprs.collect())
        };
        Self {
            call,
            result,
            values,
        }
    }
}

/// Checks a call to a function that [`reads_many_rows`]. `order` is what orders its values, if anything does.
pub fn aggregate(
    name: &str,
    mut arguments: Arguments<Typed>,
    order: &[OrderKey],
) -> SqlResult<TypedCall> {
    let is_distinct = arguments.is_distinct;
    let first_type = arguments.values.first().and_then(|value| value.kind);
    let input = first_type.unwrap_or(Int);
    let is_numeric = matches!(input, Int | Float | Interval);
    let mean = if input == Interval { Interval } else { Float };
    let (kind, result) = match (name, arguments.values.len()) {
        ("count", count) if count <= 1 || is_distinct => (CallKind::Count, Int),
        ("sum", 1) if is_numeric => (CallKind::Sum(input), input),
        ("sum" | "avg", 1) if input == Bool => {
            return Err(wrong_call(name)
                .hint("to count where a condition holds, write count(*) FILTER (WHERE syn)"));
        }
        ("avg", 1) if is_numeric => (CallKind::Avg(input), mean),
        ("stddev" | "stddev_samp", 1) if is_numeric => (CallKind::Stddev(input), mean),
        ("min", 1) => (CallKind::Min(input), input),
        ("max", 1) => (CallKind::Max(input), input),
        ("bool_and", 1) if first_type.is_none_or(|kind| kind == Bool) => {
            (CallKind::Min(Bool), Bool)
        }
        ("bool_or", 1) if first_type.is_none_or(|kind| kind == Bool) => (CallKind::Max(Bool), Bool),
        ("bit_or", 1) if input == Int => (CallKind::BitOr, Int),
        ("first", 1) if !is_distinct => (CallKind::First, input),
        ("last", 1) if !is_distinct => (CallKind::Last, input),
        ("any_value", 1) if !is_distinct => {
            let mut first = TypedCall::new(CallKind::First, arguments, input);
            first.call.filter = Some(first.call.arguments[0].clone().not_null());
            return Ok(first);
        }
        ("arg_min", 2) if !is_distinct => (CallKind::ArgMin, input),
        ("arg_max", 2) if !is_distinct => (CallKind::ArgMax, input),
        ("string_agg", 1 | 2) => return string_agg(arguments, order),
        ("approx_count_distinct", 1) => (CallKind::ApproxDistinct, Int),
        ("approx_percentile", 2) if is_numeric => {
            let share = share(name, &arguments.values.remove(1))?;
            (CallKind::Percentile(input, share), input)
        }
        ("median", 1) => return quantile(name, arguments, 0.5),
        ("quantile_cont", 2) => {
            let share = share(name, &arguments.values.remove(1))?;
            return quantile(name, arguments, share);
        }
        ("percentile_cont", 1) if let [key] = order => {
            let share = share(name, &arguments.values[0])?;
            arguments.values[0] = key.value.clone();
            return quantile(
                name,
                arguments,
                if key.direction.descending {
                    1.0 - share
                } else {
                    share
                },
            );
        }
        // A row's number is the count of the rows up to it.
        ("row_number", 0) => (CallKind::Count, Int),
        ("rank", 0) => (CallKind::Rank { dense: false }, Int),
        ("dense_rank", 0) => (CallKind::Rank { dense: true }, Int),
        ("first_value", 1) => (CallKind::FirstValue, input),
        ("lag" | "lead", 1..=3) if !is_distinct => return lag(name, &arguments.values),
        _ => return Err(wrong_call(name)),
    };
    Ok(TypedCall::new(kind, arguments, result))
}

/// A constant from 0 to 1.
fn share(name: &str, argument: &Typed) -> SqlResult<f64> {
    match argument.constant_word(Float).map(word_to_float) {
        Some(share @ 0.0..=1.0) => Ok(share),
        _ => Err(wrong_call(name)),
    }
}

/// The exact quantile of the one argument.
fn quantile(name: &str, arguments: Arguments<Typed>, share: f64) -> SqlResult<TypedCall> {
    let input = arguments.values[0].kind.unwrap_or(Int);
    let result = match input {
        Int | Float => Float,
        Interval | Time | WallClock => input,
        _ => return Err(wrong_call(name)),
    };
    Ok(TypedCall::new(
        CallKind::Quantile(input, share),
        arguments,
        result,
    ))
}

/// `string_agg([DISTINCT] value [, separator] [ORDER BY …])`. The value may have any type, and is joined as text.
fn string_agg(arguments: Arguments<Typed>, order: &[OrderKey]) -> SqlResult<TypedCall> {
    let separator = match arguments.values.get(1) {
        Some(separator) => separator
            .literal_text()
            .ok_or_else(|| wrong_call("string_agg"))?,
        None => ",",
    };
    let parts = order.iter().map(|key| SortKeyPart {
        direction: key.direction,
        is_string: matches!(key.value.kind, Some(Address | Text | Bytes)),
    });
    let keys = order.iter().map(|key| key.value.expr.clone());
    let exprs = vec![
        arguments.values[0].clone().cast(Text)?.expr,
        Typed::bytes(separator.as_bytes(), Text).expr,
        Typed::apply(Function::SortKey(parts.collect()), keys, Bytes).expr,
    ];
    let kind = CallKind::StringAgg {
        distinct: arguments.is_distinct,
    };
    Ok(TypedCall {
        call: Call::new(kind, exprs),
        result: Text,
        values: ValueSet::Any,
    })
}

/// `lag(value [, rows [, default]])`. `lead` is the same over the rows in reverse.
fn lag(name: &str, arguments: &[Typed]) -> SqlResult<TypedCall> {
    let rows = match arguments.get(1) {
        Some(rows) => rows.constant_word(Int),
        None => Some(1),
    };
    let Some(rows @ 0..=MAX_REACHED_ROWS) = rows else {
        let message = format!("{name} goes a fixed number of rows, up to {MAX_REACHED_ROWS}");
        return Err(Diagnostic::new(message).hint(format!("write {name}(x, 2)")));
    };
    let value = arguments[0].clone();
    let default = arguments.get(2).cloned().unwrap_or(Typed::NULL);
    let unified = unify(vec![value, default])?;
    Ok(TypedCall {
        call: Call::new(CallKind::Lag(rows as usize), unified.exprs),
        result: unified.kind,
        values: unified.values,
    })
}
