//! The list of functions, for `weirq explain` and for the hint to a wrong call.

use crate::query::sql::diagnostic::Diagnostic;
use crate::query::sql::names::unknown_name;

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
    (
        "covered()",
        "share of this window's span that lies between the input's start and its end",
    ),
    (
        "estimate(total)",
        "what a count or a sum would be with no loss; NULL if that can't be told",
    ),
    (
        "margin(total)",
        "half the width of that estimate's 95% interval",
    ),
    (
        "complete()",
        "whether this group is known to have seen all of its packets",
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

/// The diagnostic for a call that can't be bound: the function's proper form, or if there is no
/// such function, the nearest name.
pub fn wrong_call(name: &str) -> Diagnostic {
    for (form, meaning) in FUNCTIONS {
        if name_in(form) == name {
            return Diagnostic::new(format!("{name} doesn't take these arguments"))
                .hint(format!("{form}: {meaning}"));
        }
    }
    let known = FUNCTIONS.iter().map(|(form, _)| name_in(form));
    unknown_name("function", name, known)
}

/// The `abs` of `abs(x)`.
fn name_in(form: &str) -> &str {
    form.split('(').next().unwrap_or(form)
}
