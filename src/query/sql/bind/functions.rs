//! The functions by name: what each takes and gives.

use crate::column::{Type, float_of};
use crate::query::plan::{Expr, Function, Kind};
use crate::query::sql::diagnostic::{Bound, Diagnostic, problem};
use crate::query::sql::names::unknown;
use crate::query::sql::types::{Typed, unify};

/// Each function's form and meaning, as `weirq explain` lists them.
pub const FUNCTIONS: &[(&str, &str)] = &[
    (
        "count(* | x | DISTINCT x, …)",
        "rows, values that are not NULL, or distinct values",
    ),
    ("sum(x)", "exact sum of numbers or intervals"),
    ("avg(x)", "mean of numbers or intervals"),
    ("min(x)", "least value"),
    ("max(x)", "greatest value"),
    ("stddev(x)", "sample standard deviation"),
    ("bit_or(x)", "the bits set in any value"),
    ("first(x)", "value of the earliest row, NULL or not"),
    ("last(x)", "value of the latest row, NULL or not"),
    (
        "approx_count_distinct(x)",
        "exact up to 512, then with a standard error of 1.6%",
    ),
    (
        "approx_percentile(x, 0.99)",
        "exact for integers up to 2,047, otherwise within 0.1%",
    ),
    ("row_number() OVER (…)", "place in the partition"),
    ("rank() OVER (…)", "place, the same for ties"),
    ("dense_rank() OVER (…)", "rank with no gaps"),
    (
        "lag(x [, rows [, default]]) OVER (…)",
        "value from an earlier row",
    ),
    (
        "kept()",
        "share of this window's packets that the query processed",
    ),
    ("coalesce(x, …)", "first value that is not NULL"),
    ("nullif(x, y)", "NULL if x = y, otherwise x"),
    ("least(x, …)", "least value, ignoring NULLs"),
    ("greatest(x, …)", "greatest value, ignoring NULLs"),
    ("abs(x)", "absolute value"),
    (
        "round(x [, digits])",
        "nearest value, halves away from zero",
    ),
    ("floor(x)", "round down"),
    ("ceil(x)", "round up"),
    ("sqrt(x)", "square root; NULL below zero"),
    ("ln(x)", "natural logarithm; NULL unless above zero"),
    (
        "xor(x, y)",
        "exclusive or of the bits, as are x # y and x ^ y",
    ),
    ("lower(text)", "lower case"),
    ("upper(text)", "upper case"),
    ("length(x)", "characters of text, or bytes of a payload"),
    (
        "contains(x, part)",
        "whether text or a payload holds the part",
    ),
    (
        "substring(x, from [, count])",
        "part of text or of a payload, counted from 1",
    ),
    ("domain(name, labels)", "the last labels of a DNS name"),
    ("hash(x, …)", "63-bit hash that is stable across releases"),
    (
        "epoch_ns(x)",
        "a time or an interval as integer nanoseconds",
    ),
    (
        "prefix(address, bits)",
        "the address's network; NULL for a host number",
    ),
];

fn name_of(form: &str) -> &str {
    form.split('(').next().unwrap_or(form)
}

pub fn misuse(name: &str) -> Box<Diagnostic> {
    match FUNCTIONS.iter().find(|(form, _)| name_of(form) == name) {
        Some((form, meaning)) => problem(format!("{name} doesn't take these arguments"))
            .hint(format!("{form}: {meaning}")),
        None => unknown(
            "function",
            name,
            FUNCTIONS.iter().map(|(form, _)| name_of(form)),
        ),
    }
}

pub fn scalar(name: &str, mut arguments: Vec<Typed>) -> Bound<Typed> {
    use Type::{Address, Bool, Bytes, Float, Int, Interval, Text, Time};
    let first = arguments.first().and_then(|argument| argument.kind);
    let string = if first == Some(Bytes) { Bytes } else { Text };
    let number = if first == Some(Float) { Float } else { Int };
    let signed = if first == Some(Interval) {
        Interval
    } else {
        number
    };
    match (name, arguments.len()) {
        ("round", 1) => arguments.push(Typed::word(0, Int)),
        ("substring", 2) => arguments.push(Typed::word(i64::MAX / 2, Int)),
        _ => {}
    }
    let (function, takes, gives): (_, &[Type], _) = match (name, arguments.len()) {
        ("coalesce" | "least" | "greatest", 1..) | ("nullif", 2) => {
            let function = match name {
                "coalesce" => Function::Coalesce,
                "least" => Function::Least,
                "greatest" => Function::Greatest,
                _ => Function::NullIf,
            };
            return unify(arguments)
                .map(|(arguments, kind)| Typed::apply(function, arguments, kind));
        }
        ("hash", 1..) => {
            return Ok(Typed::apply(
                Function::Hash,
                arguments.into_iter().map(|argument| argument.expr),
                Int,
            ));
        }
        ("epoch_ns", 1) => {
            return Ok(Typed::new(
                arguments
                    .remove(0)
                    .coerce(if signed == Interval { Interval } else { Time })?,
                Int,
            ));
        }
        ("abs", _) => (Function::Abs(signed), &[signed], signed),
        ("round", _) => (Function::Round(number), &[number, Int], number),
        ("floor", _) => (Function::Floor, &[Float], Float),
        ("ceil" | "ceiling", _) => (Function::Ceil, &[Float], Float),
        ("sqrt", _) => (Function::Sqrt, &[Float], Float),
        ("ln", _) => (Function::Ln, &[Float], Float),
        ("&", _) => (Function::BitAnd, &[Int, Int], Int),
        ("|", _) => (Function::BitOr, &[Int, Int], Int),
        ("xor", _) => (Function::BitXor, &[Int, Int], Int),
        ("<<", _) => (Function::ShiftLeft, &[Int, Int], Int),
        (">>", _) => (Function::ShiftRight, &[Int, Int], Int),
        ("<<=", _) => (Function::Within, &[Address, Address], Bool),
        ("prefix", _) => (Function::Prefix, &[Address, Int], Address),
        ("lower", _) => (Function::Lower, &[Text], Text),
        ("upper", _) => (Function::Upper, &[Text], Text),
        ("length", _) => (Function::Length(string), &[string], Int),
        ("contains", _) => (Function::Contains, &[string, string], Bool),
        ("like", _) => (Function::Like, &[string, string], Bool),
        ("||", _) => (Function::Concat, &[Text, Text], Text),
        ("substring", _) => (Function::Substring(string), &[string, Int, Int], string),
        ("domain", _) => (Function::Domain, &[Text, Int], Text),
        _ => return Err(misuse(name)),
    };
    if takes.len() != arguments.len() {
        return Err(misuse(name));
    }
    let arguments = arguments
        .into_iter()
        .zip(takes)
        .map(|(argument, &kind)| argument.coerce(kind));
    Ok(Typed::apply(
        function,
        arguments.collect::<Bound<Vec<_>>>()?,
        gives,
    ))
}

/// The most rows that `lag` may look back.
const MAX_LAG: i64 = 10_000;

/// What an aggregate or OVER function computes, from which arguments, and its type; `None` for any other name.
pub fn accumulating(
    name: &str,
    mut arguments: Vec<Typed>,
    distinct: bool,
) -> Option<Bound<(Kind, Vec<Expr>, Type)>> {
    use Type::{Float, Int, Interval};
    let kind = arguments
        .first()
        .and_then(|argument| argument.kind)
        .unwrap_or(Int);
    let (is_number, mean) = (
        matches!(kind, Int | Float | Interval),
        if kind == Interval { Interval } else { Float },
    );
    let constant = |argument: &Typed, kind| {
        if let Ok(Expr::Literal(value)) = argument.clone().coerce(kind) {
            value.cell().word()
        } else {
            None
        }
    };
    let found = match (name, &arguments[..]) {
        ("count", all) => (all.len() <= 1 || distinct).then_some((Kind::Count, Int)),
        ("sum", all) => (all.len() == 1 && is_number).then_some((Kind::Sum(kind), kind)),
        ("avg", all) => (all.len() == 1 && is_number).then_some((Kind::Avg(kind), mean)),
        ("stddev" | "stddev_samp", all) => {
            (all.len() == 1 && is_number).then_some((Kind::Stddev(kind), mean))
        }
        ("min", all) => (all.len() == 1).then_some((Kind::Min(kind), kind)),
        ("max", all) => (all.len() == 1).then_some((Kind::Max(kind), kind)),
        ("bit_or", all) => (all.len() == 1 && kind == Int).then_some((Kind::BitOr, Int)),
        ("first", all) => (all.len() == 1 && !distinct).then_some((Kind::First, kind)),
        ("last", all) => (all.len() == 1 && !distinct).then_some((Kind::Last, kind)),
        ("approx_count_distinct", all) => (all.len() == 1).then_some((Kind::ApproxDistinct, Int)),
        ("approx_percentile", [_, share]) if is_number => {
            let share = constant(share, Float)
                .map(float_of)
                .filter(|share| (0.0..=1.0).contains(share));
            arguments.pop();
            share.map(|share| (Kind::Percentile(kind, share), kind))
        }
        ("row_number", all) => all.is_empty().then_some((Kind::Count, Int)),
        ("rank" | "dense_rank", all) => all.is_empty().then_some((
            Kind::Rank {
                dense: name == "dense_rank",
            },
            Int,
        )),
        ("lag", [value, rest @ ..]) if rest.len() <= 2 && !distinct => {
            let Some(rows) = rest
                .first()
                .map_or(Some(1), |rows| constant(rows, Int))
                .filter(|rows| (0..=MAX_LAG).contains(rows))
            else {
                return Some(Err(problem(format!(
                    "lag looks back a fixed number of rows, up to {MAX_LAG}"
                ))
                .hint("write lag(x, 2)")));
            };
            let values = unify(vec![
                value.clone(),
                rest.get(1).cloned().unwrap_or(Typed::NULL),
            ]);
            return Some(values.map(|(values, kind)| (Kind::Lag(rows as usize), values, kind)));
        }
        ("approx_percentile" | "lag", _) => None,
        _ => return None,
    };
    Some(
        found
            .map(|(call, kind)| {
                (
                    call,
                    arguments
                        .into_iter()
                        .map(|argument| argument.expr)
                        .collect(),
                    kind,
                )
            })
            .ok_or_else(|| misuse(name)),
    )
}
